import { majorityOf, tally } from '../../cluster/upkeep/quorum.ts';
import { namesOf } from '../../util/compare.ts';
import { checkAgreement, DAMAGE, MEMBER_CHOICE } from '../core/agreement.ts';
import type { PlanContext } from '../core/context.ts';
import { votersOf } from '../core/members.ts';
import { NO_SPACE_ADVICE } from '../etcd/alarms.ts';
import { type HealthProblem, passing, problemsAmong } from './problem.ts';

/** A member passes its probe only with a quorum, so that is known even where garboard's own request fails. */
export function quorumOf({ observed, members }: PlanContext): 'yes' | 'no' | 'unknown' {
  const voters = votersOf(members);
  if (observed.etcd || voters.some(({ healthy }) => healthy)) return 'yes';
  const unseen = voters.filter(({ name }) => !observed.hosts[name]);
  return unseen.length >= majorityOf(voters.length) &&
    !voters.some(({ name }) => observed.hosts[name]?.units.etcd?.active)
    ? 'unknown'
    : 'no';
}

export function etcdProblems(context: PlanContext): HealthProblem[] {
  const { observed, members } = context;
  const { etcd } = observed;
  const split = checkAgreement(observed, members);
  const nameOf = (id: string): string => members.find((member) => member.id === id)?.name ?? id;
  return [
    ...problemsAmong([
      ...quorumProblems(context),
      split && `${split.message}. ${split.fix}`,
      ...(split ? [] : members).map(
        ({ name, damage, fate }) =>
          damage &&
          `etcd's data on ${name} ${DAMAGE[damage.kind]} (${damage.evidence})${fate === 'lost' ? ': apply moves it aside, and joins the member to etcd again' : ''}`,
      ),
      ...members.map(({ name, isLearner }) => isLearner && `${name} is still a learner`),
      ...(etcd?.alarms ?? []).map((alarm) => explainAlarm(context, alarm)),
    ]),
    ...passing(
      problemsAmong([
        etcd?.writeError && etcd.alarms.length === 0 && `a test write to etcd failed (${etcd.writeError})`,
        ...Object.entries(etcd?.comparison?.errors ?? {}).map(
          ([id, reason]) =>
            `it is unknown whether etcd's data on ${nameOf(id)} matches that of the other members (${reason})`,
        ),
      ]),
    ),
  ];
}

function quorumProblems(context: PlanContext): unknown[] {
  const { observed, members } = context;
  const voters = votersOf(members);
  const quorum = quorumOf(context);
  if (quorum === 'unknown')
    return ['it is unknown whether etcd has a quorum, since too few of its hosts are reachable'];
  if (quorum === 'no') return [`etcd has no quorum: ${tally(voters)}`];
  const [down = [], unseen = []] = [true, false].map((isSeen) =>
    voters.filter(({ name, healthy, damage }) => !healthy && !damage && name in observed.hosts === isSeen),
  );
  return [
    observed.errors.etcd && `etcd has a quorum, but garboard cannot reach it (${observed.errors.etcd})`,
    down.length > 0 && `etcd has a quorum, but these members are down: ${namesOf(down)}`,
    unseen.length > 0 && `the state of etcd on ${namesOf(unseen)} is unknown, since garboard cannot reach the host`,
  ];
}

export function explainAlarm(context: PlanContext, alarm: string): string {
  return `etcd has raised the alarm ${alarm}, and refuses all writes. ${alarm === 'NOSPACE' ? NO_SPACE_ADVICE : corruptionAdvice(context)}`;
}

export function corruptionAdvice({ observed, members }: Pick<PlanContext, 'observed' | 'members'>): string {
  const voters = votersOf(members);
  if (voters.length === 1 || checkAgreement(observed, members)) return MEMBER_CHOICE;
  const unseen = voters.filter(({ name }) => !observed.hosts[name]);
  const first = unseen.length > 0 ? `Bring back or replace ${namesOf(unseen)}, whose data cannot be compared. ` : '';
  return `${first}To replace any member that differs and clear the alarm, run: garboard apply`;
}
