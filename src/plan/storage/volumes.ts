import { byName } from '../../cluster/compare.ts';
import { perObject } from '../../cluster/memo.ts';
import type { HostState, KubeObject } from '../../cluster/observed.ts';
import type { Volume } from '../../cluster/record.ts';
import { isNfs } from '../../cluster/roles.ts';
import { persistentVolumeName } from '../../render/volumes.ts';
import type { Situation } from '../situation.ts';
import { copiesOf, hostWith, poolsOf } from './pool.ts';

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

export const persistentVolumeOf = ({ observed }: Situation, volume: string): PersistentVolume | undefined =>
  observed.api?.objects[`PersistentVolume/${persistentVolumeName(volume)}`] as PersistentVolume | undefined;

/** `namespace/name` of the claim that uses it now. */
export const claimOn = (object: PersistentVolume | undefined): string | undefined =>
  object?.status?.phase === 'Bound' ? `${object.spec.claimRef?.namespace}/${object.spec.claimRef?.name}` : undefined;

export const isListed = ({ site }: Situation, volume: string): boolean =>
  Object.hasOwn(site.storage?.volumes ?? {}, volume);

export const hasFolder = (state: HostState | undefined, volume: string): boolean =>
  state?.storage?.folders.includes(volume) === true;

/** The volumes of the site file, and those that have left it but still have their PersistentVolume. */
export const volumesOf = perObject((situation: Situation): Volume[] => {
  const { site, record, observed } = situation;
  if (!site.storage && !record?.volumes) return [];
  const recorded = record?.volumes ?? [];
  const listed = Object.entries(site.storage?.volumes ?? {}).map(([name, { type, rootSquash = true }]) => ({
    name,
    type,
    rootSquash,
    hosts: recorded.find((volume) => volume.name === name)?.hosts ?? [],
  }));
  const lingering = recorded.filter(
    ({ name }) => !isListed(situation, name) && (!observed.api || persistentVolumeOf(situation, name)),
  );
  // One that is found nowhere keeps its former hosts, so that it is never taken for a new one.
  return [...listed, ...lingering]
    .map((volume) => {
      const hosts = holdersOf(situation, volume);
      return hosts?.length ? { ...volume, hosts } : volume;
    })
    .sort(byName);
});

/** The hosts that have a copy now. Undefined while a silent host that stays may have one. */
function holdersOf(situation: Situation, { name, type }: Volume): string[] | undefined {
  const { site, observed, departures } = situation;
  if (type === 'nfs') {
    const server = site.hosts.find(isNfs);
    if (server && !observed.hosts[server.name]) return undefined;
    if (server && hasFolder(observed.hosts[server.name], name)) return [server.name];
    return departures.flatMap(({ host, state }) => (isNfs(host) && hasFolder(state, name) ? host.name : []));
  }
  const pool = poolsOf(situation).find(({ role }) => role === type);
  if (!pool) return [];
  if (pool.silent.length > 0) return undefined;
  const silentAt = (ip: string): string | undefined =>
    pool.leaving.find(({ host, state }) => !state && host.ip === ip)?.host.name;
  return copiesOf(pool, name)
    .flatMap(({ uuid, ip }) => hostWith(pool, uuid)?.name ?? silentAt(ip) ?? [])
    .sort();
}

export const isMade = ({ hosts }: Volume): boolean => hosts.length > 0;

export const isLost = (situation: Situation, volume: Volume): boolean =>
  isMade(volume) && holdersOf(situation, volume)?.length === 0;

export const explainLost = ({ name, hosts }: Volume): string =>
  `the volume ${name}, which was on ${hosts.join(', ')}, is on no host now`;
