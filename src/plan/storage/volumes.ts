import type { HostState, KubeObject } from '../../cluster/observed.ts';
import type { Volume } from '../../cluster/record.ts';
import { persistentVolumeName } from '../../render/persistent-volumes.ts';
import { isNfs } from '../../schema/roles.ts';
import { byName } from '../../util/compare.ts';
import { perObject } from '../../util/memo.ts';
import type { PlanContext } from '../core/context.ts';
import { bricksOf, hostWith, poolsOf } from './pool.ts';

export interface PersistentVolume extends KubeObject {
  spec: {
    storageClassName?: string;
    claimRef?: { namespace: string; name: string; uid?: string };
    nfs?: { server: string };
    local?: { path: string };
    nodeAffinity?: { required: { nodeSelectorTerms: { matchExpressions?: { values?: string[] }[] }[] } };
  };
  status?: { phase?: string };
}

export const persistentVolumeOf = ({ observed }: PlanContext, volume: string): PersistentVolume | undefined =>
  observed.api?.objects[`PersistentVolume/${persistentVolumeName(volume)}`] as PersistentVolume | undefined;

/** `namespace/name` of the claim that uses it now. */
export const claimOn = (object: PersistentVolume | undefined): string | undefined =>
  object?.status?.phase === 'Bound' ? `${object.spec.claimRef?.namespace}/${object.spec.claimRef?.name}` : undefined;

export const isListed = ({ site }: PlanContext, volume: string): boolean =>
  Object.hasOwn(site.storage?.volumes ?? {}, volume);

export const hasFolder = (state: HostState | undefined, volume: string): boolean =>
  state?.storage?.folders.includes(volume) === true;

/** The volumes of the site file, and those that have left it but still have their PersistentVolume. */
export const volumesOf = perObject((context: PlanContext): Volume[] => {
  const { site, record, observed } = context;
  if (!site.storage && !record?.volumes) return [];
  const recorded = record?.volumes ?? [];
  const listed = Object.entries(site.storage?.volumes ?? {}).map(([name, { type, rootSquash = true }]) => ({
    name,
    type,
    rootSquash,
    hosts: recorded.find((volume) => volume.name === name)?.hosts ?? [],
  }));
  const lingering = recorded.filter(
    ({ name }) => !isListed(context, name) && (!observed.api || persistentVolumeOf(context, name)),
  );
  // One that is found nowhere keeps its former hosts, so that it is never taken for a new one.
  return [...listed, ...lingering]
    .map((volume) => {
      const hosts = holdersOf(context, volume);
      return hosts?.length ? { ...volume, hosts } : volume;
    })
    .sort(byName);
});

/** The hosts that have a replica now. Undefined while an unreachable host that stays may have one. */
function holdersOf(context: PlanContext, { name, type }: Volume): string[] | undefined {
  const { site, observed, departures } = context;
  if (type === 'nfs') {
    const server = site.hosts.find(isNfs);
    if (server && !observed.hosts[server.name]) return undefined;
    if (server && hasFolder(observed.hosts[server.name], name)) return [server.name];
    return departures.flatMap(({ host, state }) => (isNfs(host) && hasFolder(state, name) ? host.name : []));
  }
  const pool = poolsOf(context).find(({ role }) => role === type);
  if (!pool) return [];
  if (pool.unreachable.length > 0) return undefined;
  const unreachableAt = (ip: string): string | undefined =>
    pool.leaving.find(({ host, state }) => !state && host.ip === ip)?.host.name;
  return bricksOf(pool, name)
    .flatMap(({ uuid, ip }) => hostWith(pool, uuid)?.name ?? unreachableAt(ip) ?? [])
    .sort();
}

export const isMade = ({ hosts }: Volume): boolean => hosts.length > 0;

export const isLost = (context: PlanContext, volume: Volume): boolean =>
  isMade(volume) && holdersOf(context, volume)?.length === 0;

export const explainLost = ({ name, hosts }: Volume): string =>
  `the volume ${name}, which was on ${hosts.join(', ')}, was not found on any host`;
