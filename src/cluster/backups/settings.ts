import { DEFAULT_BACKUP } from '../../schema/default-folders.ts';
import type { Site } from '../../schema/site.ts';

export type BackupKey = NonNullable<Site['backup']>;

/** They hold also while the schedule is off: other backups are still encrypted, and earlier ones are still found. */
export const backupSettingsOf = ({ backup }: Pick<Site, 'backup'>): BackupKey => backup ?? DEFAULT_BACKUP;

/** Undefined if the schedule is off. */
export const scheduledBackupsOf = (site: Pick<Site, 'backup'>): BackupKey | undefined =>
  site.backup?.enabled === false ? undefined : backupSettingsOf(site);
