import { lstat, open, rm } from 'node:fs/promises';
import { posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { GarboardError, messageOf } from '../errors/error.ts';
import { EXIT } from '../errors/exit.ts';
import { type TarEntry, tarChunks } from '../system/tar.ts';

/** Texts by their path in the archive. */
export type Contents = Map<string, string>;

const FOLDER = 'garboard-diagnosis';

/** Takes the name before `collect` runs, so that a bad one costs no wait. A failure leaves no file. */
export async function writeArchive<Result extends { contents: Contents }>(
  path: string,
  collect: () => Promise<Result>,
): Promise<Result> {
  const fix = 'Name another file with --output.';
  const file = await open(path, 'wx', 0o600).catch((error: NodeJS.ErrnoException) => {
    const details = { fix, exitCode: EXIT.invalid };
    throw error.code === 'EEXIST'
      ? new GarboardError('file-exists', `${path} already exists`, details)
      : new GarboardError('file-unwritable', `cannot write ${path}: ${messageOf(error)}`, details);
  });
  const { ino } = await file.stat();
  const isOurs = async (): Promise<boolean> => (await lstat(path).catch(() => undefined))?.ino === ino;
  try {
    const result = await collect();
    if (!(await isOurs()))
      throw new GarboardError('file-exists', `${path} was moved or replaced while garboard was reading the hosts`, {
        fix,
        exitCode: EXIT.failed,
      });
    await pipeline(tarChunks(entriesOf(result.contents)), createGzip(), file.createWriteStream());
    return result;
  } catch (error) {
    if (await isOurs()) await rm(path, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}

function entriesOf(contents: Contents): TarEntry[] {
  const mtime = new Date();
  return [...contents].map(([name, text]) => ({
    // Hosts supply parts of these names, and none may lead out of the folder.
    path: FOLDER + posix.normalize(`/${name}`),
    type: 'File',
    mode: 0o600,
    content: Buffer.from(text),
    mtime,
  }));
}
