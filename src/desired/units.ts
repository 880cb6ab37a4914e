import type { Settings } from '../cluster/settings.ts';
import type { UnitName } from '../cluster/units.ts';
import { COMPONENTS } from '../components/index.ts';
import type { Component, HostIdentity, Rollout, Unit } from '../render/component.ts';

export const DECLARED_UNITS: readonly Unit[] = COMPONENTS.flatMap(({ unit }) => unit ?? []);
export const UNIT_NAMES: readonly UnitName[] = DECLARED_UNITS.map(({ name }) => name);

const BY_NAME = new Map(DECLARED_UNITS.map((unit) => [unit.name, unit]));

export function unitNamed(name: UnitName): Unit {
  const unit = BY_NAME.get(name);
  if (!unit) throw new Error(`no component declares the unit ${name}`);
  return unit;
}

export const componentsWith = (...rollouts: Rollout[]): (Component & { unit: Unit })[] =>
  COMPONENTS.filter((each): each is Component & { unit: Unit } =>
    rollouts.some((rollout) => rollout === each.unit?.rollout),
  );

export const componentsOn = (site: Settings, host: HostIdentity): Component[] =>
  COMPONENTS.filter(({ runsOn }) => runsOn(host, site));

/** In the order in which they stop. */
export const CONTROL_PLANE_UNITS: UnitName[] = [...componentsWith('controller'), ...componentsWith('api-server')].map(
  ({ unit }) => unit.name,
);
