import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { NETWORK_RUNTIME, type NetworkReport, type NetworkSettings } from '../../cluster/daemon/network-daemon.ts';
import { ask } from '../core/tool.ts';
import { openGate } from '../policy/gate.ts';
import { serveNodePortsAt } from '../repair/kube-proxy.ts';
import { NetworkControllers } from './controllers.ts';
import { deviceWith } from './pod-network.ts';
import { Prober } from './prober.ts';
import { passesPerRewrite } from './routes.ts';

/** Each round lists the tables, which is cheap and shows a flush. Every rule and every route is looked at less often. */
const ROUND_MS = 5000;
const ROUNDS = { rules: 4, routes: 12 };
const REPORT_MS = 1000;
/** Watches end whenever an API server restarts, and that is no fault. */
const API_GRACE_MS = 30_000;

/** The job `network`. */
export async function run(settings: NetworkSettings): Promise<void> {
  mkdirSync(NETWORK_RUNTIME, { recursive: true, mode: 0o700 });
  let peers: NetworkReport['peers'] = {};
  let lastWatching = performance.now();
  const controllers = new NetworkControllers(settings, () => setImmediate(writeReport));
  const { nodes, policies, loops, probe } = controllers;

  function writeReport(): void {
    // The unit counts as started once the report is there.
    if (settings.routes && !controllers.podMtu) return;
    const failing = [nodes, ...(policies?.informers ?? [])].filter(({ error }) => error);
    if (failing.length === 0) lastWatching = performance.now();
    const faults = Object.fromEntries([...loops].map(([part, loop]) => [part, loop.error()]));
    // By the last try and not by the clock, or the fault could begin in a pause, when the API is already back.
    const api = failing.find(({ failedAt }) => failedAt - lastWatching > API_GRACE_MS)?.error;
    const report: NetworkReport = { faults: { ...faults, api }, peers, probeSeconds: probe.seconds };
    writeFileSync(`${settings.heartbeat}.new`, `${Math.floor(uptime())}\n${JSON.stringify(report)}\n`);
    renameSync(`${settings.heartbeat}.new`, settings.heartbeat);
  }

  async function watchRules(): Promise<never> {
    const { movingAddresses = [] } = settings.kubeProxy ?? {};
    for (let round = 0, known = ''; ; round++) {
      const tables = await ask('nft', ['list', 'tables']);
      if (tables !== known || round % ROUNDS.rules === 0) {
        await controllers.repair(tables);
        // Not the list from before the repair, which a second flush would bring back unnoticed.
        known = tables === known ? tables : await ask('nft', ['list', 'tables']);
      }
      if (round % (ROUNDS.routes * passesPerRewrite(nodes.items.size)) === 0) controllers.rewriteRoutes();
      else if (!settings.routes || round % ROUNDS.routes === 0) controllers.trigger('routes');
      for (const address of movingAddresses.filter(deviceWith)) await serveNodePortsAt(address);
      policies?.noticeAttachments();
      await sleep(ROUND_MS);
    }
  }

  async function watchPeers(): Promise<never> {
    for (const prober = new Prober(); ; ) {
      const { podMtu } = controllers;
      const before = Object.keys(peers).length;
      if (podMtu) peers = await prober.ask(controllers.peers, podMtu);
      // The cause may be a route that was removed here.
      if (Object.keys(peers).length > before) controllers.rewriteRoutes();
      await sleep(Object.keys(peers).length > 0 ? 0 : ROUND_MS);
    }
  }

  if (policies) await openGate((attachment) => policies.admit(attachment));
  setInterval(writeReport, REPORT_MS);
  await Promise.all([watchRules(), ...(settings.routes ? [watchPeers()] : [])]);
}
