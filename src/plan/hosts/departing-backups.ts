import { madeBy } from '../../cluster/backups/names.ts';
import { backupSettingsOf, scheduledBackupsOf } from '../../cluster/backups/settings.ts';
import { backupFolderOn } from '../../components/index.ts';
import { BACKUPS } from '../../schema/default-folders.ts';
import { count } from '../../util/words.ts';
import { type Departure, isRestoring, type LiveHost, type PlanContext } from '../core/context.ts';
import type { StepSpec } from '../core/round-builder.ts';
import type { Round } from '../core/step.ts';
import { keepersOf } from './safety-backup.ts';

/** Backups hold the keys, so those in the default folder leave with them, once a host that stays has a good one. */
export function departingBackupSteps(context: PlanContext, round: Round, departure: Departure): StepSpec[] {
  const { host, state, lostRoles, waiver } = departure;
  const files = lostRoles.includes('control-plane') ? madeBy(context.uid, host.name, state?.defaultBackups) : [];
  if (files.length === 0) return [];
  // A restore may be going back past these, or be reading one of them.
  const keeper = isRestoring(context) ? undefined : keeperOf(context);
  if (!keeper) {
    const why = isRestoring(context) ? 'a restore deletes none' : 'no other host has a good one';
    round.warnings.push(`The backups in ${BACKUPS} on ${host.name} stay there, because ${why}. ${DELETE_THEM}`);
    return [];
  }
  return [
    {
      verb: `ensure-backup-before-${host.name}`,
      host: keeper.name,
      summary: `check that it has a good backup, or make one, before those of ${host.name} go`,
      action: { kind: 'ensure-backup' },
    },
    {
      verb: 'delete-backups',
      host: host.name,
      summary: `delete ${count(files.length, 'backup')} in ${BACKUPS}, since backups hold the cluster's keys`,
      action: { kind: 'delete-backups', uid: context.uid },
      allow: [waiver],
    },
  ];
}

const DELETE_THEM = "They hold the cluster's keys: delete them when you no longer need them.";

/** The host whose backup is the newest. One whose last backup failed is no help, or the removal could never get past it. */
function keeperOf(context: PlanContext): LiveHost | undefined {
  const { site, uid, inScope } = context;
  const hasOne = ({ name, state }: LiveHost): boolean =>
    backupSettingsOf(site).folder === BACKUPS
      ? madeBy(uid, name, state.defaultBackups).length > 0
      : state.backup?.lastGood !== undefined;
  const lastGood = ({ state }: LiveHost): number => state.backup?.lastGood ?? 0;
  return keepersOf(context)
    .filter((host) => inScope(host) && !host.state.backup?.error && (scheduledBackupsOf(site) || hasOne(host)))
    .sort((a, b) => lastGood(b) - lastGood(a))[0];
}

/** garboard deletes nothing in a folder that the operator chose. */
export function backupsLeftBehind({ departures, site, inScope }: PlanContext): string[] {
  if (site.backup?.recipients.length) return [];
  return departures.flatMap(({ host, lostRoles, state }) => {
    if (!inScope(host) || !lostRoles.includes('control-plane') || !state?.backup) return [];
    const folder = backupFolderOn(state) ?? backupSettingsOf(site).folder;
    return folder === BACKUPS
      ? []
      : `The scheduled backups on ${host.name} stay there, in ${folder}, and hold the cluster's keys: delete them.`;
  });
}
