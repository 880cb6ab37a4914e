import { componentsWith } from '../../desired/units.ts';
import type { Unit } from '../../render/component.ts';
import { joinsByScript } from '../../schema/roles.ts';
import type { PlanContext } from '../core/context.ts';
import { RoundBuilder } from '../core/round-builder.ts';
import type { PreparedHost } from './prepare-host.ts';
import { type ApiSteps, prerequisitesOf } from './prerequisites.ts';
import { UnitPlanner } from './units.ts';

const SERVICES = componentsWith('serial', 'relay');

const isRunning = ({ host }: PreparedHost, { name }: Unit): boolean => host.state.units[name]?.active === true;

/** The units that are neither of the control plane nor of a Node's batch. A relay that runs is left for later. */
export function planServices(units: UnitPlanner, steps: ApiSteps): void {
  for (const component of SERVICES) {
    const { unit } = component;
    units.plan(unit.name, (host) =>
      unit.rollout === 'relay' && isRunning(host, unit) ? undefined : prerequisitesOf(component, host, steps, units),
    );
  }
}

/** A relay's restart would cut the commands that pass through it, so it comes after them all. */
export function planRelayRestarts({ live }: PlanContext, round: RoundBuilder, units: UnitPlanner): void {
  const relayed = new Set(live.filter(joinsByScript).map(({ name }) => name));
  const before = round.steps.filter(({ host }) => relayed.has(host ?? '')).map(({ id }) => id);
  for (const { unit } of SERVICES.filter((each) => each.unit.rollout === 'relay'))
    units.plan(unit.name, (host) => (isRunning(host, unit) ? before : undefined));
}
