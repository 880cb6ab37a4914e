import type { Observed } from '../cluster/observed.ts';
import { namesOf } from '../util/compare.ts';
import { checkCluster, checkReadable } from './checks/cluster-checks.ts';
import { checkHosts } from './checks/host-checks.ts';
import { checkRebuiltRecord } from './checks/rebuilt-record-checks.ts';
import { checkSettingChanges } from './checks/setting-changes.ts';
import { checkAgreement } from './core/agreement.ts';
import {
  type Departure,
  isBootstrapping,
  isRestoring,
  type PlanContext,
  planContextOf,
  type Request,
} from './core/context.ts';
import { RoundBuilder } from './core/round-builder.ts';
import type { Refusal } from './core/step.ts';
import { planAlarms } from './etcd/alarms.ts';
import { checkHeldQuorum, checkMajority, planEtcdBootstrap, planQuorumReturn } from './etcd/etcd-start.ts';
import { joinersOf, planJoin } from './etcd/join.ts';
import { checkRemoval, isFailedMember, leaversOf, planRemoval } from './etcd/leave.ts';
import { standingWarnings } from './health/warnings.ts';
import { planConvergence } from './hosts/converge.ts';
import { type DesiredState, desiredStateOf } from './hosts/desired-state.ts';
import { planDisks } from './hosts/disks.ts';
import { planFencing } from './hosts/fence.ts';
import { checkApiSuccessor, checkJoinAddresses, drainSteps, isRetired, planRetirement } from './hosts/retire.ts';
import { backupHandOverSteps } from './hosts/safety-backup.ts';
import { addressMoveSteps, checkAddressSuccessor } from './hosts/virtual-address.ts';
import { isBootstrapDone, planRecords } from './record/records.ts';
import { planRestoreEnd } from './record/restore-end.ts';
import { checkOnlyCopies } from './storage/checks.ts';
import { poolAwaiting } from './storage/pool.ts';

export type Phase = (context: PlanContext, desiredState: DesiredState, round: RoundBuilder) => void;

/** What a command adds to the ladder that all of them climb. */
export interface CommandHooks {
  /** Whether it may found the cluster. */
  bootstraps?: boolean;
  check?: (context: PlanContext) => Refusal[];
  /** Comes before all else, and takes the round if it adds a step or refuses. */
  first?: Phase;
  /** Whether `first` is all that the command does. */
  only?: boolean;
  /** Whether it is meant to leave hosts out, even the only member. */
  holds?: boolean;
  /** Comes once the hosts are all that the record and the site file say. */
  last?: Phase;
}

/** The next round: the first rung that has work. It holds one membership change at most. */
export function planRound(request: Request, observed: Observed, hooks: CommandHooks): RoundBuilder {
  const round = new RoundBuilder();
  round.refusals.push(...checkReadable(observed, request.release));
  if (round.refusals.length > 0 || Object.keys(observed.hosts).length === 0) return round;

  const context = planContextOf(request, observed);
  if (!hooks.bootstraps && isBootstrapping(context)) {
    const message = `no host that answered has a founded cluster ${request.site.name}`;
    return round.refuse({
      code: 'no-cluster',
      message,
      fix: 'Check the site file, or install it with garboard apply.',
    });
  }
  const desiredState = desiredStateOf(context);
  round.warnings.push(...standingWarnings(context));
  checkHosts(context, desiredState, round);
  round.refusals.push(...checkCluster(context), ...checkRebuiltRecord(context, desiredState));
  if (!round.isBlocked) checkSettingChanges(context, desiredState, round);
  // Where only waivers are missing, the plan still shows what they would let happen.
  if (!round.isBlocked) round.refusals.push(...(hooks.check?.(context) ?? []));
  if (!round.isBlocked) planFencing(context, round);
  if (round.isOpen) planDisks(context, round);
  if (round.isOpen) hooks.first?.(context, desiredState, round);
  if (hooks.only) return round;
  const noMajority =
    round.isOpen && !isBootstrapping(context) && (checkAgreement(observed, context.members) ?? checkMajority(context));
  if (noMajority) round.refusals.unshift(noMajority);
  const heldQuorum = round.isOpen && checkHeldQuorum(context);
  if (heldQuorum && !hooks.holds) round.refuse(heldQuorum);
  if (round.isOpen && !heldQuorum) planOrdinaryWork(context, desiredState, round);
  if (round.isOpen) (isRestoring(context) ? planRestoreEnd : hooks.last)?.(context, desiredState, round);
  return round;
}

function planOrdinaryWork(context: PlanContext, desiredState: DesiredState, round: RoundBuilder): void {
  const { record, observed } = context;
  const forget =
    !record && observed.rememberedUid
      ? round.add({
          verb: 'archive-state',
          host: null,
          summary: "archive the former cluster's local state",
          action: { kind: 'archive-local-state', uid: observed.rememberedUid },
          allow: ['new-cluster'],
        })
      : undefined;
  planRecords(context, desiredState, round, { after: [forget] });
  if (!record) return;
  if (isBootstrapping(context) && !isBootstrapDone(context)) planEtcdBootstrap(context, desiredState, round, record);
  else if (!observed.etcd) planQuorumReturn(context, desiredState, round);
  else planWithQuorum(context, desiredState, round);
}

function planWithQuorum(context: PlanContext, desiredState: DesiredState, round: RoundBuilder): void {
  const [leaver] = leaversOf(context);
  const objection = leaver && checkRemoval(context, leaver);
  const [joiner] = joinersOf(context);
  const departures = context.departures.filter(
    (departure) => context.inScope(departure.host) && !isRetired(context, desiredState, departure),
  );

  if (leaver && isFailedMember(leaver) && !objection) return planRemoval(context, round, leaver);
  if (planAlarms(context, desiredState, round)) return;

  const before = round.steps.length;
  const canRetire = departures.some(({ remains, state }) => !remains || state);
  planConvergence(context, desiredState, round, {
    joining: joiner !== undefined,
    settled: !leaver && !canRetire && !isRestoring(context),
  });
  if (round.steps.length > before) return;

  const obstacle =
    leaver && isFailedMember(leaver) ? objection : joiner ? undefined : (objection ?? checkLimit(context, departures));
  if (obstacle) return void round.refuse(obstacle);
  if (joiner) return planJoin(context, desiredState, round, joiner);
  if (!context.observed.api) return;

  const leaving = leaver ? departures.filter(({ host }) => host.name === leaver.name) : departures;
  const stillNeeded = checkApiSuccessor(context, leaving) ?? checkJoinAddresses(context, leaving);
  if (stillNeeded) return void round.refuse(stillNeeded);
  round.refusals.push(...checkOnlyCopies(context, departures));
  if (round.isBlocked) return;
  const balancers = leaving.filter(({ lostRoles, state }) => state && lostRoles.includes('lb'));
  const [lastBalancer] = balancers.flatMap(({ host }) => checkAddressSuccessor(context, host.name));
  if (lastBalancer) return void round.refuse(lastBalancer);
  const gate = round.gate;
  const moves = balancers.flatMap(({ host, waiver }) => addressMoveSteps(context, host.name, [waiver]));
  round.addInOrder([...backupHandOverSteps(context, leaving), ...moves, ...drainSteps(context, round, leaving)]);
  const drained = round.steps.length > before ? [round.steps.at(-1)?.id] : [];
  round.gate = (host) => [...gate(host), ...drained];
  if (leaver) return planRemoval(context, round, leaver);
  for (const departure of departures)
    if (!poolAwaiting(context, departure.host.name)) planRetirement(context, desiredState, round, departure);
}

/** A core host may go only when no other host still depends on it, and `--limit` could hide some that do. */
function checkLimit(context: PlanContext, departures: Departure[]): Refusal | undefined {
  const core = departures.filter(({ lostRoles }) => lostRoles.some((role) => role !== 'worker'));
  if (!context.limit || core.length === 0) return undefined;
  const whole = { ...context, limit: undefined, inScope: () => true };
  const trial = new RoundBuilder();
  planConvergence(whole, desiredStateOf(whole), trial, { joining: false, settled: false });
  const left = [...new Set(trial.steps.flatMap(({ host }) => host ?? []))];
  if (left.length === 0) return undefined;
  const message = `${namesOf(core.map(({ host }) => host))} cannot leave until ${left.join(', ')} have their changes`;
  return { code: 'limit-too-narrow', message, fix: 'Add those hosts to --limit, or leave it out.' };
}
