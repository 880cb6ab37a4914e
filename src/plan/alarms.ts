import { trustedOf } from './agreement.ts';
import { votersOf } from './members.ts';
import { prepareHost } from './prepare-host.ts';
import { fits, quotaOf, runningQuotaOf } from './quota.ts';
import type { RoundBuilder, StepDraft } from './round-builder.ts';
import { isRestoring, type Situation } from './situation.ts';
import type { Stage } from './stage.ts';
import { UnitPlanner } from './units.ts';

export const NO_SPACE_ADVICE = 'Run garboard etcd defrag. If the live data needs the room, raise etcd.quota and apply.';

export const clearAlarmDraft = (alarm: string): StepDraft => ({
  verb: `disarm:${alarm}`,
  host: null,
  summary: `clear the ${alarm} alarm`,
  action: { kind: 'clear-alarm', alarm },
});

/** Until an alarm is cleared the API takes no write, so this comes before the other work. Returns whether it added a step. */
export function planAlarms(situation: Situation, stage: Stage, round: RoundBuilder): boolean {
  const { alarms = [] } = situation.observed.etcd ?? {};
  const before = round.steps.length;
  if (alarms.includes('CORRUPT') && hasOutlivedCorruption(situation)) round.add(clearAlarmDraft('CORRUPT'));
  if (alarms.includes('NOSPACE')) planRoom(situation, stage, round);
  return round.steps.length > before;
}

/** Every voter agrees. A lone one agrees with nobody, but for a restore, whose alarm is about the former members. */
function hasOutlivedCorruption(situation: Situation): boolean {
  const voters = votersOf(situation.members).length;
  return trustedOf(situation.observed.etcd)?.length === voters && (voters > 1 || isRestoring(situation));
}

function planRoom(situation: Situation, stage: Stage, round: RoundBuilder): void {
  const { site, observed, live, members, inScope } = situation;
  const size = observed.etcd?.dbBytes ?? 0;
  if (!fits(size, quotaOf(site))) return;
  const hosts = live.filter((host) =>
    votersOf(members).some(({ name, fate }) => name === host.name && fate === 'stays'),
  );
  if (hosts.every(({ state }) => fits(size, runningQuotaOf(state)) && state.units.etcd?.startedWith))
    return void round.add(clearAlarmDraft('NOSPACE'));
  const prepared = hosts.filter(inScope).map((host) => prepareHost(host, stage(host), situation, round));
  new UnitPlanner(situation, round, prepared, false).plan('etcd', () => []);
}
