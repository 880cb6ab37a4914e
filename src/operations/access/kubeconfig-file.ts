import { mkdir, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { GarboardError, isSystemError } from '../../errors/error.ts';
import { readIfPresent, whyUnreadable, writeAtomically } from '../../system/files.ts';
import { decodeText } from '../../yaml/read-text.ts';
import { type Merged, mergeKubeconfig } from './merge-kubeconfig.ts';

/** The file that kubectl reads first. */
export const defaultKubeconfig = (): string =>
  process.env.KUBECONFIG?.split(delimiter).find(Boolean) ?? join(homedir(), '.kube', 'config');

export async function mergeIntoFile(path: string, own: string, uid: string): Promise<Merged> {
  // kubectl takes the same lock while it changes the file.
  const lock = `${path}.lock`;
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(lock, '', { flag: 'wx' });
    try {
      const merged = mergeKubeconfig(path, decodeText(Buffer.from((await readIfPresent(path)) ?? '')), own, uid);
      await writeAtomically(path, merged.text, 0o600);
      return merged;
    } finally {
      await rm(lock, { force: true });
    }
  } catch (error) {
    if (!isSystemError(error)) throw error;
    const isLocked =
      (error as NodeJS.ErrnoException).path === lock && (error as NodeJS.ErrnoException).code === 'EEXIST';
    throw new GarboardError(
      'cannot-merge',
      `${path} was left as it is: ${isLocked ? 'another program is changing it' : whyUnreadable(error)}`,
      { fix: isLocked ? `Try again. If none is, delete ${lock}.` : 'Name another file after --merge.' },
    );
  }
}
