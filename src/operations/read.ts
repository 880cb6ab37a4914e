import { requireBundle } from '../bundle/find.ts';
import type { Observed } from '../cluster/observed.ts';
import { GarboardError } from '../errors.ts';
import { Observer } from '../observe/observer.ts';
import { withRealWorld } from '../observe/real-world.ts';
import { planApplyRound } from '../plan/apply.ts';
import { chartGate } from '../plan/chart-gate.ts';
import { forecast, type Plan, requireKnownLimit } from '../plan/forecast.ts';
import { type Status, statusOf } from '../plan/status.ts';
import { type HistoryEntry, readHistory } from '../run/history.ts';
import type { LoadedSite } from '../site/load.ts';
import { requireSecrets } from '../site/secrets.ts';
import { type PlanOptions, type ReadOptions, requestOf } from './options.ts';

/** Reads the hosts, etcd and the API. It takes no lock and changes nothing. */
export function observe(loaded: LoadedSite, options: ReadOptions = {}): Promise<Observed> {
  return withRealWorld(loaded, options, (world) => new Observer(world, loaded.site, { withCharts: true }).observe());
}

/** What `apply` would do. Given an observation, it contacts nothing. */
export async function plan(loaded: LoadedSite, options: PlanOptions & { observed?: Observed } = {}): Promise<Plan> {
  const request = requestOf(loaded.site, options);
  requireSecrets(loaded);
  await requireBundle(loaded.site);
  const charts = { withCharts: true, mayFetch: chartGate(planApplyRound, request) };
  const observed =
    options.observed ??
    (await withRealWorld(loaded, options, (world) => new Observer(world, loaded.site, charts).observe()));
  requireKnownLimit(request, observed);
  return forecast(planApplyRound, request, observed);
}

export async function status(loaded: LoadedSite, options: ReadOptions = {}): Promise<Status> {
  const observed = await withRealWorld(loaded, options, (world) => new Observer(world, loaded.site).observe());
  return statusOf(requestOf(loaded.site), observed);
}

/** The runs that changed the cluster, oldest first. */
export function history(loaded: LoadedSite, options: ReadOptions = {}): Promise<HistoryEntry[]> {
  return withRealWorld(loaded, options, async (world) => {
    const observer = new Observer(world, loaded.site);
    const observed = await observer.observe('core');
    requireCluster(loaded.site.name, observed);
    const keepers = Object.entries(observed.hosts).filter(([, { record }]) => record?.uid === observed.cluster?.uid);
    return readHistory(keepers.map(([name]) => observer.host(name)));
  });
}

export function requireCluster(name: string, { cluster, silent }: Observed): void {
  if (cluster?.record && cluster.name === name) return;
  const evidence = Object.entries(silent)
    .map(([host, { reason }]) => `${host} did not answer: ${reason}`)
    .join('\n');
  const message = cluster?.record
    ? `these hosts run the cluster ${cluster.name}, not ${name}`
    : `no host that answered has a record of the cluster ${name}`;
  throw new GarboardError('no-cluster', message, {
    fix: 'Check the site file, or install the cluster with garboard apply.',
    evidence: evidence || undefined,
  });
}
