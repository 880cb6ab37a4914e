import type { Observed } from '../../cluster/observed.ts';
import type { BuiltMachine } from './stack.ts';

/** `foreign`: it holds another cluster's record or data. */
export type Presence = 'member' | 'foreign' | 'free' | 'unknown';

/** Whether a machine is in use. That it is unreachable proves nothing, unless a cluster with a quorum does not know the host. */
export function presenceOf({ host, isUnfinished, isReleased }: BuiltMachine, observed: Observed): Presence {
  const { cluster, etcd, api } = observed;
  const names = [...(cluster?.record?.hosts ?? []), ...(etcd?.members ?? [])].map(({ name }) => name);
  if (names.includes(host) || api?.nodes[host]) return 'member';
  const state = observed.hosts[host];
  if (state?.record ? state.record.uid !== cluster?.uid : state?.unreadableRecord || state?.etcdData) return 'foreign';
  if (state && !state.record) return 'free';
  if (cluster?.record && etcd) return 'free';
  return !state && (isUnfinished || isReleased) ? 'free' : 'unknown';
}
