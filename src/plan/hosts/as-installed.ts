import type { HostState } from '../../cluster/observed.ts';
import { UNIT_NAMES } from '../../desired/units.ts';
import type { DesiredHost } from '../../render/desired.ts';

/** For a run with no site file, which lacks the secrets and binaries to write a file, and only starts what is there. */
export function asInstalled(desired: DesiredHost, { units, files, settings }: HostState): DesiredHost {
  return {
    files: desired.files,
    images: [],
    settings,
    units: UNIT_NAMES.flatMap((name) => {
      const digest = units[name]?.startedWith ?? units[name]?.healthyWith;
      const ownInputs = desired.units.find((unit) => unit.name === name)?.ownInputs.filter((path) => files[path]) ?? [];
      return digest === undefined ? [] : { name, inputs: [], ownInputs, reloads: [], digest };
    }),
  };
}
