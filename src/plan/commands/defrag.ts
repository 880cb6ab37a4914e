import type { Observed } from '../../cluster/observed.ts';
import { whyNotStop } from '../../cluster/upkeep/quorum.ts';
import { type PlanContext, type Request, withNoHostInScope } from '../core/context.ts';
import { type Member, votersOf } from '../core/members.ts';
import type { RoundBuilder, StepSpec } from '../core/round-builder.ts';
import { API_PAUSE, type Round } from '../core/step.ts';
import { clearAlarmStep } from '../etcd/alarms.ts';
import { handOverStep } from '../hosts/units.ts';
import { CHECK, PREPARE, planRound, REQUIRE_CLUSTER } from '../phases.ts';
import { planRecords } from '../record/records.ts';

/** It changes nothing that the site file describes, so it works on a cluster that can take no write. */
export function planDefragRound(request: Request, observed: Observed): Round {
  return planRound(withNoHostInScope(request), observed, [
    REQUIRE_CLUSTER,
    ...CHECK,
    ...PREPARE,
    { plan: planDefragmentation },
  ]);
}

function planDefragmentation(context: PlanContext, round: RoundBuilder): void {
  const { observed, record, runId } = context;
  const { etcd } = observed;
  if (record?.lastRun === runId) return;
  const voters = votersOf(context.members);
  const leads = ({ id }: Member): number => Number(id === etcd?.leaderId);
  const members = voters.filter(({ healthy }) => healthy).sort((a, b) => leads(a) - leads(b));
  const [first] = members;
  const fix = 'Bring back the members that are down, with garboard apply.';
  if (!etcd || !first)
    return void round.refuse({ code: 'quorum', message: `etcd is unreachable: ${observed.errors.etcd}`, fix });

  // A full etcd takes no writes anyway, so nothing is lost by pausing it.
  const isFull = etcd.alarms.includes('NOSPACE');
  const objection = !isFull && whyNotStop(voters, first);
  if (objection) {
    const message = `an etcd member cannot serve requests while it is defragmented, and ${objection}`;
    return void round.refuse({ code: 'quorum', message, fix });
  }
  if (voters.length === 1) round.warnings.push(`${API_PAUSE} while ${first.name} is defragmented.`);
  const step = (verb: 'compact' | 'defragment', host: string, summary: string): StepSpec => ({
    verb,
    host,
    summary,
    action: { kind: `${verb}-etcd` },
  });
  const last = round.addInOrder([
    isFull && step('compact', first.name, "compact etcd's history"),
    ...members.flatMap((member) => [
      handOverStep(context, voters, member),
      {
        ...step('defragment', member.name, 'defragment etcd'),
        check: isFull ? undefined : ({ kind: 'can-stop-member', host: member.name } as const),
      },
    ]),
    isFull && clearAlarmStep('NOSPACE'),
  ]);
  planRecords(context, round, {
    change: { lastRun: runId },
    summary: 'record that the defragmentation is finished',
    after: [last],
  });
}
