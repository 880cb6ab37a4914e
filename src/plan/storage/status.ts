import type { StorageRole } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import type { PlanContext } from '../core/context.ts';
import { missingMountsOf } from './phases.ts';
import { poolsOf } from './pool.ts';
import { idleHostsOf } from './pool-changes.ts';
import { claimOn, explainLost, isLost, isMade, persistentVolumeOf, volumesOf } from './volumes.ts';

export type VolumesStatus = Record<string, { type: StorageRole; hosts: string[]; claim: string | null }>;

export function volumesStatusOf(context: PlanContext): VolumesStatus | undefined {
  const entries = volumesOf(context).map(({ name, type, hosts }) => [
    name,
    { type, hosts, claim: claimOn(persistentVolumeOf(context, name)) ?? null },
  ]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function storageProblems(context: PlanContext): string[] {
  return [
    ...volumesOf(context).flatMap((volume) => {
      if (!isMade(volume)) return `the volume ${volume.name} has not been created yet`;
      if (isLost(context, volume)) return `${explainLost(volume)}: restore its data, or remove it from the site file`;
      const idle = poolsOf(context).flatMap((pool) =>
        pool.role === volume.type ? idleHostsOf(pool, volume.name) : [],
      );
      return idle.length > 0 ? `the brick of ${volume.name} on ${namesOf(idle)} is down` : [];
    }),
    ...context.live.flatMap((host) =>
      missingMountsOf(context, host).map((name) => `${host.name} has not mounted the volume ${name}`),
    ),
  ];
}

/** A write that is under way looks the same, so this is no problem by itself. */
export const healingNotes = (context: PlanContext): string[] =>
  poolsOf(context).flatMap(({ hosts, volumes }) =>
    Object.keys(volumes)
      .filter((name) => hosts.some((host) => host.volumes[name]?.healing))
      .map((name) => `Some writes to the volume ${name} have not reached all of its bricks yet.`),
  );
