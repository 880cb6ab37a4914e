import { NETWORK_SETTINGS, NETWORK_UNITS, settingsAdmitting } from '../../components/index.ts';
import type { StepSpec } from '../core/round-builder.ts';
import { onDepartingHost } from '../core/step.ts';
import type { Pool } from './pool.ts';

/** A host that has left the site file gets no new files, and its guard would shut out the host that takes its bricks. */
export function departingGuardSteps({ leaving, staying, role }: Pool): StepSpec[] {
  const ips = staying.map(({ ip }) => ip);
  return leaving.flatMap(({ host, state, remains }): StepSpec[] => {
    const unit = NETWORK_UNITS.find((name) => state?.units[name]?.active);
    const { text, condition } = state?.files[NETWORK_SETTINGS] ?? {};
    if (remains || !unit || !text || condition !== 'intact') return [];
    const file = settingsAdmitting(text, ips);
    if (!file && state?.units[unit]?.startedWith) return [];
    return [
      {
        verb: `restart:${unit}`,
        host: host.name,
        summary: `let the hosts of the ${role} pool reach this host's bricks`,
        action: onDepartingHost(unit, 'restart', file ? [{ file, reason: 'changed', before: text }] : []),
      },
    ];
  });
}
