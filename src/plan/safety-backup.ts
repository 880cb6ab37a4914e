import { SAFETY_BACKUPS } from '../cluster/paths.ts';
import { isControlPlane } from '../cluster/roles.ts';
import type { RoundBuilder, StepId } from './round-builder.ts';
import type { Situation } from './situation.ts';

/** A whole backup, not a bare snapshot, so that `restore` can take it. */
export function planSafetyBackup({ live }: Situation, round: RoundBuilder, label: string, needs: StepId[]): string {
  return round.add({
    verb: 'backup',
    host: live.find(isControlPlane)?.name ?? null,
    summary: `save a backup in ${SAFETY_BACKUPS}`,
    action: { kind: 'save-backup', label },
    needs,
  });
}
