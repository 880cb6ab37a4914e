import { namesOf } from '../../util/compare.ts';
import { unique } from '../../util/lists.ts';
import { type Departure, isRestoring, type PlanContext } from '../core/context.ts';
import { RoundBuilder } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';
import { planConvergence } from '../hosts/converge.ts';
import { checkApiSuccessor, checkJoinAddresses, drainSteps, isRetired, planRetirement } from '../hosts/retire.ts';
import { backupHandOverSteps } from '../hosts/safety-backup.ts';
import { addressMoveSteps, checkAddressSuccessor } from '../hosts/virtual-address.ts';
import { checkOnlyCopies } from '../storage/checks.ts';
import { poolAwaiting } from '../storage/pool.ts';
import { joinersOf, planJoin } from './join.ts';
import { checkRemoval, isFailedMember, leaversOf, planRemoval } from './leave.ts';

// A round holds one change of etcd's members at most.

/** The hosts and roles that this run is to take out. */
const departuresOf = (context: PlanContext): Departure[] =>
  context.departures.filter((departure) => context.inScope(departure.host) && !isRetired(context, departure));

/** A failed member, or a learner that a killed run left, only makes the quorum harder to keep. */
export function removeFailedMember(context: PlanContext, round: RoundBuilder): void {
  const [leaver] = leaversOf(context);
  if (leaver && isFailedMember(leaver) && !checkRemoval(context, leaver)) planRemoval(context, round, leaver);
}

export function convergeHosts(context: PlanContext, round: RoundBuilder): void {
  const canRetire = departuresOf(context).some(({ remains, state }) => !remains || state);
  planConvergence(context, round, {
    joining: joinersOf(context).length > 0,
    settled: leaversOf(context).length === 0 && !canRetire && !isRestoring(context),
  });
}

export function addMember(context: PlanContext, round: RoundBuilder): void {
  const [[leaver], [joiner]] = [leaversOf(context), joinersOf(context)];
  // A failed member that cannot be removed also stands in the way of a new one.
  const obstacle = leaver && isFailedMember(leaver) && checkRemoval(context, leaver);
  if (obstacle) round.refuse(obstacle);
  else if (joiner) planJoin(context, round, joiner);
}

/** One healthy member, or else all other hosts and roles that the site file has dropped. New members join first. */
export function removeHosts(context: PlanContext, round: RoundBuilder): void {
  if (joinersOf(context).length > 0) return;
  const [leaver] = leaversOf(context);
  const departures = departuresOf(context);
  // One that is still here has been refused.
  if (leaver && isFailedMember(leaver)) return;
  const obstacle = (leaver && checkRemoval(context, leaver)) ?? checkLimit(context, departures);
  if (obstacle) return void round.refuse(obstacle);
  if (!context.observed.api) return;

  const leaving = leaver ? departures.filter(({ host }) => host.name === leaver.name) : departures;
  const stillNeeded = checkApiSuccessor(context, leaving) ?? checkJoinAddresses(context, leaving);
  if (stillNeeded) return void round.refuse(stillNeeded);
  round.refusals.push(...checkOnlyCopies(context, departures));
  if (round.isBlocked) return;
  const loadBalancers = leaving.filter(({ lostRoles, state }) => state && lostRoles.includes('lb'));
  const [last] = loadBalancers.flatMap(({ host }) => checkAddressSuccessor(context, host.name));
  if (last) return void round.refuse(last);

  const moves = loadBalancers.flatMap(({ host, waiver }) => addressMoveSteps(context, host.name, [waiver]));
  round.barrier([
    round.addInOrder([...backupHandOverSteps(context, leaving), ...moves, ...drainSteps(context, round, leaving)]),
  ]);
  if (leaver) return planRemoval(context, round, leaver);
  for (const departure of departures)
    if (!poolAwaiting(context, departure.host.name)) planRetirement(context, round, departure);
}

/** A core host may go only when no other host still depends on it, and `--limit` could hide some that do. */
function checkLimit(context: PlanContext, departures: Departure[]): Refusal | undefined {
  const core = departures.filter(({ lostRoles }) => lostRoles.some((role) => role !== 'worker'));
  if (!context.limit || core.length === 0) return undefined;
  const whole = { ...context, limit: undefined, inScope: () => true };
  const trial = new RoundBuilder();
  planConvergence(whole, trial, { joining: false, settled: false });
  const left = unique(trial.steps.flatMap(({ host }) => host ?? []));
  if (left.length === 0) return undefined;
  const message = `${namesOf(core.map(({ host }) => host))} cannot be removed until the pending changes are applied to ${left.join(', ')}`;
  return { code: 'limit-too-narrow', message, fix: 'Add those hosts to --limit, or run without --limit.' };
}
