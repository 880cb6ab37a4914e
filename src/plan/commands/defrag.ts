import type { Observed } from '../../cluster/observed.ts';
import type { PlanContext, Request } from '../core/context.ts';
import { type Member, votersOf } from '../core/members.ts';
import { whyNotStop } from '../core/quorum.ts';
import type { RoundBuilder, StepSpec } from '../core/round-builder.ts';
import type { EtcdChore, Round } from '../core/step.ts';
import { clearAlarmStep } from '../etcd/alarms.ts';
import type { DesiredState } from '../hosts/desired-state.ts';
import { handOverStep } from '../hosts/units.ts';
import { planRound } from '../phases.ts';
import { planRecords } from '../record/records.ts';

/** It changes nothing that the site file describes, so it works on a cluster that can take no write. */
export function planDefragRound(request: Request, observed: Observed): Round {
  return planRound({ ...request, limit: [] }, observed, { first: planChores, only: true });
}

function planChores(context: PlanContext, desiredState: DesiredState, round: RoundBuilder): void {
  const { observed, record, runId } = context;
  const { etcd } = observed;
  if (record?.lastRun === runId) return;
  const voters = votersOf(context.members);
  const leads = ({ id }: Member): number => Number(id === etcd?.leaderId);
  const members = voters.filter(({ healthy }) => healthy).sort((a, b) => leads(a) - leads(b));
  const [first] = members;
  const fix = 'Bring back the members that are down, with garboard apply.';
  if (!etcd || !first)
    return void round.refuse({ code: 'quorum', message: `etcd does not answer: ${observed.errors.etcd}`, fix });

  // A full etcd takes no writes anyway, so nothing is lost by pausing it.
  const isFull = etcd.alarms.includes('NOSPACE');
  const objection = !isFull && whyNotStop(voters, first);
  if (objection) {
    const message = `a member answers nothing while it is defragmented, and ${objection}`;
    return void round.refuse({ code: 'quorum', message, fix });
  }
  if (voters.length === 1) round.warnings.push(`The API will pause while ${first.name} is defragmented.`);
  const chore = (name: EtcdChore, host: string, summary: string): StepSpec => ({
    verb: name,
    host,
    summary,
    action: { kind: 'tend-etcd', chore: name },
  });
  const last = round.addInOrder([
    isFull && chore('compact', first.name, "drop etcd's former revisions"),
    ...members.flatMap((member) => [
      handOverStep(context, voters, member),
      {
        ...chore('defragment', member.name, "give the member's free space back"),
        check: isFull ? undefined : ({ kind: 'can-stop-member', host: member.name } as const),
      },
    ]),
    isFull && clearAlarmStep('NOSPACE'),
  ]);
  planRecords(context, desiredState, round, { change: { lastRun: runId }, summary: 'record the run', after: [last] });
}
