import type { Observed } from '../cluster/observed.ts';
import { planFence } from './adoption/daemon-set.ts';
import { checkCluster, checkNoAdoption, checkReadable } from './checks/cluster-checks.ts';
import { checkHosts } from './checks/host-checks.ts';
import { checkRebuiltRecord } from './checks/rebuilt-record-checks.ts';
import { checkSettingChanges } from './checks/setting-changes.ts';
import { checkAgreement } from './core/agreement.ts';
import { isBootstrapping, isRestoring, type PlanContext, planContextOf, type Request } from './core/context.ts';
import { RoundBuilder } from './core/round-builder.ts';
import type { Refusal } from './core/step.ts';
import { planAlarms } from './etcd/alarms.ts';
import { checkHeldQuorum, checkMajority, planEtcdBootstrap, planQuorumReturn } from './etcd/etcd-start.ts';
import { addMember, convergeHosts, removeFailedMember, removeHosts } from './etcd/membership.ts';
import type { Planner } from './forecast.ts';
import { standingWarnings } from './health/warnings.ts';
import { planDisks } from './hosts/disks.ts';
import { planFencing } from './hosts/fence.ts';
import { isBootstrapDone, planRecords } from './record/records.ts';
import { planRestoreEnd } from './record/restore-end.ts';

type Planning = (context: PlanContext, round: RoundBuilder) => void;

/** `held`: it has no quorum without hosts that are out for maintenance. `absent`: there is not even a record. */
type EtcdCondition = 'absent' | 'bootstrapping' | 'held' | 'no-quorum' | 'quorum';

export interface Phase {
  plan: Planning;
  /** By default, in every condition. */
  when?: EtcdCondition[];
  /** Its steps leave the round open to the next phase, whose steps wait for them. */
  sharesRound?: true;
  /** It is passed over in a round that has any step. */
  onceSettled?: true;
}

// Every command's planner is a list of phases: these, with its own among them.

export const REQUIRE_CLUSTER: Phase = { plan: refuseWithoutCluster };

export const CHECK: Phase[] = [
  { plan: checkHostsAndCluster },
  { plan: (context, round) => (context.keepsInstalled ? undefined : checkSettingChanges(context, round)) },
];

export const PREPARE: Phase[] = [{ plan: planFencing }, { plan: planDisks }];

export const REFUSE_HELD_QUORUM: Phase = { ...refusing((context) => checkHeldQuorum(context) ?? []), when: ['held'] };

export const RECONCILE: Phase[] = [
  { plan: requireMajority },
  REFUSE_HELD_QUORUM,
  { plan: updateRecords, when: ['absent', 'bootstrapping', 'no-quorum', 'quorum'], sharesRound: true },
  { plan: needingFile(planEtcdBootstrap), when: ['bootstrapping'] },
  { plan: planQuorumReturn, when: ['no-quorum'] },
  { plan: needingFile(removeFailedMember), when: ['quorum'] },
  { plan: planAlarms, when: ['quorum'] },
  { plan: needingFile(planFence), when: ['quorum'] },
  { plan: convergeHosts, when: ['quorum'] },
  { plan: needingFile(addMember), when: ['quorum'] },
  { plan: needingFile(removeHosts), when: ['quorum'] },
  { plan: (context, round) => (isRestoring(context) ? planRestoreEnd(context, round) : undefined), onceSettled: true },
];

/** The next round is the first phase that has work, or that refuses. */
export function planRound(request: Request, observed: Observed, phases: Phase[]): RoundBuilder {
  const round = new RoundBuilder();
  round.refusals.push(
    ...checkReadable(observed, request.release),
    ...(request.adopts ? [] : checkNoAdoption(observed)),
  );
  if (round.isBlocked || Object.keys(observed.hosts).length === 0) return round;
  const context = planContextOf(request, observed);
  const condition = etcdConditionOf(context);
  for (const { plan, when, sharesRound, onceSettled } of phases) {
    const before = round.steps.length;
    if (when?.includes(condition) === false || (onceSettled && before > 0)) continue;
    plan(context, round);
    // Where only waivers are missing, the plan still shows what they would let happen.
    if (round.isBlocked || (round.steps.length > before && !sharesRound)) break;
  }
  return round;
}

export const keepingInstalled =
  (planner: Planner): Planner =>
  (request, observed) =>
    planner({ ...request, keepsInstalled: true }, observed);

/** With no site file, a phase that has work refuses instead. */
function needingFile(plan: Planning): Planning {
  return (context, round) => {
    if (!context.keepsInstalled) return plan(context, round);
    const trial = new RoundBuilder();
    plan(context, trial);
    const [step] = trial.steps;
    if (step) round.refuse(fileNeeded(`to ${step.summary}${step.host ? ` on ${step.host}` : ''}`));
  };
}

export const fileNeeded = (why: string): Refusal => ({
  code: 'site-file-needed',
  message: `the site file is needed ${why}`,
  fix: 'Run the command with -f in place of --from. If the file is lost, garboard site --from HOST prints it.',
});

export function refusing(check: (context: PlanContext) => Refusal | Refusal[]): Phase {
  return { plan: (context, round) => void round.refusals.push(...[check(context)].flat()) };
}

/** For once the hosts are all that the record and the site file say, and no restore is left to finish. */
export const onceSettled = (...plans: Planning[]): Phase[] =>
  plans.map((plan) => ({
    plan: (context, round) => (isRestoring(context) ? undefined : plan(context, round)),
    onceSettled: true,
  }));

function etcdConditionOf(context: PlanContext): EtcdCondition {
  if (!context.record) return 'absent';
  if (checkHeldQuorum(context)) return 'held';
  if (isBootstrapping(context) && !isBootstrapDone(context)) return 'bootstrapping';
  return context.observed.etcd ? 'quorum' : 'no-quorum';
}

function refuseWithoutCluster(context: PlanContext, round: RoundBuilder): void {
  if (!isBootstrapping(context)) return;
  const message = `cluster ${context.site.name} was not found on any reachable host`;
  round.refuse({ code: 'no-cluster', message, fix: 'Check the site file, or install it with garboard apply.' });
}

function checkHostsAndCluster(context: PlanContext, round: RoundBuilder): void {
  round.warnings.push(...standingWarnings(context));
  checkHosts(context, round);
  round.refusals.push(...checkCluster(context), ...checkRebuiltRecord(context));
}

function requireMajority(context: PlanContext, round: RoundBuilder): void {
  if (isBootstrapping(context)) return;
  const refusal = checkAgreement(context.observed, context.members) ?? checkMajority(context);
  // It matters more than any missing waiver.
  if (refusal) round.refusals.unshift(refusal);
}

function updateRecords(context: PlanContext, round: RoundBuilder): void {
  const uid = context.record ? undefined : context.observed.rememberedUid;
  const archived = round.addInOrder([
    uid !== undefined && {
      verb: 'archive-state',
      host: null,
      summary: "archive the previous cluster's local state",
      action: { kind: 'archive-local-state', uid },
      allow: ['new-cluster'],
    },
  ]);
  planRecords(context, round, { after: [archived] });
}
