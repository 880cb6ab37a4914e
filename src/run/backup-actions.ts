import type { StepContext } from './context.ts';
import { explained } from './host-actions.ts';

const NO_COPY_FIX =
  'If its disk is full, make room, and run the command again. A restore goes on without this copy once etcd is stopped on all its hosts.';

export const saveSnapshot = ({ host, name }: StepContext, label: string): Promise<void> =>
  host()
    .saveSnapshot(label)
    .catch(explained(`no snapshot of etcd could be saved on ${name}`, NO_COPY_FIX));

export const saveSafetyBackup = ({ host, name }: StepContext, file: string): Promise<void> =>
  host()
    .saveSafetyBackup(file)
    .catch(explained(`no backup could be saved on ${name}`, NO_COPY_FIX));

export async function copyBackups({ host, name, observer }: StepContext, from: string, files: string[]): Promise<void> {
  const explain = explained(
    `a backup could not be copied from ${from} to ${name}`,
    `If the disk of ${name} is full, make room. Then run the command again.`,
  );
  for (const file of files)
    await observer
      .host(from)
      .readSafetyBackup(file)
      .then((backup) => host().storeSafetyBackup(file, backup))
      .catch(explain);
}

export const tryBackup = ({ host, name }: StepContext, target: string): Promise<void> =>
  host()
    .tryBackup(target)
    .catch(
      explained(
        `the backup on ${name} failed`,
        'Correct backup in the site file, or repair its target, and run garboard apply again.',
      ),
    );
