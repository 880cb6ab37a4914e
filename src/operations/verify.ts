import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../cluster/observed.ts';
import type { PodState } from '../cluster/pods.ts';
import { wholeSite } from '../cluster/served.ts';
import {
  PROBE_SERVICE,
  type ProbeSetting,
  renderClientPod,
  renderProbeService,
  renderServerPod,
} from '../components/index.ts';

import type { KubeClient } from '../kube/client.ts';
import { Observer } from '../observe/observer.ts';
import { withRealWorld } from '../observe/real-world.ts';
import { apiUnreachable, requireCluster } from '../observe/require-cluster.ts';
import { waitUntil } from '../run/wait.ts';
import { isNode } from '../schema/roles.ts';
import type { LoadedSite } from '../site/load/load.ts';
import type { ReadOptions } from './options.ts';

export interface Check {
  /** The node of the pod that asked. */
  from: string;
  kind: 'node' | 'pod' | 'service' | 'dns';
  /** A node's name, the Service's address, or its DNS name. */
  to: string;
  ok: boolean;
  /** What answered, or the error. */
  detail: string;
}

export interface Verification {
  ok: boolean;
  checks: Check[];
}

export interface VerifyOptions extends ReadOptions {
  onProgress?: (message: string) => void;
}

type Ask = (goal: string, attempt: (kube: KubeClient) => Promise<string | undefined>) => Promise<void>;

// Every pair on a small site; on a large one, each node's next few.
const MAX_PEERS = 8;
const MAX_TRYING_SECONDS = 60;

/** Starts pods on every Node, has them fetch from each other, from a Service and by DNS name, and removes them. */
export function verify(loaded: LoadedSite, { signal, onProgress }: VerifyOptions = {}): Promise<Verification> {
  const { site } = loaded;
  // An interruption ends the waits but not the connections, which the clean-up needs.
  return withRealWorld(loaded, {}, async (world) => {
    const observer = new Observer(world, site);
    const observed = await observer.observe('all');
    requireCluster(site.name, observed);
    const { api } = observed;
    if (!api) throw apiUnreachable(observed);

    const names = wholeSite(site, observed)
      .hosts.filter((host) => isNode(host) && !observed.awaited?.includes(host.name))
      .map(({ name }) => name);
    const nodes = names.filter((name) => api.nodes[name]?.ready && observed.hosts[name]);
    const absent = names
      .filter((name) => !nodes.includes(name))
      .map(
        (name): Check => ({
          from: name,
          kind: 'node',
          to: name,
          ok: false,
          detail: observed.unreachable[name]?.reason ?? 'the Node is not Ready',
        }),
      );
    const clock = { now: Date.now, sleep: (ms: number) => sleep(ms, undefined, { signal }) };
    const ask: Ask = (goal, attempt) => {
      signal?.throwIfAborted();
      onProgress?.(`Waiting for ${goal}`);
      return waitUntil(clock, { goal, seconds: site.timeouts.wait }, () => observer.viaApi(attempt));
    };
    const setting = {
      namespace: `garboard-verify-${randomBytes(3).toString('hex')}`,
      busybox: observed.cluster?.record?.versions.busybox ?? '',
      domain: site.dns.domain,
      seconds: 4 * site.timeouts.wait,
    };
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: setting.namespace } };
    try {
      await create(ask, 'the test namespace to be created', [
        namespace,
        { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace: setting.namespace } },
      ]);
      const checks = [
        ...absent,
        ...(await probe(ask, setting, nodes, Math.min(site.timeouts.wait / 2, MAX_TRYING_SECONDS))),
      ];
      return { ok: checks.every(({ ok }) => ok), checks };
    } finally {
      await observer
        .viaApi((kube) => kube.delete(namespace))
        .catch(() => onProgress?.(`Could not delete the namespace ${setting.namespace}`));
    }
  });
}

async function probe(ask: Ask, setting: ProbeSetting, nodes: string[], trySeconds: number): Promise<Check[]> {
  const service = renderProbeService(setting);
  await create(ask, 'a Service and one server pod per Node to be created', [
    service,
    ...nodes.map((node) => renderServerPod(setting, node)),
  ]);
  const servers = await awaitPods(
    ask,
    'the server pods to run',
    setting,
    'server',
    (pod) => pod.ready && pod.ips !== undefined,
  );
  let serviceIp = '';
  await ask("the Service's address", async (kube) => {
    serviceIp = ((await kube.get(service))?.spec as { clusterIP?: string } | undefined)?.clusterIP ?? '';
    return serviceIp ? undefined : 'it has no cluster IP yet';
  });

  const dnsName = `${PROBE_SERVICE}.${setting.namespace}.svc.${setting.domain}`;
  const targetsOf = (node: string): (Pick<Check, 'kind' | 'to'> & { id: string; address: string })[] => {
    const index = nodes.indexOf(node);
    const peers =
      nodes.length === 1 ? nodes : [...nodes.slice(index + 1), ...nodes.slice(0, index)].slice(0, MAX_PEERS);
    return [
      ...peers.flatMap((to) =>
        (servers.find((pod) => pod.node === to)?.ips ?? ['']).map(
          (address, family) => ({ kind: 'pod', to, id: `pod${family}/${to}`, address }) as const,
        ),
      ),
      { kind: 'service', to: serviceIp, id: 'service', address: serviceIp },
      { kind: 'dns', to: dnsName, id: 'dns', address: dnsName },
    ];
  };
  await create(
    ask,
    'one client pod per Node to be created',
    nodes.map((node) => renderClientPod(setting, node, targetsOf(node), trySeconds)),
  );
  const clients = await awaitPods(
    ask,
    'the client pods to finish',
    setting,
    'client',
    ({ phase }) => phase === 'Succeeded' || phase === 'Failed',
  );

  let logs: string[] = [];
  // This also proves that the API server trusts each kubelet's serving certificate.
  await ask(
    'the logs of the client pods',
    async (kube) => void (logs = await Promise.all(clients.map((pod) => kube.podLog(pod)))),
  );
  return clients.flatMap(({ node: from = '' }, index) =>
    targetsOf(from).map(({ id, kind, to }) => {
      const line = logs[index]?.split('\n').find((each) => each.startsWith(`${id} `));
      const detail = line?.slice(id.length + 1) || 'no response';
      return {
        from,
        kind,
        to,
        detail,
        ok: kind === 'pod' ? detail === `probe on ${to}` : detail.startsWith('probe on '),
      };
    }),
  );
}

function create(ask: Ask, goal: string, objects: KubeObject[]): Promise<void> {
  const left = [...objects];
  return ask(goal, async (kube) => {
    for (; left[0]; left.shift()) await kube.apply(left[0]);
    return undefined;
  });
}

async function awaitPods(
  ask: Ask,
  goal: string,
  { namespace }: ProbeSetting,
  role: string,
  isDone: (pod: PodState) => boolean,
): Promise<PodState[]> {
  let pods: PodState[] = [];
  await ask(goal, async (kube) => {
    pods = await kube.pods({ namespace, label: `role=${role}` });
    const pending = pods.find((pod) => !isDone(pod));
    return pending && `${pending.name}: ${pending.condition}`;
  });
  return pods;
}
