import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { openBackup } from '../../backup/read.ts';
import type { S3Object } from '../../cluster/daemon/backup.ts';
import type { ErrorCode } from '../../errors/codes.ts';
import { GarboardError } from '../../errors/error.ts';
import { sha256OfFile } from '../../system/digest.ts';
import { HOUR_MS } from '../../util/time.ts';
import type { Condition, Stored } from './expired.ts';
import type { Made } from './index-file.ts';

/** An hourly schedule would otherwise read every backup every hour, perhaps from etcd's disk. */
const RECHECK_MS = 20 * HOUR_MS;

const CONDITIONS: Partial<Record<ErrorCode, Condition>> = {
  'identity-missing': 'unproven',
  'backup-unreadable': 'unknown',
  'backup-too-new': 'unknown',
};

/** Judges files by what they hold now, and notes in `made` which of them matched. */
export async function judgeFiles(folder: string, names: string[], made: Made[]): Promise<Stored[]> {
  const judged: Stored[] = [];
  for (const name of names) {
    const entry = made.find((each) => each.name === name);
    const unknown = { size: 0, condition: 'unknown' } as const;
    judged.push({ name, ...(await judgeFile(join(folder, name), entry).catch(() => unknown)) });
  }
  return judged;
}

async function judgeFile(path: string, entry: Made | undefined): Promise<Omit<Stored, 'name'>> {
  const { size, ctimeMs: ctime } = await stat(path);
  if (!entry) return { size, condition: await openBackup(path).then((): Condition => 'good', conditionAfter) };
  const at = Date.now();
  if (entry.checked?.ctime === ctime && Math.abs(at - entry.checked.at) < RECHECK_MS)
    return { size, condition: 'good' };
  entry.checked = (await sha256OfFile(path)) === entry.sha256 ? { at, ctime } : undefined;
  return { size, condition: entry.checked ? 'good' : 'damaged' };
}

const conditionAfter = (error: unknown): Condition =>
  error instanceof GarboardError ? (CONDITIONS[error.code] ?? 'damaged') : 'unknown';

/** The server checked each upload's digest, and a listing tells only the size. */
export function judgeObject({ name, size }: S3Object, made: Made[]): Stored {
  const entry = made.find((each) => each.name === name);
  if (!entry) return { name, size, condition: size > 0 ? 'unproven' : 'damaged' };
  return { name, size, condition: entry.size === size ? 'good' : 'damaged' };
}
