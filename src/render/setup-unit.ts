import type { UnitName } from '../cluster/units.ts';
import type { Unit } from './component.ts';
import type { DesiredFile, Part } from './desired.ts';
import { NOTICE, textFile } from './files.ts';
import { scriptPath, unitPath } from './unit-file.ts';

/** Where garboard shares something with other people, the unit runs one script that can `apply`, `check` and `undo` its part. */
export const setupUnit = (name: UnitName): Unit => ({
  name,
  rollout: 'setup',
  probe: () => ({ kind: 'script', path: scriptPath(name) }),
  teardown: { afterStop: undoScript(name) },
});

export const undoScript = (name: UnitName): string => `[[ ! -e ${scriptPath(name)} ]] || bash ${scriptPath(name)} undo`;

/** Stopping it undoes nothing, so a restart only applies the script again. */
export function setupPart(unit: UnitName, script: string, order: string[], inputs: DesiredFile[]): Part {
  const lines = [
    '[Unit]',
    ...order,
    '',
    '[Service]',
    'Type=oneshot',
    'RemainAfterExit=yes',
    `ExecStart=/bin/bash ${scriptPath(unit)} apply`,
    `ExecReload=/bin/bash ${scriptPath(unit)} apply`,
    'Restart=on-failure',
    'RestartSec=2',
    '',
    '[Install]',
    'WantedBy=multi-user.target',
  ];
  const files = [
    textFile(unitPath(unit), `${NOTICE}${lines.join('\n')}\n`, 0o644),
    textFile(scriptPath(unit), script, 0o755),
  ];
  return { inputs: [...files, ...inputs] };
}
