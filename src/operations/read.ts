import { requireBundle } from '../artifacts/bundle/find.ts';
import type { Observed } from '../cluster/observed.ts';
import { chartGate } from '../observe/chart-gate.ts';
import { Observer } from '../observe/observer.ts';
import { withPods } from '../observe/pods.ts';
import { withRealWorld } from '../observe/real-world.ts';
import { observeCluster } from '../observe/running-cluster.ts';
import { planApply, planApplyRound } from '../plan/commands/apply.ts';
import type { Plan } from '../plan/forecast.ts';
import { type Status, statusOf } from '../plan/health/status.ts';
import { historyEntriesOf, readCredentials } from '../run/credential-history.ts';
import { type HistoryEntry, historyHosts, oldestFirst, readHistory } from '../run/history.ts';
import type { Site } from '../schema/site.ts';
import type { LoadedSite } from '../site/load/load.ts';
import { requireSecrets } from '../site/load/require-secrets.ts';
import { indexByName } from '../util/lists.ts';
import { endOfLifeWarnings } from '../versions/end-of-life.ts';
import { type PlanOptions, type ReadOptions, requestOf } from './options.ts';

/** Reads the hosts, etcd and the API. It takes no lock, and changes nothing but etcd's test key. */
export function observe(loaded: LoadedSite, options: ReadOptions = {}): Promise<Observed> {
  return withRealWorld(loaded, options, async (world) => {
    const observer = new Observer(world, loaded.site, { withCharts: true });
    const observed = await observer.observe();
    await observer.readPods(observed, 'all');
    return observed;
  });
}

/** What `apply` would do. Given an observation, it contacts nothing. */
export async function plan(loaded: LoadedSite, options: PlanOptions & { observed?: Observed } = {}): Promise<Plan> {
  const request = requestOf(loaded, options);
  requireSecrets(loaded);
  await requireBundle(loaded.site);
  const planOf = (observed: Observed): Plan => {
    const planned = planApply(request, observed);
    const running = observed.cluster?.record?.versions;
    const helm = observed.addons && observed.helm;
    const ended = running ? endOfLifeWarnings({ ...running, nodejs: observed.nodejs, helm }, observed.now) : [];
    return { ...planned, warnings: [...planned.warnings, ...ended] };
  };
  if (options.observed) return planOf(options.observed);
  return withRealWorld(loaded, options, async (world) => {
    const observer = new Observer(world, loaded.site, {
      withCharts: true,
      mayFetch: chartGate(planApplyRound, request),
    });
    const observed = await observer.observe();
    return withPods(observer, observed, () => planOf(observed));
  });
}

export async function status(loaded: LoadedSite, options: ReadOptions = {}): Promise<Status> {
  const observed = await withRealWorld(loaded, options, (world) => new Observer(world, loaded.site).observe());
  return statusOf(requestOf(loaded), observed);
}

/** The site, with the hosts that have joined through the join service. */
export async function siteWithJoined(loaded: LoadedSite, options: ReadOptions = {}): Promise<Site> {
  return withRealWorld(loaded, options, async (world) => {
    const observer = new Observer(world, loaded.site);
    const { api } = await observer.observe('api');
    const listed = indexByName(loaded.site.hosts);
    const hosts = observer.site.hosts.filter(({ name }) => listed.has(name) || !api || Object.hasOwn(api.nodes, name));
    return { ...observer.site, hosts };
  });
}

const WATCH_MS = 5000;
/** The certificates that garboard issues itself last a day. */
const LOOKS_PER_LOGIN = 720;

/** Reports the status every few seconds, until the signal ends it with its reason. */
export async function watchStatus(
  loaded: LoadedSite,
  options: ReadOptions,
  show: (status: Status) => void,
): Promise<never> {
  for (;;)
    await withRealWorld(loaded, options, async (world) => {
      const observer = new Observer(world, loaded.site);
      for (let look = 0; look < LOOKS_PER_LOGIN; look++) {
        show(statusOf(requestOf(loaded), await observer.observe()));
        await world.sleep(WATCH_MS);
        await observer.reconnectUnreachable();
      }
    });
}

/** The runs that changed the cluster, what it did by itself, and the credentials that were issued, oldest first. */
export function history(loaded: LoadedSite, options: ReadOptions = {}): Promise<HistoryEntry[]> {
  return withRealWorld(loaded, options, async (world) => {
    const { observer, observed } = await observeCluster(world, loaded.site);
    const hosts = historyHosts(observer, observed);
    const [runs, upkeep, credentials] = await Promise.all([
      readHistory(hosts),
      readHistory(hosts, 'readUpkeepHistory'),
      readCredentials(hosts),
    ]);
    return [...runs, ...upkeep, ...historyEntriesOf(credentials)].sort(oldestFirst);
  });
}
