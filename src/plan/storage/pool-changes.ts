import { type Brick, type GlusterVolume, MAX_COPIES, type StorageOperation } from '../../cluster/storage.ts';
import { GLUSTERFS_UNIT } from '../../components/index.ts';
import { isNode } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { addressesOf } from '../core/addresses.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepSpec } from '../core/round-builder.ts';
import { unlessAllowed } from '../core/waivers.ts';
import { awaitHealStep } from './healing.ts';
import { copiesOf, hostWith, type Pool, type PoolHost } from './pool.ts';
import { isMade, volumesOf } from './volumes.ts';

interface Tending {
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
  const tending = { context, pool, runner };
  const held = [...pool.staying, ...pool.leaving.flatMap(({ remains }) => remains ?? [])].filter(
    (host) => !context.inScope(host),
  );
  const away = [...new Set([...pool.unreachable, ...held])];
  if (away.length > 0)
    round.warnings.push(
      `The ${pool.role} pool gains and loses no host, copy or volume while it lacks ${namesOf(away)}.`,
    );
  const kinds =
    away.length > 0
      ? [optionSteps]
      : [goneSteps, joinSteps, optionSteps, creationSteps, startSteps, copySteps, leaveSteps];
  const drafts = kinds.map((kind) => kind(tending)).find(({ length }) => length > 0) ?? [];
  for (const { host } of drafts.filter(({ allow }) => allow?.includes('foreign-data'))) {
    const message = `${host} has the volumes of a former pool, which it must forget to join the ${pool.role} pool`;
    round.refusals.push(...unlessAllowed('foreign-data', context.allow, message, 'Their data stays on its disk.'));
  }
  round.addInOrder(drafts);
}

const nameAt = ({ staying, leaving }: Pool, ip: string): string =>
  [...leaving.map(({ host }) => host), ...staying].find((host) => host.ip === ip)?.name ?? ip;

const waiversAt = ({ leaving }: Pool, ip: string): string[] =>
  leaving.filter(({ host }) => host.ip === ip).map(({ waiver }) => waiver);

function dropStep({ pool, runner }: Tending, volume: string, copy: Brick, copies: number): StepSpec {
  const summary = `stop using the copy of ${volume} on ${nameAt(pool, copy.ip)}, and leave its data as it is`;
  return storageStep(runner.name, summary, { operation: 'drop-copy', volume, copy, copies }, waiversAt(pool, copy.ip));
}

/** GlusterFS adds no copy while a peer that has one is away, so hosts that will not come back go first. */
function goneSteps(tending: Tending): StepSpec[] {
  const { pool } = tending;
  const gone = goneMembersOf(pool);
  const drops = Object.entries(pool.volumes).flatMap(([name, { copies }]) =>
    copies
      .filter(({ uuid }) => gone.includes(uuid))
      .slice(0, copies.length - 1)
      .map((copy, index) => ({ copy, draft: dropStep(tending, name, copy, copies.length - 1 - index) })),
  );
  const kept = allCopiesOf(pool).filter((copy) => !drops.some((drop) => drop.copy === copy));
  const detaches = gone
    .filter((uuid) => !kept.some((copy) => copy.uuid === uuid))
    .map((uuid) =>
      storageStep(knowerOf(tending, uuid), `take a host that is gone out of the ${pool.role} pool`, {
        operation: 'detach',
        uuid,
      }),
    );
  if (drops.length + detaches.length === 0) return [];
  // At a former member's address, a new glusterd passes for that member, and turns every change down.
  const pauses = strangersOf(pool).map(
    ({ name }): StepSpec => ({
      verb: `stop:${GLUSTERFS_UNIT}`,
      host: name,
      summary: `stop ${GLUSTERFS_UNIT}, until the pool has forgotten the hosts that are gone`,
      action: { kind: 'stop-units', units: [GLUSTERFS_UNIT] },
    }),
  );
  return [...pauses, ...drops.map(({ draft }) => draft), ...detaches];
}

/** A member that was not connected when a peer was detached goes on listing it. */
const knowerOf = ({ pool, runner }: Tending, peer: string): string =>
  (pool.hosts.find(({ uuid, peers }) => pool.members.includes(uuid) && peers.includes(peer)) ?? runner).name;

const goneMembersOf = (pool: Pool): string[] => pool.members.filter((uuid) => !hostWith(pool, uuid));
const strangersOf = ({ hosts, members }: Pool): PoolHost[] =>
  hosts.filter(({ uuid, leaves }) => !leaves && !members.includes(uuid));
const allCopiesOf = ({ volumes }: Pool): Brick[] => Object.values(volumes).flatMap(({ copies }) => copies);
const hasCopyAt = (pool: Pool, { ip }: PoolHost): boolean => allCopiesOf(pool).some((copy) => copy.ip === ip);
const hasCopies = (pool: Pool, uuid: string): boolean => allCopiesOf(pool).some((copy) => copy.uuid === uuid);

function joinSteps({ pool, runner }: Tending): StepSpec[] {
  // The last copy of a lost volume holds its address.
  const newcomers = strangersOf(pool).filter((host) => !hasCopyAt(pool, host));
  return newcomers.flatMap(({ name, ip, uuid, peers, volumes }) => {
    const former = Object.keys(volumes);
    const forgetting = `make it forget its former pool${former.length > 0 ? `, and leave its copies of ${former.join(', ')} as they are` : ''}`;
    return [
      ...(former.length + peers.length > 0
        ? [storageStep(name, forgetting, { operation: 'forget-pool' }, former.length > 0 ? ['foreign-data'] : [])]
        : []),
      storageStep(runner.name, `add ${name} to the ${pool.role} pool`, { operation: 'probe', ip, uuid }),
    ];
  });
}

function optionSteps({ context, pool, runner }: Tending): StepSpec[] {
  if (strangersOf(pool).some((host) => hasCopyAt(pool, host))) return [];
  const clients = addressesOf(context, (host) => isNode(host) || host.roles.includes(pool.role));
  return Object.entries(pool.volumes).flatMap(([volume, { copies, options }]) => {
    const wanted = {
      'auth.allow': clients.join(','),
      // How long pods wait for a host that has lost its power. The default is 42 s.
      'network.ping-timeout': '10',
      // Two halves that both took writes could not be merged.
      ...(copies.length > 1 && { 'cluster.quorum-type': 'auto' }),
    };
    const changed = Object.entries(wanted).filter(([name, value]) => options[name] !== value);
    const summary = `set ${changed.map(([name]) => name).join(', ')} of ${volume}`;
    return changed.length > 0
      ? storageStep(runner.name, summary, { operation: 'set', volume, options: Object.fromEntries(changed) })
      : [];
  });
}

/** The members that stay, those with the fewest copies first. */
function homesOf(pool: Pool, planned: { uuid: string }[] = []): PoolHost[] {
  const load = ({ uuid }: PoolHost): number =>
    [...allCopiesOf(pool), ...planned].filter((copy) => copy.uuid === uuid).length;
  return pool.hosts
    .filter(({ uuid, leaves }) => !leaves && pool.members.includes(uuid))
    .sort((a, b) => load(a) - load(b));
}

function creationSteps({ context, pool, runner }: Tending): StepSpec[] {
  const planned: PoolHost[] = [];
  const fresh = volumesOf(context).filter(
    (volume) => volume.type === pool.role && !isMade(volume) && copiesOf(pool, volume.name).length === 0,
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

/** The members whose copy no process serves. */
export const idleHostsOf = (pool: Pool, volume: string): PoolHost[] =>
  copiesOf(pool, volume).flatMap(({ uuid }) => {
    const host = hostWith(pool, uuid);
    return host && !host.leaves && !host.volumes[volume]?.served ? host : [];
  });

const isReachable = (pool: Pool, { copies }: GlusterVolume): boolean =>
  copies.every(({ uuid }) => hostWith(pool, uuid));

function startSteps({ context, pool, runner }: Tending): StepSpec[] {
  // One that has left the site file may be stopped by hand, on the way to deleting it.
  const isWanted = (name: string): boolean => volumesOf(context).some((volume) => volume.name === name);
  return Object.entries(pool.volumes).flatMap(([name, volume]) => {
    const idle = idleHostsOf(pool, name);
    const isDue = volume.started
      ? idle.length > 0
      : isWanted(name) || volume.copies.some(({ uuid }) => hostWith(pool, uuid)?.leaves);
    const drift = volume.started ? ` (drift: its copy on ${namesOf(idle)} is down)` : '';
    return isDue && isReachable(pool, volume)
      ? storageStep(runner.name, `start the volume ${name}${drift}`, { operation: 'start', volume: name })
      : [];
  });
}

/** One change for each volume. A copy goes only once its successor has everything. */
function copySteps(tending: Tending): StepSpec[] {
  const { pool, runner } = tending;
  const planned: PoolHost[] = [];
  return Object.entries(pool.volumes).flatMap(([volume, state]) => {
    const { copies } = state;
    if (!state.started || !isReachable(pool, state)) return [];
    const leaving = copies.filter(({ uuid }) => hostWith(pool, uuid)?.leaves);
    const home = homesOf(pool, planned).find(({ uuid }) => !copies.some((copy) => copy.uuid === uuid));
    const [first] = leaving;
    if (home && copies.length - leaving.length < MAX_COPIES && copies.length <= MAX_COPIES) {
      planned.push(home);
      const operation = {
        operation: 'add-copy',
        volume,
        on: { ip: home.ip, uuid: home.uuid },
        copies: copies.length + 1,
      } as const;
      const adding = storageStep(runner.name, `add a copy of ${volume} on ${home.name}`, operation);
      return [adding, awaitHealStep(runner.name, volume, first?.ip)];
    }
    if (!first || leaving.length === copies.length) return [];
    return [awaitHealStep(runner.name, volume, first.ip), dropStep(tending, volume, first, copies.length - 1)];
  });
}

function leaveSteps(tending: Tending): StepSpec[] {
  const { pool, runner } = tending;
  return pool.hosts
    .filter(({ uuid, leaves }) => leaves && !runner.leaves && pool.members.includes(uuid) && !hasCopies(pool, uuid))
    .map(({ name, ip, uuid }) =>
      storageStep(
        knowerOf(tending, uuid),
        `take ${name} out of the ${pool.role} pool`,
        { operation: 'detach', uuid },
        waiversAt(pool, ip),
      ),
    );
}
