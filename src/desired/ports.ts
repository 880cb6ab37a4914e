import type { Settings } from '../cluster/settings.ts';
import type { UnitName } from '../cluster/units.ts';
import type { HostIdentity, Port } from '../render/component.ts';
import { componentsOn } from './units.ts';

export interface Listener extends Port {
  /** While this is installed, the port is taken by right. */
  unit: UnitName;
}

/** Every port that garboard's components need on a host. */
export const listenersOf = (site: Settings, host: HostIdentity): Listener[] =>
  componentsOn(site, host).flatMap(
    // A component with no unit is pods, and they come with the kubelet.
    ({ ports, unit }) =>
      ports?.(site, host).flatMap((port) => (port.isOptional ? [] : { ...port, unit: unit?.name ?? 'kubelet' })) ?? [],
  );
