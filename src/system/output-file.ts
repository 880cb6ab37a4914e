import { randomUUID } from 'node:crypto';
import { access, constants, type FileHandle, lstat, open, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { EXIT, GarboardError, isSystemError } from '../errors.ts';

/** The fault lies with the operator's disk, so another host would do no better. */
export class OutputError extends GarboardError {}

export interface Output {
  path: string;
  /** What the file is, as in `a backup`. */
  what: string;
  mode?: number;
}

const REASONS: Record<string, string> = {
  ENOENT: 'its folder does not exist',
  ENOTDIR: 'its folder does not exist',
  EACCES: 'permission is denied',
  ENOSPC: 'the disk is full',
};

/** Finds a bad path before the work begins. */
export async function requireFree(output: Output): Promise<void> {
  const { path } = output;
  if (await lstat(path).catch(() => undefined)) throw outputError(output, { code: 'EEXIST' });
  if (path === '' || path.endsWith('/')) throw outputError(output, { code: 'ENOENT' });
  await access(`${dirname(path)}/`, constants.W_OK).catch((error: Error) => {
    throw outputError(output, error);
  });
}

/** The file gets its name only once it is whole and on disk, and never replaces another. */
export async function writeOutput<Result>(
  output: Output,
  write: (file: FileHandle) => Promise<Result>,
): Promise<{ result: Result; size: number }> {
  const { path, mode } = output;
  const temporary = `${path}.${randomUUID().slice(0, 8)}.partial`;
  try {
    const file = await open(temporary, 'wx', mode);
    const result = await write(file)
      .then((written) => file.sync().then(() => written))
      .finally(() => file.close());
    const { size } = await stat(temporary);
    // Taking the name first keeps a file that appeared meanwhile. A hard link would too, but not on a USB stick.
    await writeFile(path, '', { flag: 'wx', mode });
    await rename(temporary, path);
    const folder = await open(dirname(path));
    await folder.sync().finally(() => folder.close());
    return { result, size };
  } catch (error) {
    throw isSystemError(error) ? outputError(output, error) : error;
  } finally {
    await rm(temporary, { force: true }).catch(() => {});
  }
}

function outputError({ path, what }: Output, cause: object): OutputError {
  const { code = '', message } = cause as Partial<NodeJS.ErrnoException>;
  if (code === 'EEXIST') {
    return new OutputError('output-exists', `${path} already exists`, {
      fix: `Name a new file: garboard never overwrites one with ${what}.`,
      exitCode: EXIT.invalid,
    });
  }
  return new OutputError('output-unwritable', `cannot write ${path}: ${REASONS[code] ?? message}`, {
    fix: `Name a file in a folder that you can write to, on a disk with room for ${what}.`,
    exitCode: code === 'ENOENT' || code === 'ENOTDIR' ? EXIT.invalid : EXIT.failed,
  });
}
