import { backupTargetOf } from '../../components/index.ts';
import { isControlPlane } from '../../schema/roles.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder } from '../core/round-builder.ts';

/** A target is proved by a backup: when it is new, and when the last backup failed. */
export function planBackupTrials({ site, live, inScope }: PlanContext, round: RoundBuilder): void {
  if (!site.backup) return;
  const target = backupTargetOf(site.backup);
  for (const { name, state } of live.filter((host) => isControlPlane(host) && inScope(host))) {
    const isNew = state.triedBackupTarget !== target;
    if (!isNew && !state.backup?.error) continue;
    const summary = `make a test backup, because ${isNew ? 'the backup target is new' : 'the last backup failed'}`;
    round.add({ verb: 'try-backup', host: name, summary, action: { kind: 'try-backup', target } });
  }
}
