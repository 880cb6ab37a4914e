import type { Component, Prerequisite, Unit } from '../../render/component.ts';
import type { StepId } from '../core/round-builder.ts';
import type { PreparedHost } from './prepare-host.ts';
import { UnitPlanner } from './units.ts';

/** The steps of this round that a unit may have to wait for, beside those of other units. */
export interface ApiSteps {
  /** Until these are done, no API server is reachable. */
  api: StepId[];
  apiServers: StepId[];
  /** Applies the components' objects. */
  access: StepId;
}

/** What a component's declaration makes its unit wait for on one host. */
export function prerequisitesOf(
  { unit, objects }: Component & { unit: Unit },
  { host }: PreparedHost,
  steps: ApiSteps,
  ...planners: UnitPlanner[]
): StepId[] {
  const stepsFor = (prerequisite: Prerequisite): StepId[] => {
    if (prerequisite === 'api') return steps.api;
    if (prerequisite === 'api-servers') return host.state.units[unit.name]?.active ? steps.apiServers : steps.api;
    return planners.flatMap((units) =>
      typeof prerequisite === 'string'
        ? units.stepOf(prerequisite, host.name)
        : units.stepsOf(prerequisite.onEveryHost),
    );
  };
  return [...(unit.after ?? []).flatMap(stepsFor), objects && steps.access];
}
