import { namesOf } from '../../cluster/compare.ts';
import type { StorageRole } from '../../cluster/roles.ts';
import type { Situation } from '../situation.ts';
import { poolsOf } from './pool.ts';
import { missingMountsOf } from './rungs.ts';
import { idleHostsOf } from './tend-pool.ts';
import { claimOn, explainLost, isLost, isMade, persistentVolumeOf, volumesOf } from './volumes.ts';

export type VolumesStatus = Record<string, { type: StorageRole; hosts: string[]; claim: string | null }>;

export function volumesStatusOf(situation: Situation): VolumesStatus | undefined {
  const entries = volumesOf(situation).map(({ name, type, hosts }) => [
    name,
    { type, hosts, claim: claimOn(persistentVolumeOf(situation, name)) ?? null },
  ]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function storageProblems(situation: Situation): string[] {
  return [
    ...volumesOf(situation).flatMap((volume) => {
      if (!isMade(volume)) return `the volume ${volume.name} has not been made`;
      if (isLost(situation, volume))
        return `${explainLost(volume)}: bring its data back, or take it out of the site file`;
      const idle = poolsOf(situation).flatMap((pool) =>
        pool.role === volume.type ? idleHostsOf(pool, volume.name) : [],
      );
      return idle.length > 0 ? `the copy of ${volume.name} on ${namesOf(idle)} is down` : [];
    }),
    ...situation.live.flatMap((host) =>
      missingMountsOf(situation, host).map((name) => `${host.name} has not mounted the volume ${name}`),
    ),
  ];
}

/** A write that is under way looks the same, so this is no problem by itself. */
export const healingNotes = (situation: Situation): string[] =>
  poolsOf(situation).flatMap(({ hosts, volumes }) =>
    Object.keys(volumes)
      .filter((name) => hosts.some((host) => host.volumes[name]?.healing))
      .map((name) => `Some writes to the volume ${name} have not reached all of its copies yet.`),
  );
