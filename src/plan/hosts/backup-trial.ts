import { scheduledBackupsOf } from '../../cluster/backups/settings.ts';
import { backupTargetOf } from '../../components/index.ts';
import { isControlPlane } from '../../schema/roles.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import type { Tolerance } from '../core/step.ts';

/** Nobody asked for that backup, so this makes a cluster no less healthy, and it is the schedule that tries again. */
export const lacksRoomForDefault = ({ site }: PlanContext, { state }: LiveHost): boolean =>
  !site.backup && state.backup?.noRoom === true;

/** A target is proved by a backup: when it is new, and when the last backup failed. */
export function planBackupTrials(context: PlanContext, round: RoundBuilder): void {
  const isDefault = !context.site.backup;
  for (const { host, target, isNew } of candidatesOf(context)) {
    if (!isNew && (!host.state.backup?.error || lacksRoomForDefault(context, host))) continue;
    const reason = isNew ? 'the backup target is new' : 'the last backup failed';
    const summary = isNew && isDefault ? FIRST : `make a test backup, because ${reason}`;
    addTrial(round, host, summary, target, isDefault ? 'no-room' : undefined);
  }
}

/** For blank hosts that a restore has filled. It has succeeded by then, whatever becomes of these. */
export function planFirstDefaultBackups(context: PlanContext, round: RoundBuilder): void {
  if (context.site.backup) return;
  for (const { host, target, isNew } of candidatesOf(context))
    if (isNew) addTrial(round, host, FIRST, target, 'failure');
}

const FIRST = 'make the first of the daily backups';

function candidatesOf({ site, live, inScope }: PlanContext): { host: LiveHost; target: string; isNew: boolean }[] {
  const backup = scheduledBackupsOf(site);
  if (!backup) return [];
  const target = backupTargetOf(backup);
  return live
    .filter((host) => isControlPlane(host) && inScope(host))
    .map((host) => ({ host, target, isNew: host.state.triedBackupTarget !== target }));
}

function addTrial(round: RoundBuilder, host: LiveHost, summary: string, target: string, tolerates?: Tolerance): void {
  round.add({ verb: 'try-backup', host: host.name, summary, action: { kind: 'try-backup', target, tolerates } });
}
