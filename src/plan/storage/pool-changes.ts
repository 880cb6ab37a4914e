import { type Brick, type GlusterVolume, MAX_COPIES, type StorageOperation } from '../../cluster/storage.ts';
import { GLUSTERFS_UNIT } from '../../components/index.ts';
import { isNode } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { unique } from '../../util/lists.ts';
import { addressesOf } from '../core/addresses.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepSpec } from '../core/round-builder.ts';
import { unlessAllowed } from '../core/waivers.ts';
import { departingGuardSteps } from './departing-guards.ts';
import { awaitHealStep } from './healing.ts';
import { bricksOf, hostWith, type Pool, type PoolHost } from './pool.ts';
import { isMade, volumesOf } from './volumes.ts';

interface PoolContext {
  context: PlanContext;
  pool: Pool;
  /** The member on which the commands run. */
  runner: PoolHost;
}

export function storageStep(host: string, summary: string, operation: StorageOperation, allow?: string[]): StepSpec {
  const about = [
    'volume' in operation && operation.volume,
    'ip' in operation && operation.ip,
    'copy' in operation && operation.copy.ip,
    operation.operation === 'detach' && operation.uuid,
  ];
  return {
    verb: [operation.operation, ...about].filter(Boolean).join(':'),
    host,
    summary,
    action: { kind: 'change-storage', ...operation },
    allow,
  };
}

/** The first kind of work that the pool needs. Its commands go one at a time, as GlusterFS would refuse two. */
export function planPool(context: PlanContext, pool: Pool, round: RoundBuilder): void {
  const runner = pool.hosts.find(({ uuid }) => pool.members.includes(uuid));
  if (!runner || pool.staying.length === 0) return;
  const poolContext = { context, pool, runner };
  const held = [...pool.staying, ...pool.leaving.flatMap(({ remains }) => remains ?? [])].filter(
    (host) => !context.inScope(host),
  );
  const away = unique([...pool.unreachable, ...held]);
  if (away.length > 0)
    round.warnings.push(
      `The ${pool.role} pool cannot add or remove hosts, bricks or volumes while these hosts are unreachable or held for maintenance: ${namesOf(away)}.`,
    );
  const kinds =
    away.length > 0
      ? [optionSteps]
      : [
          goneSteps,
          () => departingGuardSteps(pool),
          joinSteps,
          optionSteps,
          creationSteps,
          startSteps,
          brickSteps,
          leaveSteps,
        ];
  const steps = kinds.map((kind) => kind(poolContext)).find(({ length }) => length > 0) ?? [];
  for (const { host } of steps.filter(({ allow }) => allow?.includes('foreign-data'))) {
    const message = `${host} has volumes of a previous GlusterFS pool, and its configuration for that pool must be cleared before it joins the ${pool.role} pool`;
    round.refusals.push(...unlessAllowed('foreign-data', context.allow, message, 'Their data stays on its disk.'));
  }
  round.addInOrder(steps);
}

const nameAt = ({ staying, leaving }: Pool, ip: string): string =>
  [...leaving.map(({ host }) => host), ...staying].find((host) => host.ip === ip)?.name ?? ip;

const waiversAt = ({ leaving }: Pool, ip: string): string[] =>
  leaving.filter(({ host }) => host.ip === ip).map(({ waiver }) => waiver);

function dropStep({ pool, runner }: PoolContext, volume: string, brick: Brick, replicas: number): StepSpec {
  const summary = `remove the brick of ${volume} on ${nameAt(pool, brick.ip)} (its data is kept)`;
  return storageStep(
    runner.name,
    summary,
    { operation: 'drop-copy', volume, copy: brick, copies: replicas },
    waiversAt(pool, brick.ip),
  );
}

/** GlusterFS adds no brick while a peer that has one is away, so hosts that will not come back go first. */
function goneSteps(poolContext: PoolContext): StepSpec[] {
  const { pool } = poolContext;
  const gone = goneMembersOf(pool);
  const drops = Object.entries(pool.volumes).flatMap(([name, { copies: bricks }]) =>
    bricks
      .filter(({ uuid }) => gone.includes(uuid))
      .slice(0, bricks.length - 1)
      .map((brick, index) => ({ brick, step: dropStep(poolContext, name, brick, bricks.length - 1 - index) })),
  );
  const kept = allBricksOf(pool).filter((brick) => !drops.some((drop) => drop.brick === brick));
  const detaches = gone
    .filter((uuid) => !kept.some((brick) => brick.uuid === uuid))
    .map((uuid) =>
      storageStep(knowerOf(poolContext, uuid), `detach a host that is gone from the ${pool.role} pool`, {
        operation: 'detach',
        uuid,
      }),
    );
  if (drops.length + detaches.length === 0) return [];
  // At a former member's address, a new glusterd passes for that member, and rejects every change.
  const pauses = nonMembersOf(pool).map(
    ({ name }): StepSpec => ({
      verb: `stop:${GLUSTERFS_UNIT}`,
      host: name,
      summary: `stop ${GLUSTERFS_UNIT}, until the hosts that are gone are detached from the pool`,
      action: { kind: 'stop-units', units: [GLUSTERFS_UNIT] },
    }),
  );
  return [...pauses, ...drops.map(({ step }) => step), ...detaches];
}

/** A member that was not connected when a peer was detached goes on listing it. */
const knowerOf = ({ pool, runner }: PoolContext, peer: string): string =>
  (pool.hosts.find(({ uuid, peers }) => pool.members.includes(uuid) && peers.includes(peer)) ?? runner).name;

const goneMembersOf = (pool: Pool): string[] => pool.members.filter((uuid) => !hostWith(pool, uuid));
const nonMembersOf = ({ hosts, members }: Pool): PoolHost[] =>
  hosts.filter(({ uuid, leaves }) => !leaves && !members.includes(uuid));
const allBricksOf = ({ volumes }: Pool): Brick[] => Object.values(volumes).flatMap(({ copies: bricks }) => bricks);
const hasBrickAt = (pool: Pool, { ip }: PoolHost): boolean => allBricksOf(pool).some((brick) => brick.ip === ip);
const hasBricks = (pool: Pool, uuid: string): boolean => allBricksOf(pool).some((brick) => brick.uuid === uuid);

function joinSteps({ pool, runner }: PoolContext): StepSpec[] {
  // The last brick of a lost volume holds its address.
  const newcomers = nonMembersOf(pool).filter((host) => !hasBrickAt(pool, host));
  return newcomers.flatMap(({ name, ip, uuid, peers, volumes }) => {
    const former = Object.keys(volumes);
    const forgetting = `clear the configuration of its previous pool${former.length > 0 ? ` (the data of its bricks of ${former.join(', ')} is kept)` : ''}`;
    return [
      ...(former.length + peers.length > 0
        ? [storageStep(name, forgetting, { operation: 'forget-pool' }, former.length > 0 ? ['foreign-data'] : [])]
        : []),
      storageStep(runner.name, `add ${name} to the ${pool.role} pool`, { operation: 'probe', ip, uuid }),
    ];
  });
}

function optionSteps({ context, pool, runner }: PoolContext): StepSpec[] {
  if (nonMembersOf(pool).some((host) => hasBrickAt(pool, host))) return [];
  const clients = addressesOf(context, (host) => isNode(host) || host.roles.includes(pool.role));
  return Object.entries(pool.volumes).flatMap(([volume, { copies: bricks, options }]) => {
    const wanted = {
      'auth.allow': clients.join(','),
      // How long pods wait for a host that has lost its power. The default is 42 s.
      'network.ping-timeout': '10',
      // Two halves that both took writes could not be merged.
      ...(bricks.length > 1 && { 'cluster.quorum-type': 'auto' }),
    };
    const changed = Object.entries(wanted).filter(([name, value]) => options[name] !== value);
    const summary = `set ${changed.map(([name]) => name).join(', ')} of ${volume}`;
    return changed.length > 0
      ? storageStep(runner.name, summary, { operation: 'set', volume, options: Object.fromEntries(changed) })
      : [];
  });
}

/** The members that stay, those with the fewest bricks first. */
function homesOf(pool: Pool, planned: { uuid: string }[] = []): PoolHost[] {
  const load = ({ uuid }: PoolHost): number =>
    [...allBricksOf(pool), ...planned].filter((brick) => brick.uuid === uuid).length;
  return pool.hosts
    .filter(({ uuid, leaves }) => !leaves && pool.members.includes(uuid))
    .sort((a, b) => load(a) - load(b));
}

function creationSteps({ context, pool, runner }: PoolContext): StepSpec[] {
  const planned: PoolHost[] = [];
  const fresh = volumesOf(context).filter(
    (volume) => volume.type === pool.role && !isMade(volume) && bricksOf(pool, volume.name).length === 0,
  );
  return fresh.flatMap(({ name }) => {
    const homes = homesOf(pool, planned).slice(0, MAX_COPIES);
    planned.push(...homes);
    const on = homes.map(({ ip, uuid }) => ({ ip, uuid }));
    return on.length > 0
      ? storageStep(runner.name, `create the volume ${name} on ${namesOf(homes)}`, {
          operation: 'create',
          volume: name,
          on,
        })
      : [];
  });
}

/** The members whose brick no process serves. */
export const idleHostsOf = (pool: Pool, volume: string): PoolHost[] =>
  bricksOf(pool, volume).flatMap(({ uuid }) => {
    const host = hostWith(pool, uuid);
    return host && !host.leaves && !host.volumes[volume]?.served ? host : [];
  });

const isReachable = (pool: Pool, { copies: bricks }: GlusterVolume): boolean =>
  bricks.every(({ uuid }) => hostWith(pool, uuid));

function startSteps({ context, pool, runner }: PoolContext): StepSpec[] {
  // One that has left the site file may be stopped by hand, on the way to deleting it.
  const isWanted = (name: string): boolean => volumesOf(context).some((volume) => volume.name === name);
  return Object.entries(pool.volumes).flatMap(([name, volume]) => {
    const idle = idleHostsOf(pool, name);
    const isDue = volume.started
      ? idle.length > 0
      : isWanted(name) || volume.copies.some(({ uuid }) => hostWith(pool, uuid)?.leaves);
    const drift = volume.started ? ` (drift: its brick on ${namesOf(idle)} is down)` : '';
    return isDue && isReachable(pool, volume)
      ? storageStep(runner.name, `start the volume ${name}${drift}`, { operation: 'start', volume: name })
      : [];
  });
}

/** One change for each volume. A brick goes only once its successor has everything. */
function brickSteps(poolContext: PoolContext): StepSpec[] {
  const { pool, runner } = poolContext;
  const planned: PoolHost[] = [];
  return Object.entries(pool.volumes).flatMap(([volume, state]) => {
    const { copies: bricks } = state;
    if (!state.started || !isReachable(pool, state)) return [];
    const leaving = bricks.filter(({ uuid }) => hostWith(pool, uuid)?.leaves);
    const home = homesOf(pool, planned).find(({ uuid }) => !bricks.some((brick) => brick.uuid === uuid));
    const [first] = leaving;
    if (home && bricks.length - leaving.length < MAX_COPIES && bricks.length <= MAX_COPIES) {
      planned.push(home);
      const operation = {
        operation: 'add-copy',
        volume,
        on: { ip: home.ip, uuid: home.uuid },
        copies: bricks.length + 1,
      } as const;
      const adding = storageStep(runner.name, `add a brick of ${volume} on ${home.name}`, operation);
      return [adding, awaitHealStep(runner.name, volume, first?.ip)];
    }
    if (!first || leaving.length === bricks.length) return [];
    return [awaitHealStep(runner.name, volume, first.ip), dropStep(poolContext, volume, first, bricks.length - 1)];
  });
}

function leaveSteps(poolContext: PoolContext): StepSpec[] {
  const { pool, runner } = poolContext;
  return pool.hosts
    .filter(({ uuid, leaves }) => leaves && !runner.leaves && pool.members.includes(uuid) && !hasBricks(pool, uuid))
    .map(({ name, ip, uuid }) =>
      storageStep(
        knowerOf(poolContext, uuid),
        `detach ${name} from the ${pool.role} pool`,
        { operation: 'detach', uuid },
        waiversAt(pool, ip),
      ),
    );
}
