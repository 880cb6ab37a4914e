import type { ForeignCluster } from '../cluster/adoption.ts';
import { type ClusterKeys, fingerprintsOf } from '../cluster/keys.ts';
import type { KnownCluster, Observed } from '../cluster/observed.ts';
import type { EtcdClient } from '../etcd/client.ts';
import type { Host } from '../host/host.ts';
import type { Pki } from '../pki/pki.ts';
import { adoptedCluster, foreignClusterOf } from '../plan/adoption/foreign-cluster.ts';
import { predecessorOf } from '../plan/core/predecessors.ts';
import type { Site } from '../schema/site.ts';
import { RELEASE } from '../util/release.ts';

export type Reading = Awaited<ReturnType<Host['readInstallation']>>;

/** What the hosts' files say of a cluster that kubeadm runs. With an obstacle, there is no more than that. */
export function examine(readings: Record<string, Reading>, pki: Pki): { foreign: ForeignCluster; keys?: ClusterKeys } {
  const part = <Key extends keyof Reading>(key: Key): Record<string, Reading[Key]> =>
    Object.fromEntries(Object.entries(readings).map(([name, reading]) => [name, reading[key]]));
  const keys = pki.adoptKeys(part('keys'));
  const foreign = foreignClusterOf(part('installation'), Array.isArray(keys) ? keys : []);
  return Array.isArray(keys) || foreign.obstacles.length > 0 ? { foreign } : { foreign, keys };
}

export const clusterToAdopt = (
  site: Site,
  observed: Pick<Observed, 'hosts' | 'lockedVersions' | 'bundled'>,
  foreign: ForeignCluster,
  keys: ClusterKeys,
): KnownCluster =>
  adoptedCluster(site, observed, foreign, { uid: keys.uid, keys: fingerprintsOf(keys), release: RELEASE });

/** A member of another installer's may have no port for health checks, so it is asked itself. */
export async function askPredecessorMembers(
  hosts: Observed['hosts'],
  clientOf: (name: string) => EtcdClient,
  onError: (error: unknown) => unknown,
): Promise<void> {
  const asking = Object.entries(hosts).map(async ([name, state]) => {
    const { etcd } = state.units;
    if (!predecessorOf(state, 'etcd') || !etcd?.active || etcd.healthy) return;
    try {
      await clientOf(name).state();
      hosts[name] = { ...state, units: { ...state.units, etcd: { ...etcd, healthy: true } } };
    } catch (error) {
      onError(error);
    }
  });
  await Promise.all(asking);
}
