import { isNfs, isNode } from '../../schema/roles.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import { planStorageObjects } from './objects.ts';
import { bricksOf, poolsOf } from './pool.ts';
import { planPool, storageStep } from './pool-changes.ts';
import { explainLost, isLost, isMade, volumesOf } from './volumes.ts';

/** Comes after all work on etcd and the Nodes, so that no volume can hold up a repair. */
export function planStorage(context: PlanContext, round: RoundBuilder): void {
  const { observed, limit, live, inScope } = context;
  if (!observed.api || limit) return;
  const volumes = volumesOf(context);
  for (const volume of volumes.filter((each) => isLost(context, each)))
    round.warnings.push(
      `garboard does not recreate a lost volume: ${explainLost(volume)}. Restore its data, or remove it from the site file.`,
    );
  const server = live.find((host) => isNfs(host) && inScope(host));
  for (const { name } of volumes.filter((volume) => volume.type === 'nfs' && !isMade(volume)))
    if (server)
      round.add(
        storageStep(server.name, `create the folder of the volume ${name}`, { operation: 'make-folder', volume: name }),
      );
  for (const pool of poolsOf(context)) {
    if (pool.staying.length === 2)
      round.warnings.push(
        `With two ${pool.role} hosts, a volume is unavailable while the host of its first brick is down. With three hosts, any one of them can be down.`,
      );
    planPool(context, pool, round);
  }
  if (round.isOpen) planStorageObjects(context, round);
}

/** Those that it should have, from the pools that are whole. */
export function missingMountsOf(context: PlanContext, host: LiveHost): string[] {
  const pools = isNode(host) ? poolsOf(context).filter(({ unreachable }) => unreachable.length === 0) : [];
  return pools.flatMap((pool) =>
    volumesOf(context)
      .filter(
        (volume) => volume.type === pool.role && bricksOf(pool, volume.name).length > 0 && !isLost(context, volume),
      )
      .flatMap(({ name }) => (host.state.storage?.mounts.includes(name) ? [] : name)),
  );
}

/** These waits make an empty plan mean that every Node can run a pod with a volume. */
export function planMountWaits(context: PlanContext, round: RoundBuilder): void {
  if (!context.observed.api || context.limit || poolsOf(context).length === 0) return;
  for (const host of context.live.filter(context.inScope)) {
    const volumes = missingMountsOf(context, host);
    const summary = `wait for ${volumes.join(', ')} to be mounted`;
    if (volumes.length > 0)
      round.add({ verb: 'await-mounts', host: host.name, summary, action: { kind: 'await-mounts', volumes } });
  }
}
