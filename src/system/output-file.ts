import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { access, constants, type FileHandle, lstat, mkdir, open, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { GarboardError, isSystemError } from '../errors/error.ts';
import { EXIT } from '../errors/exit.ts';
import { kindOf, readRegularFile } from './files.ts';

/** The fault lies with the operator's disk, so another host would do no better. */
export class OutputError extends GarboardError {}

export interface Output {
  path: string;
  /** What the file is, as in `a backup`. */
  what: string;
  mode?: number;
  /** Recognizes an earlier output of this format, which may be replaced, as may an empty file. Without it none is. */
  replaces?: (text: string) => boolean;
  /** Whether a missing folder is made. */
  makesFolder?: boolean;
}

const REASONS: Record<string, string> = {
  ENOENT: 'its folder does not exist',
  ENOTDIR: 'its folder does not exist',
  EACCES: 'permission denied',
  ENOSPC: 'the disk is full',
};

/** Finds a bad path before the work begins. */
export async function requireFree(output: Output): Promise<void> {
  const { path } = output;
  await fileToReplace(output);
  if (path === '' || path.endsWith('/')) throw outputError(output, { code: 'ENOENT' });
  let folder = dirname(path);
  while (output.makesFolder && folder !== dirname(folder) && !(await statsOf(folder))) folder = dirname(folder);
  await access(`${folder}/`, constants.W_OK).catch((error: Error) => {
    throw outputError(output, error);
  });
}

/** The file gets its name only once it is whole and on disk, and replaces only what `replaces` allows. */
export async function writeOutput<Result>(
  output: Output,
  write: (file: FileHandle) => Promise<Result>,
): Promise<{ result: Result; size: number }> {
  const { path, mode } = output;
  const temporary = `${path}.${randomUUID().slice(0, 8)}.partial`;
  try {
    if (output.makesFolder) await mkdir(dirname(path), { recursive: true });
    const file = await open(temporary, 'wx', mode ?? (await fileToReplace(output))?.mode);
    const result = await write(file)
      .then((written) => file.sync().then(() => written))
      .finally(() => file.close());
    const { size } = await stat(temporary);
    // Taking the name first keeps a file that appeared meanwhile. A hard link would too, but not on a USB stick.
    if (!(await fileToReplace(output))) await writeFile(path, '', { flag: 'wx', mode });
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

const statsOf = (path: string): Promise<Stats | undefined> => lstat(path).catch(() => undefined);

/** Undefined if the name is free. Throws if it is taken by something that must stay. */
async function fileToReplace(output: Output): Promise<Stats | undefined> {
  const stats = await statsOf(output.path);
  if (!stats) return undefined;
  const text = output.replaces && (await readRegularFile(output.path));
  if (text === '' || (text !== undefined && output.replaces?.(text))) return stats;
  throw takenError(output, stats);
}

function takenError({ path, what, replaces }: Output, stats?: Stats): OutputError {
  const detail = stats && !stats.isFile() ? `, and is ${kindOf(stats)}` : replaces ? `, and is not ${what}` : '';
  return new OutputError('output-exists', `${path} already exists${detail}`, {
    fix: `Choose another path: garboard ${replaces ? `replaces only ${what} or an empty file` : `never overwrites a file with ${what}`}.`,
  });
}

function outputError(output: Output, cause: object): OutputError {
  const { path, what } = output;
  const { code = '', message } = cause as Partial<NodeJS.ErrnoException>;
  if (code === 'EEXIST') return takenError(output);
  return new OutputError('output-unwritable', `cannot write ${path}: ${REASONS[code] ?? message}`, {
    fix: `Choose a path in a folder that you can write to, on a disk with enough space for ${what}.`,
    exitCode: code === 'ENOENT' || code === 'ENOTDIR' ? EXIT.invalid : EXIT.failed,
  });
}
