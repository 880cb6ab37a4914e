import { namesOf } from '../cluster/compare.ts';
import type { Observed } from '../cluster/observed.ts';
import { checkAgreement } from './agreement.ts';
import { planAlarms } from './alarms.ts';
import { checkCluster, checkReadable } from './cluster-checks.ts';
import { planConvergence } from './converge.ts';
import { planDisks } from './disks.ts';
import { checkHeldQuorum, checkMajority, planFoundingStart, planQuorumReturn } from './etcd-start.ts';
import { planFencing } from './fence.ts';
import { checkHosts } from './host-checks.ts';
import { joinersOf, planJoin } from './join.ts';
import { checkRemoval, isDeadWeight, leaversOf, planRemoval } from './leave.ts';
import { checkRebuiltRecord } from './rebuilt-record-checks.ts';
import { isFoundingDone, planRecords } from './records.ts';
import { planRestoreEnd } from './restore-end.ts';
import { checkApiSuccessor, checkJoinAddresses, drainDrafts, isRetired, planRetirement } from './retire.ts';
import { RoundBuilder } from './round-builder.ts';
import { backupHandOverDrafts } from './safety-backup.ts';
import { checkSettingChanges } from './setting-changes.ts';
import { type Departure, isFounding, isRestoring, type Request, type Situation, situationOf } from './situation.ts';
import { type Stage, stageOf } from './stage.ts';
import type { Refusal } from './step.ts';
import { checkOnlyCopies } from './storage/checks.ts';
import { poolAwaiting } from './storage/pool.ts';
import { addressMoveDrafts, checkAddressHeir } from './virtual-address.ts';
import { standingWarnings } from './warnings.ts';

export type Rung = (situation: Situation, stage: Stage, round: RoundBuilder) => void;

/** What a command adds to the ladder that all of them climb. */
export interface Purpose {
  /** Whether it may found the cluster. */
  founds?: boolean;
  check?: (situation: Situation) => Refusal[];
  /** Comes before all else, and takes the round if it adds a step or refuses. */
  first?: Rung;
  /** Whether `first` is all that the command does. */
  only?: boolean;
  /** Whether it is meant to leave hosts out, even the only member. */
  holds?: boolean;
  /** Comes once the hosts are all that the record and the site file say. */
  last?: Rung;
}

/** The next round: the first rung that has work. It holds one membership change at most. */
export function planRound(request: Request, observed: Observed, purpose: Purpose): RoundBuilder {
  const round = new RoundBuilder();
  round.refusals.push(...checkReadable(observed, request.release));
  if (round.refusals.length > 0 || Object.keys(observed.hosts).length === 0) return round;

  const situation = situationOf(request, observed);
  if (!purpose.founds && isFounding(situation)) {
    const message = `no host that answered has a founded cluster ${request.site.name}`;
    return round.refuse({
      code: 'no-cluster',
      message,
      fix: 'Check the site file, or install it with garboard apply.',
    });
  }
  const stage = stageOf(situation);
  round.warnings.push(...standingWarnings(situation));
  checkHosts(situation, stage, round);
  round.refusals.push(...checkCluster(situation), ...checkRebuiltRecord(situation, stage));
  if (!round.isBlocked) checkSettingChanges(situation, stage, round);
  // Where only waivers are missing, the plan still shows what they would let happen.
  if (!round.isBlocked) round.refusals.push(...(purpose.check?.(situation) ?? []));
  if (!round.isBlocked) planFencing(situation, round);
  if (round.isOpen) planDisks(situation, round);
  if (round.isOpen) purpose.first?.(situation, stage, round);
  if (purpose.only) return round;
  const noMajority =
    round.isOpen && !isFounding(situation) && (checkAgreement(observed, situation.members) ?? checkMajority(situation));
  if (noMajority) round.refusals.unshift(noMajority);
  const heldQuorum = round.isOpen && checkHeldQuorum(situation);
  if (heldQuorum && !purpose.holds) round.refuse(heldQuorum);
  if (round.isOpen && !heldQuorum) planOrdinaryWork(situation, stage, round);
  if (round.isOpen) (isRestoring(situation) ? planRestoreEnd : purpose.last)?.(situation, stage, round);
  return round;
}

function planOrdinaryWork(situation: Situation, stage: Stage, round: RoundBuilder): void {
  const { record, observed } = situation;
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
  planRecords(situation, stage, round, { after: [forget] });
  if (!record) return;
  if (isFounding(situation) && !isFoundingDone(situation)) planFoundingStart(situation, stage, round, record);
  else if (!observed.etcd) planQuorumReturn(situation, stage, round);
  else planWithQuorum(situation, stage, round);
}

function planWithQuorum(situation: Situation, stage: Stage, round: RoundBuilder): void {
  const [leaver] = leaversOf(situation);
  const objection = leaver && checkRemoval(situation, leaver);
  const [joiner] = joinersOf(situation);
  const departures = situation.departures.filter(
    (departure) => situation.inScope(departure.host) && !isRetired(situation, stage, departure),
  );

  if (leaver && isDeadWeight(leaver) && !objection) return planRemoval(situation, round, leaver);
  if (planAlarms(situation, stage, round)) return;

  const before = round.steps.length;
  const canRetire = departures.some(({ remains, state }) => !remains || state);
  planConvergence(situation, stage, round, {
    joining: joiner !== undefined,
    settled: !leaver && !canRetire && !isRestoring(situation),
  });
  if (round.steps.length > before) return;

  const obstacle =
    leaver && isDeadWeight(leaver) ? objection : joiner ? undefined : (objection ?? checkLimit(situation, departures));
  if (obstacle) return void round.refuse(obstacle);
  if (joiner) return planJoin(situation, stage, round, joiner);
  if (!situation.observed.api) return;

  const leaving = leaver ? departures.filter(({ host }) => host.name === leaver.name) : departures;
  const stillNeeded = checkApiSuccessor(situation, leaving) ?? checkJoinAddresses(situation, leaving);
  if (stillNeeded) return void round.refuse(stillNeeded);
  round.refusals.push(...checkOnlyCopies(situation, departures));
  if (round.isBlocked) return;
  const balancers = leaving.filter(({ lostRoles, state }) => state && lostRoles.includes('lb'));
  const [lastBalancer] = balancers.flatMap(({ host }) => checkAddressHeir(situation, host.name));
  if (lastBalancer) return void round.refuse(lastBalancer);
  const gate = round.gate;
  const moves = balancers.flatMap(({ host, waiver }) => addressMoveDrafts(situation, host.name, [waiver]));
  round.addInOrder([...backupHandOverDrafts(situation, leaving), ...moves, ...drainDrafts(situation, round, leaving)]);
  const drained = round.steps.length > before ? [round.steps.at(-1)?.id] : [];
  round.gate = (host) => [...gate(host), ...drained];
  if (leaver) return planRemoval(situation, round, leaver);
  for (const departure of departures)
    if (!poolAwaiting(situation, departure.host.name)) planRetirement(situation, stage, round, departure);
}

/** A core host may go only when no other host still depends on it, and `--limit` could hide some that do. */
function checkLimit(situation: Situation, departures: Departure[]): Refusal | undefined {
  const core = departures.filter(({ lostRoles }) => lostRoles.some((role) => role !== 'worker'));
  if (!situation.limit || core.length === 0) return undefined;
  const whole = { ...situation, limit: undefined, inScope: () => true };
  const trial = new RoundBuilder();
  planConvergence(whole, stageOf(whole), trial, { joining: false, settled: false });
  const left = [...new Set(trial.steps.flatMap(({ host }) => host ?? []))];
  if (left.length === 0) return undefined;
  const message = `${namesOf(core.map(({ host }) => host))} cannot leave until ${left.join(', ')} have their changes`;
  return { code: 'limit-too-narrow', message, fix: 'Add those hosts to --limit, or leave it out.' };
}
