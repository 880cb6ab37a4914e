import { etcdClientFiles, FIREWALL_UNIT } from '../../components/index.ts';
import { componentsWith } from '../../desired/units.ts';
import { unitPath } from '../../render/unit-file.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepId } from '../core/round-builder.ts';
import { onDepartingHost } from '../core/step.ts';
import { etcdClientsOf } from './desired-state.ts';
import type { PreparedHost } from './prepare-host.ts';
import { isAtRest, unitWork } from './unit-work.ts';

const SETUP = componentsWith('setup');

/** These interrupt nothing and the other units may need them, so they are set, and undone, on all hosts at once. */
export function planSetup(prepared: PreparedHost, round: RoundBuilder): StepId[] {
  const { host, desired } = prepared;
  const steps: StepId[] = [];
  const isIdle = isAtRest(prepared);
  for (const {
    docs,
    unit: { name: unit },
  } of SETUP) {
    const state = host.state.units[unit];
    const work = isIdle ? undefined : unitWork(prepared, unit);
    if (work) {
      const isDrift = state?.healthyWith === work.action.digest && !state.healthy;
      const summary = `set ${docs.job}${isDrift ? ' (drift: something else changed them)' : ''}`;
      const action = { ...work.action, how: 'restart', interrupts: false } as const;
      steps.push(round.add({ ...work, verb: `set:${unit}`, summary, action }));
    } else if (state && !desired.units.some(({ name }) => name === unit)) {
      const action = { kind: 'prune' as const, units: [unit], paths: [unitPath(unit)] };
      steps.push(round.add({ verb: `undo:${unit}`, host: host.name, summary: `remove ${docs.job}`, action }));
    }
  }
  return steps;
}

/** A member that is to leave still has to hear from those that join first. */
export function planDepartingFirewalls(context: PlanContext, round: RoundBuilder): void {
  for (const { host, state, remains } of context.departures) {
    const unit = state?.units[FIREWALL_UNIT];
    if (!state || !unit?.active || remains || !context.inScope(host)) continue;
    const changes = Object.values(etcdClientFiles(etcdClientsOf(context))).flatMap((file) => {
      const { recipe = file.recipe, text } = state.files[file.path] ?? {};
      return recipe === file.recipe ? [] : { file, reason: 'changed' as const, before: text };
    });
    if (changes.length === 0 && unit.startedWith) continue;
    round.add({
      verb: `set:${FIREWALL_UNIT}`,
      host: host.name,
      summary: "allow the remaining hosts to reach etcd through this host's firewall",
      action: onDepartingHost(FIREWALL_UNIT, 'reload', changes),
    });
  }
}
