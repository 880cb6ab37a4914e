import type { Observed } from '../../cluster/observed.ts';
import type { UnitName } from '../../cluster/units.ts';
import { CONTROL_PLANE_UNITS } from '../../desired/units.ts';
import { isControlPlane, isCore, isLoadBalancer, joinsByScript, poolRoleOf } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { digestOf } from '../../util/digest.ts';
import { indexByName, unique } from '../../util/lists.ts';
import { planCatchUp } from '../absent/catch-up.ts';
import { afterRound } from '../after-round.ts';
import { checkConflicts } from '../checks/cluster-checks.ts';
import { type BatchUpdate, dealOut, withUpdate } from '../core/batch-series.ts';
import type { LiveHost, PlanContext, Request } from '../core/context.ts';
import { votersOf } from '../core/members.ts';
import type { RoundBuilder, StepId, StepSpec } from '../core/round-builder.ts';
import { API_PAUSE, type Precondition, type Refusal, type Round } from '../core/step.ts';
import type { Planner } from '../forecast.ts';
import { batchSizeOf } from '../hosts/batches.ts';
import { drainStepsOf, stopStep, unitsInService } from '../hosts/out-of-service.ts';
import { handOverStep } from '../hosts/units.ts';
import { addressMoveSteps, checkAddressSuccessor } from '../hosts/virtual-address.ts';
import {
  CHECK,
  fileNeeded,
  onceSettled,
  type Phase,
  PREPARE,
  planRound,
  RECONCILE,
  REFUSE_HELD_QUORUM,
  REQUIRE_CLUSTER,
  refusing,
} from '../phases.ts';
import { whyNot } from '../preconditions.ts';
import { planRecords } from '../record/records.ts';
import { checkOtherReplicas, healWaitSteps } from '../storage/absence.ts';

export interface Maintenance {
  hosts: string[];
  /** Run as root, by bash, on each host while it is out. */
  command?: string;
  /** `if-needed` leaves it to each host's system. */
  reboot?: boolean | 'if-needed';
  /** Leaves the hosts out afterwards. */
  hold?: boolean;
  /** Brings back hosts that are held, and does nothing else. */
  release?: boolean;
}

/**
 * A host is held in the record while it is out, so a run that is killed or fails leaves it to no other command. The
 * ordinary phases see only the hosts whose work is done, and bring them back. `spared` are those that turned out
 * to need nothing. A rerun is the same job, whichever they are by then.
 */
export function maintenancePlanner(work: Maintenance, spared: string[] = []): Planner {
  const { hosts, command, reboot = false, hold = false } = work;
  const job = digestOf(JSON.stringify([hosts.toSorted(), command, reboot, hold])).slice(0, 16);
  const isSpared = new Set(spared);
  const chosen = hosts.filter((name) => !isSpared.has(name));
  return function plan(request: Request, observed: Observed, batch?: string[]): RoundBuilder {
    const record = observed.cluster?.record;
    const isBegun = record?.maintenance?.job === job;
    const isOver = work.release || record?.lastRun === request.runId;
    const pending = isOver ? [] : isBegun ? (record.maintenance?.pending ?? []) : chosen;
    const isPending = new Set(pending);
    const current: Job = { work, job, pending, batch, replan: (...inputs) => plan(request, ...inputs) };
    const planHosts: Phase['plan'] = (context, round) => {
      if (work.release) planRelease(context, round, hosts);
      else if (isBegun) planWork(context, round, current);
      else if (pending.length > 0) planNextBatch(context, round, current);
    };
    return planRound(
      { ...request, limit: (isBegun ? hosts : chosen).filter((name) => !isPending.has(name)) },
      observed,
      [
        REQUIRE_CLUSTER,
        ...CHECK,
        refusing((context) => [
          ...checkNames(context, work),
          ...(work.release ? [] : checkConflicts('maintenance', observed)),
        ]),
        ...PREPARE,
        { plan: (context, round) => planNewcomers(context, round, hosts) },
        { plan: planHosts },
        // A hold is meant to leave hosts out, even the only member.
        ...RECONCILE.filter((phase) => !hold || phase !== REFUSE_HELD_QUORUM),
        ...(request.keepsInstalled ? [] : onceSettled(planCatchUp)),
        ...(isBegun ? onceSettled((context, round) => planNextBatch(context, round, current)) : []),
      ],
    );
  };
}

interface Job {
  work: Maintenance;
  job: string;
  pending: string[];
  /** In place of the next batch. */
  batch?: string[];
  replan: (observed: Observed, batch?: string[]) => RoundBuilder;
}

/** Those that the join service has installed since the last `apply`, and which the record therefore lacks. */
function newcomersAmong({ site, record, observed, uid }: PlanContext, hosts: string[]): Set<string> {
  const [listed, recorded] = [indexByName(site.hosts), indexByName(record?.hosts ?? [])];
  const hasJoined = (name: string): boolean => {
    const host = listed.get(name);
    return Boolean(
      host && joinsByScript(host) && observed.hosts[name]?.record?.uid === uid && observed.api?.nodes[name],
    );
  };
  return new Set(hosts.filter((name) => !recorded.has(name) && hasJoined(name)));
}

/** Only a recorded host can be held. */
function planNewcomers(context: PlanContext, round: RoundBuilder, hosts: string[]): void {
  const newcomers = newcomersAmong(context, hosts);
  if (newcomers.size === 0) return;
  const summary = `record that ${[...newcomers].join(', ')} joined by script`;
  if (context.keepsInstalled) round.refuse(fileNeeded(`to ${summary}`));
  else planRecords({ ...context, inScope: ({ name }) => newcomers.has(name) }, round, { summary });
}

function checkNames(context: PlanContext, { hosts, command, reboot }: Maintenance): Refusal[] {
  const { site, record, observed, keepsInstalled } = context;
  const newcomers = newcomersAmong(context, hosts);
  const [listed, recorded] = [indexByName(site.hosts), indexByName(record?.hosts ?? [])];
  return hosts.flatMap((name): Refusal[] => {
    if (!listed.has(name) || !(recorded.has(name) || newcomers.has(name))) {
      const fix = 'Check its spelling. A new host joins with garboard apply.';
      return [
        { code: 'no-such-host', message: `${name} is missing from the site file, or has not joined the cluster`, fix },
      ];
    }
    if (keepsInstalled && record?.behind?.some((host) => host.name === name))
      return [fileNeeded(`for ${name}, which has missed an upgrade or a rotation`)];
    if (observed.hosts[name] || (command === undefined && !reboot)) return [];
    const message = `${name} is unreachable: ${observed.unreachable[name]?.reason}`;
    return [
      {
        code: 'hosts-missing',
        message,
        fix: 'Make it reachable. On a host that is down, only --hold without a command or reboot works.',
      },
    ];
  });
}

const listOrNothing = (names: string[]): string[] | undefined => (names.length > 0 ? names : undefined);

function planRelease(context: PlanContext, round: RoundBuilder, hosts: string[]): void {
  const { held = [], maintenance } = context.record ?? {};
  const abandonsJob = maintenance?.pending.some((name) => hosts.includes(name));
  if (!abandonsJob && !held.some((name) => hosts.includes(name))) return;
  const change = {
    held: listOrNothing(held.filter((name) => !hosts.includes(name))),
    maintenance: abandonsJob ? undefined : maintenance,
  };
  planRecords(context, round, { change, summary: `record that ${hosts.join(', ')} may return from maintenance` });
}

/** Once `apply` has brought its hosts back, a job that was cut short must not make next month's run skip them. */
export function planForgottenJob(context: PlanContext, round: RoundBuilder): void {
  const { maintenance, held = [] } = context.record ?? {};
  if (!maintenance || context.limit || maintenance.pending.some((name) => held.includes(name))) return;
  const summary = 'record that the unfinished maintenance is cancelled';
  planRecords(context, round, { change: { maintenance: undefined }, summary });
}

function planNextBatch(context: PlanContext, round: RoundBuilder, current: Job): void {
  const { record, runId } = context;
  const { job, pending } = current;
  if (pending.length === 0) {
    const change = { maintenance: undefined, lastRun: runId };
    return planRecords(context, round, { change, summary: 'record the end of the maintenance' });
  }
  const batch = current.batch ?? nextBatchOf(context, pending);
  for (const name of batch)
    round.refusals.push(
      ...checkAbsence(context, name, round.warnings),
      ...checkAddressSuccessor(context, name),
      ...checkOtherReplicas(context, name, round.warnings),
    );
  planRecords(context, round, takingOut(current, record?.held ?? [], batch));
  const held = new Set(record?.held);
  // The first batch may have more to record, and a host that is held already goes out of turn.
  if (record?.maintenance?.job === job && !pending.some((name) => held.has(name)))
    round.series = () => forecastWorkers(context, current);
}

const takingOut = ({ job, pending }: Job, held: string[], batch: string[]): BatchUpdate => ({
  change: { maintenance: { job, pending }, held: unique([...held, ...batch]).sort() },
  summary: `record that ${batch.join(', ')} is out of service for maintenance`,
});

function finishing({ work, job, pending }: Job, held: string[], batch: string[]): BatchUpdate {
  const done = new Set(batch);
  const change = {
    maintenance: { job, pending: pending.filter((name) => !done.has(name)) },
    held: listOrNothing(held.filter((name) => work.hold || !done.has(name))),
  };
  return { change, summary: `record that the maintenance of ${batch.join(', ')} is done` };
}

/** The rounds of all batches of workers but the last, unless their return needs more than steps on themselves. */
function forecastWorkers({ site, observed, record }: PlanContext, current: Job): Round[] | undefined {
  const batches = workerBatchesOf(site, current.pending).slice(0, -1);
  if (!record || batches.length < 2) return undefined;
  const all = batches.flat();
  const out = current.replan(observed, all);
  const whileOut = afterRound(observed, out.steps, site.name);
  const work = current.replan(whileOut, all);
  const afterWork = afterRound(whileOut, work.steps, site.name);
  const back = current.replan(afterWork);
  const returning = back.series ? [] : back.steps;
  const isOwn = new Set<string | null>(all);
  if ([out, work, back].some(({ isBlocked }) => isBlocked) || returning.some(({ host }) => !isOwn.has(host)))
    return undefined;
  if (!back.series && !current.replan(afterRound(afterWork, returning, site.name)).series) return undefined;

  const [outs, works, returns] = [out.steps, work.steps, returning].map((steps) => dealOut(steps, batches));
  let { held = [], serial } = record;
  let job = current;
  const rounds = batches.flatMap((batch, index) => {
    const taken = takingOut(job, held, batch);
    const done = finishing(job, taken.change.held ?? [], batch);
    [held, job] = [done.change.held ?? [], { ...job, ...done.change.maintenance }];
    return [
      withUpdate(outs?.[index] ?? [], taken, ++serial),
      withUpdate(works?.[index] ?? [], done, ++serial),
      returns?.[index] ?? [],
    ].filter((steps) => steps.length > 0);
  });
  const planned = back.series ? [out, work] : [out, work, back];
  const notices = {
    refusals: planned.flatMap(({ refusals }) => refusals),
    warnings: planned.flatMap(({ warnings }) => warnings),
  };
  return rounds.map((steps, index) => ({ steps, ...(index === 0 ? notices : { refusals: [], warnings: [] }) }));
}

function workersAmong(site: Site, names: string[]): SiteHost[] {
  const isNamed = new Set(names);
  return site.hosts.filter(
    (host) => isNamed.has(host.name) && !isCore(host) && !isLoadBalancer(host) && !poolRoleOf(host),
  );
}

function workerBatchesOf(site: Site, pending: string[]): string[][] {
  const batches: string[][] = [];
  for (const left = workersAmong(site, pending); left.length > 0; )
    batches.push(left.splice(0, batchSizeOf(site, left)).map(({ name }) => name));
  return batches;
}

/** Workers first, in batches. Then the other hosts one by one: those that are down first, and etcd's leader last. */
function nextBatchOf({ site, members, observed }: PlanContext, pending: string[]): string[] {
  const isPending = new Set(pending);
  const hosts = site.hosts.filter(({ name }) => isPending.has(name));
  const workers = workersAmong(site, pending);
  const rank = ({ name }: { name: string }): number => {
    const member = members.find((each) => each.name === name);
    return member?.healthy ? 1 + Number(member.id === observed.etcd?.leaderId) : 0;
  };
  const batch =
    workers.length > 0
      ? workers.slice(0, batchSizeOf(site, workers))
      : hosts.sort((a, b) => rank(a) - rank(b)).slice(0, 1);
  return batch.map(({ name }) => name);
}

const checksFor = (host: string): Precondition[] => [
  { kind: 'can-stop-member', host },
  { kind: 'can-stop-api-server', host },
];

function checkAbsence({ site, observed, members }: PlanContext, name: string, warnings: string[]): Refusal[] {
  const isOnly = (hosts: { name: string }[]): boolean => hosts.length === 1 && hosts[0]?.name === name;
  if (isOnly(votersOf(members)) || [isControlPlane, isLoadBalancer].some((has) => isOnly(site.hosts.filter(has))))
    warnings.push(`${API_PAUSE} while ${name} is out of service.`);
  if (!observed.hosts[name])
    warnings.push(
      `${name} is unreachable, so nothing on it is stopped or drained. It returns to service as soon as it boots.`,
    );
  return checksFor(name).flatMap((check) => {
    const objection = whyNot(check, site, observed);
    const code = check.kind === 'can-stop-member' ? 'quorum' : 'last-api-server';
    const fix = 'First bring back the hosts that are down or held for maintenance.';
    return objection ? [{ code, message: `${name} cannot be taken out of service, because ${objection}`, fix }] : [];
  });
}

/** The work on the hosts that are out and have not had it yet. */
function planWork(context: PlanContext, round: RoundBuilder, current: Job): void {
  const held = context.record?.held ?? [];
  const isHeld = new Set(held);
  const out = current.pending.filter((name) => isHeld.has(name));
  if (out.length === 0) return;
  const batch = current.batch ?? nextBatchOf(context, out);
  const isInBatch = new Set(batch);
  const after = context.live
    .filter(({ name }) => isInBatch.has(name))
    .map((host) => planHost(context, round, host, current.work));
  planRecords(context, round, { ...finishing(current, held, batch), after });
}

function planHost(context: PlanContext, round: RoundBuilder, host: LiveHost, { command, reboot }: Maintenance): StepId {
  const { name, state } = host;
  const voters = votersOf(context.members);
  const member = voters.find((voter) => voter.name === name);
  const [memberCheck, apiCheck] = checksFor(name);
  const stop = (verb: string, all: UnitName[], check?: Precondition): StepSpec | false => {
    const units = unitsInService(state, all);
    return units.length > 0 && { ...stopStep(verb, name, units), check };
  };
  const drain = drainStepsOf(context, host, round);
  const keepsPods = drain.length === 0 && !context.observed.api?.nodes[name]?.drained;
  return round.addInOrder([
    ...healWaitSteps(context, host),
    ...addressMoveSteps(context, name),
    ...drain,
    member && handOverStep(context, voters, member),
    stop('stop-control-plane', CONTROL_PLANE_UNITS, apiCheck),
    stop('stop:etcd', ['etcd'], memberCheck),
    // At a shutdown it would end the pods for good, with their emptyDirs. This way they start again where they are.
    keepsPods && Boolean(reboot) && stop('stop:kubelet', ['kubelet']),
    command !== undefined && {
      verb: 'run-command',
      host: name,
      summary: `run: ${command}`,
      action: { kind: 'run-command', command },
    },
    Boolean(reboot) && {
      verb: 'reboot',
      host: name,
      summary: `reboot${reboot === 'if-needed' ? ' if its system needs that' : ''}, and wait for the host`,
      action: { kind: 'reboot', ...(reboot === 'if-needed' && { ifNeeded: true }) },
    },
  ]);
}
