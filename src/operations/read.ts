import { LEAF_LIFETIME_MS } from '../cluster/keys.ts';
import type { Observed } from '../cluster/observed.ts';
import { isControlPlane } from '../cluster/roles.ts';
import { GarboardError } from '../errors.ts';
import { Observer } from '../observe/observer.ts';
import { withRealWorld } from '../observe/real-world.ts';
import { planApplyRound } from '../plan/apply.ts';
import { forecast, type Plan, requireKnownLimit } from '../plan/forecast.ts';
import { type Status, statusOf } from '../plan/status.ts';
import { ADMIN_USER } from '../render/access.ts';
import { renderKubeconfig } from '../render/secrets.ts';
import { type HistoryEntry, readHistory } from '../run/history.ts';
import type { LoadedSite } from '../site/load.ts';
import { type PlanOptions, type ReadOptions, requestOf } from './options.ts';

/** Reads the hosts, etcd and the API. It takes no lock and changes nothing. */
export function observe(loaded: LoadedSite, options: ReadOptions = {}): Promise<Observed> {
  return withRealWorld(loaded, options, (world) => new Observer(world, loaded.site).observe());
}

/** What `apply` would do. Given an observation, it contacts nothing. */
export async function plan(loaded: LoadedSite, options: PlanOptions & { observed?: Observed } = {}): Promise<Plan> {
  const request = requestOf(loaded.site, options);
  const observed = options.observed ?? (await observe(loaded, options));
  requireKnownLimit(request, observed);
  return forecast(planApplyRound, request, observed);
}

export async function status(loaded: LoadedSite, options: ReadOptions = {}): Promise<Status> {
  return statusOf(requestOf(loaded.site), await observe(loaded, options));
}

/** An administrator's kubeconfig with a newly issued certificate. */
export function kubeconfig(loaded: LoadedSite, options: ReadOptions = {}): Promise<string> {
  const { site } = loaded;
  return withRealWorld(loaded, options, async (world) => {
    const observer = new Observer(world, site);
    const observed = await observer.observe('core');
    requireCluster(site.name, observed);
    const { keys } = observer;
    if (!keys)
      throw new GarboardError('keys-lost', "no host that answered has the cluster's keys, nor has local state", {
        fix: 'Bring back a control-plane host.',
      });
    const url = (address: string): string => `https://${address}:${site.api.port}`;
    const ready = observer.serving('kube-apiserver', true);
    // The current context should be one that works now.
    const hosts = site.hosts
      .filter(isControlPlane)
      .sort((a, b) => Number(ready.includes(b.name)) - Number(ready.includes(a.name)));
    const servers = site.api.address
      ? [{ name: site.name, url: url(site.api.address) }]
      : hosts.map(({ name, ip, externalIp }) => ({ name: `${site.name}-${name}`, url: url(externalIp ?? ip) }));
    const credential = await world.pki.issue(
      keys,
      { ...ADMIN_USER, authority: 'cluster', usages: ['client'] },
      LEAF_LIFETIME_MS,
    );
    return renderKubeconfig(servers, keys.authorities.cluster.cert, `${site.name}-admin`, credential);
  });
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
