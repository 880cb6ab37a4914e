import { fits, quotaOf } from '../../cluster/upkeep/quota.ts';
import { runningQuotaOf } from '../checks/quota.ts';
import { trustedOf } from '../core/agreement.ts';
import { isRestoring, type PlanContext } from '../core/context.ts';
import { votersOf } from '../core/members.ts';
import type { RoundBuilder, StepSpec } from '../core/round-builder.ts';
import { prepareHost } from '../hosts/prepare-host.ts';
import { UnitPlanner } from '../hosts/units.ts';

export const NO_SPACE_ADVICE =
  'Run garboard etcd defrag. If the live data needs the space, raise etcd.quota and apply.';

export const clearAlarmStep = (alarm: string): StepSpec => ({
  verb: `disarm:${alarm}`,
  host: null,
  summary: `clear the ${alarm} alarm`,
  action: { kind: 'clear-alarm', alarm },
});

/** Until an alarm is cleared the API takes no write, so this comes before the other work. */
export function planAlarms(context: PlanContext, round: RoundBuilder): void {
  const { alarms = [] } = context.observed.etcd ?? {};
  if (alarms.includes('CORRUPT') && hasOutlivedCorruption(context)) round.add(clearAlarmStep('CORRUPT'));
  if (alarms.includes('NOSPACE')) planRoom(context, round);
}

/** Every voter agrees. A lone one agrees with nobody, but for a restore, whose alarm is about the former members. */
function hasOutlivedCorruption(context: PlanContext): boolean {
  const voters = votersOf(context.members).length;
  return trustedOf(context.observed.etcd)?.length === voters && (voters > 1 || isRestoring(context));
}

function planRoom(context: PlanContext, round: RoundBuilder): void {
  const { site, observed, live, members, inScope } = context;
  const size = observed.etcd?.dbBytes ?? 0;
  if (!fits(size, quotaOf(site))) return;
  const hosts = live.filter((host) =>
    votersOf(members).some(({ name, fate }) => name === host.name && fate === 'stays'),
  );
  if (hosts.every(({ state }) => fits(size, runningQuotaOf(state)) && state.units.etcd?.startedWith))
    return void round.add(clearAlarmStep('NOSPACE'));
  const prepared = hosts.filter(inScope).map((host) => prepareHost(host, context, round));
  new UnitPlanner(context, round, prepared, false).plan('etcd', () => []);
}
