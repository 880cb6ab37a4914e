import { VIRTUAL_ADDRESS_UNIT } from '../../components/index.ts';
import { componentsWith } from '../../desired/units.ts';
import type { Unit } from '../../render/component.ts';
import { joinsByScript } from '../../schema/roles.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepId } from '../core/round-builder.ts';
import type { PreparedHost } from './prepare-host.ts';
import { type ApiSteps, prerequisitesOf } from './prerequisites.ts';
import type { UnitPlanner } from './units.ts';
import { planVirtualAddress } from './virtual-address.ts';

const SERVICES = componentsWith('serial', 'relay');

const isRunning = ({ host }: PreparedHost, { name }: Unit): boolean => host.state.units[name]?.active === true;

/** The units that are neither of the control plane nor of a Node's batch. A relay that runs is left for later. */
export function planServices(context: PlanContext, round: RoundBuilder, units: UnitPlanner, steps: ApiSteps): void {
  for (const component of SERVICES) {
    const { unit } = component;
    const needs = (host: PreparedHost): StepId[] => prerequisitesOf(component, host, steps, units);
    if (unit.name === VIRTUAL_ADDRESS_UNIT) planVirtualAddress(context, round, units, needs);
    else units.plan(unit.name, (host) => (unit.rollout === 'relay' && isRunning(host, unit) ? undefined : needs(host)));
  }
}

/** A relay's restart would cut the commands that pass through it, so it comes after them all. */
export function planRelayRestarts({ live }: PlanContext, round: RoundBuilder, units: UnitPlanner): void {
  const relayed = new Set(live.filter(joinsByScript).map(({ name }) => name));
  const before = round.steps.filter(({ host }) => relayed.has(host ?? '')).map(({ id }) => id);
  for (const { unit } of SERVICES.filter((each) => each.unit.rollout === 'relay'))
    units.plan(unit.name, (host) => (isRunning(host, unit) ? before : undefined));
}
