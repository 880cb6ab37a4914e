import type { Tolerance } from '../plan/core/step.ts';
import type { StepContext } from './context.ts';
import { explained } from './host-actions.ts';

const NOT_SAVED_FIX =
  'If its disk is full, free some space, and run the command again. A restore skips this safety backup if etcd is stopped on all etcd hosts.';

export const saveSnapshot = ({ host, name }: StepContext, label: string): Promise<void> =>
  host()
    .saveSnapshot(label)
    .catch(explained(`could not save an etcd snapshot on ${name}`, NOT_SAVED_FIX));

export const saveSafetyBackup = ({ host, name }: StepContext, file: string): Promise<void> =>
  host()
    .saveSafetyBackup(file)
    .catch(explained(`could not save a backup on ${name}`, NOT_SAVED_FIX));

export async function copyBackups({ host, name, observer }: StepContext, from: string, files: string[]): Promise<void> {
  const explain = explained(
    `a backup could not be copied from ${from} to ${name}`,
    `If the disk of ${name} is full, free some space. Then run the command again.`,
  );
  for (const file of files)
    await observer
      .host(from)
      .readSafetyBackup(file)
      .then((backup) => host().storeSafetyBackup(file, backup))
      .catch(explain);
}

export const tryBackup = ({ host, name }: StepContext, target: string, tolerates?: Tolerance): Promise<void> =>
  host()
    .tryBackup(target, tolerates)
    .catch(
      explained(
        `the backup on ${name} failed`,
        'Correct the key backup in the site file, or repair the backup target, and run garboard apply again.',
      ),
    );

export const ensureBackup = ({ host, name }: StepContext): Promise<void> =>
  host()
    .ensureBackup()
    .catch(
      explained(
        `${name} has no good backup, and could not make one`,
        'Run the command again. It then relies on another host, or else leaves the backups of the departing host where they are.',
      ),
    );
