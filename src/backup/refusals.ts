import type { ErrorCode } from '../errors/codes.ts';
import { GarboardError } from '../errors/error.ts';
import { whyUnreadable } from '../system/files.ts';

const ANOTHER_COPY = 'Copy the file again, or use another backup.';

export const refusal = (code: ErrorCode, message: string, fix: string): GarboardError =>
  new GarboardError(code, message, { fix });

export const truncated = (label: string): GarboardError => refusal('backup-cut', `${label} is truncated`, ANOTHER_COPY);

export const altered = (label: string, how: string): GarboardError =>
  refusal('backup-altered', `${label} is damaged or was altered: ${how}`, ANOTHER_COPY);

export const notABackup = (label: string): GarboardError =>
  refusal(
    'not-a-backup',
    `${label} is not a garboard backup`,
    'Use an uncompressed file written by garboard backup or by a scheduled backup. An etcd snapshot alone is not a garboard backup.',
  );

export const tooNew = (label: string, what: string, version: number): GarboardError =>
  refusal(
    'backup-too-new',
    `${label} was written by a newer release of garboard: its ${what} has version ${version}`,
    'Upgrade garboard.',
  );

/** For a file of the operator's that the system would not open. */
export function unreadable(code: ErrorCode, what: string, cause: unknown): GarboardError {
  return new GarboardError(code, `cannot read ${what}: ${whyUnreadable(cause)}`, {
    fix: 'Check the path and its permissions.',
  });
}
