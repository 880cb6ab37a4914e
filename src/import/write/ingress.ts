import type { Draft, Key } from './draft.ts';
import type { PlacedHost } from './hosts.ts';

const GROUP = 'ingress';
const FROM = { path: 'the ingress controller' };

/** Traefik runs on one group, where other tools' controllers run on every worker. */
export function completeIngress(draft: Draft, hosts: PlacedHost[]): void {
  if (!draft.entryAt('ingress')) return;
  const places: Key[][] = draft.entryAt('openstack.pools.worker.count')
    ? [['openstack', 'pools', 'worker', 'group']]
    : hosts.flatMap(({ roles }, index) => (roles.includes('worker') ? [['hosts', index, 'group']] : []));
  if (places.some((at) => draft.textAt(at) === 'infra')) return;
  const free = places.filter((at) => !draft.entryAt(at));
  const [first] = places;
  if (!first) return;
  if (free.length > 0) draft.set(['groups', GROUP], {}, FROM);
  for (const at of free) draft.set(at, GROUP, FROM, 'Traefik runs on the Nodes of one group');
  draft.set('ingress.group', free.length > 0 ? GROUP : (draft.textAt(first) ?? GROUP), FROM);
}
