import { randomBytes } from 'node:crypto';
import { wholeSite } from '../../cluster/served.ts';
import { Observer } from '../../observe/observer.ts';
import { withRealWorld } from '../../observe/real-world.ts';
import { apiUnreachable, requireCluster } from '../../observe/require-cluster.ts';
import { isNode } from '../../schema/roles.ts';
import type { LoadedSite } from '../../site/load/load.ts';
import type { ReadOptions } from '../options.ts';
import { type Check, failed } from './checks/check.ts';
import type { TestNode } from './checks/provided.ts';
import { runTrial } from './run-trial.ts';

export type { Check };

export interface Verification {
  ok: boolean;
  checks: Check[];
}

export interface VerifyOptions extends ReadOptions {
  onProgress?: (message: string) => void;
}

/** Starts pods on every Node, tries each path that a workload uses, and removes them. */
export function verify(loaded: LoadedSite, { signal, onProgress }: VerifyOptions = {}): Promise<Verification> {
  const { site } = loaded;
  // An interruption ends the waits but not the connections, which the clean-up needs.
  return withRealWorld(loaded, {}, async (world) => {
    const observer = new Observer(world, site);
    const observed = await observer.observe('all');
    requireCluster(site.name, observed);
    const { api } = observed;
    if (!api) throw apiUnreachable(observed);

    const nodes: TestNode[] = [];
    const absent: Check[] = [];
    for (const host of wholeSite(site, observed).hosts) {
      const { name } = host;
      if (!isNode(host) || observed.awaited?.includes(name)) continue;
      const state = observed.hosts[name];
      const reason = observed.unreachable[name]?.reason ?? 'the Node is not Ready';
      if (state && api.nodes[name]?.ready) nodes.push({ ...host, state });
      else absent.push({ from: name, kind: 'node', to: name, ...failed(reason) });
    }
    const setting = {
      namespace: `garboard-verify-${randomBytes(3).toString('hex')}`,
      busybox: observed.cluster?.record?.versions.busybox ?? '',
      seconds: 4 * site.timeouts.wait,
    };
    const checks = [...absent, ...(await runTrial({ site, setting, observer, signal, onProgress }, nodes))];
    return { ok: checks.every(({ ok }) => ok), checks };
  });
}
