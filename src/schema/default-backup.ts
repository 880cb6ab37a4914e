import { BACKUPS } from './default-folders.ts';

/** What a site with no `backup` key gets. The key stays absent in it, which tells a default from a wish. */
export const DEFAULT_BACKUP = { schedule: 'daily', keep: 7, folder: BACKUPS, recipients: [] as string[] };
