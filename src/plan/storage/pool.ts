import type { HostState } from '../../cluster/observed.ts';
import type { Brick, PoolView } from '../../cluster/storage.ts';
import { POOL_ROLES, type PoolRole, storageRolesOf } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { byName } from '../../util/compare.ts';
import { perObject } from '../../util/memo.ts';
import type { Departure, PlanContext } from '../core/context.ts';

/** A reachable host of the pool. */
export interface PoolHost extends Required<PoolView> {
  name: string;
  ip: string;
  leaves: boolean;
}

export interface Pool {
  role: PoolRole;
  /** The hosts that have the role in the site file. */
  staying: SiteHost[];
  /** Those of them that are unreachable. */
  unreachable: SiteHost[];
  leaving: Departure[];
  /** Those that stay come first. */
  hosts: PoolHost[];
  /** The pool itself, as the host that knows it best has it. */
  members: string[];
  volumes: PoolView['volumes'];
}

export function viewOf(name: string, { storage }: HostState): Required<PoolView> {
  const { uuid = `new-${name}`, peers = [], volumes = {} } = storage?.gluster ?? {};
  return { uuid, peers, volumes };
}

export const poolsOf = perObject((context: PlanContext): Pool[] => {
  const { site, departures } = context;
  const isUsed = (role: PoolRole): boolean =>
    storageRolesOf(site.hosts).includes(role) || departures.some(({ lostRoles }) => lostRoles.includes(role));
  return POOL_ROLES.filter(isUsed).map((role) => poolOf(context, role));
});

function poolOf(context: PlanContext, role: PoolRole): Pool {
  const { site, observed, departures } = context;
  const staying = site.hosts.filter(({ roles }) => roles.includes(role));
  const leaving = departures.filter(({ lostRoles }) => lostRoles.includes(role));
  const hostOf = (
    { name, ip }: { name: string; ip: string },
    state: HostState | undefined,
    leaves: boolean,
  ): PoolHost[] => (state ? [{ name, ip, leaves, ...viewOf(name, state) }] : []);
  const hosts = [
    ...staying.flatMap((host) => hostOf(host, observed.hosts[host.name], false)).sort(byName),
    ...leaving.flatMap(({ host, state }) => hostOf(host, state, true)),
  ];
  const leader = leaderOf(context, hosts);
  const unreachable = staying.filter(({ name }) => !observed.hosts[name]);
  const members = leader ? [leader.uuid, ...leader.peers] : [];
  return { role, staying, unreachable, leaving, hosts, members, volumes: leader?.volumes ?? {} };
}

/** A host that was dropped while it was down comes back with a pool of its own, so the record's word counts first. */
function leaderOf({ record }: PlanContext, hosts: PoolHost[]): PoolHost | undefined {
  const held = ({ name, volumes }: PoolHost): number =>
    (record?.volumes ?? []).filter((volume) => volume.hosts.includes(name) && Object.hasOwn(volumes, volume.name))
      .length;
  const changes = ({ volumes }: PoolHost): number =>
    Object.values(volumes).reduce((sum, { version }) => sum + version, 0);
  return hosts.toSorted((a, b) => held(b) - held(a) || changes(b) - changes(a) || b.peers.length - a.peers.length)[0];
}

/** Undefined where that machine is unreachable, or has been re-imaged. */
export const hostWith = ({ hosts }: Pool, uuid: string): PoolHost | undefined =>
  hosts.find((host) => host.uuid === uuid);

export const bricksOf = ({ volumes }: Pool, volume: string): Brick[] =>
  Object.hasOwn(volumes, volume) ? (volumes[volume]?.copies ?? []) : [];

/** The pool that a departing host must be taken out of, before it or its role can go. */
export function poolAwaiting(context: PlanContext, name: string): Pool | undefined {
  return poolsOf(context).find((pool) => {
    if (pool.staying.length === 0 || !pool.leaving.some(({ host }) => host.name === name)) return false;
    const own = pool.hosts.find((host) => host.name === name);
    return (
      pool.unreachable.length > 0 || pool.members.some((uuid) => (own ? uuid === own.uuid : !hostWith(pool, uuid)))
    );
  });
}
