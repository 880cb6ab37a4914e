import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { lstat, mkdir, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { GarboardError, messageOf } from '../errors/error.ts';
import { MEBIBYTE } from '../util/bytes.ts';

/** A file that is larger is none of those that garboard recognizes by their text. */
const MAX_TEXT_BYTES = 64 * MEBIBYTE;

/**
 * For a file that garboard keeps, and that the caller has found to be its own. Readers see the old content or the new,
 * also after a crash. A symbolic link stays, and leads to the new content.
 */
export async function writeAtomically(path: string, content: string | Buffer, mode = 0o644): Promise<void> {
  const target = (await lstat(path).catch(ignoreAbsence)) ? await realpath(path) : path;
  await requireNoSpecialFile(target);
  const temporary = `${target}.${randomUUID()}.tmp`;
  await mkdir(dirname(target), { recursive: true });
  try {
    await writeFile(temporary, content, { mode, flush: true });
    await rename(temporary, target);
  } finally {
    await rm(temporary, { force: true });
  }
}

export async function readIfPresent(path: string): Promise<string | undefined> {
  await requireNoSpecialFile(path);
  return readFile(path, 'utf8').catch(ignoreAbsence);
}

/** Undefined for anything but a regular file that can be read. It follows no symbolic link. */
export async function readRegularFile(path: string): Promise<string | undefined> {
  const stats = await lstat(path).catch(() => undefined);
  return stats?.isFile() && stats.size <= MAX_TEXT_BYTES ? readFile(path, 'utf8').catch(() => undefined) : undefined;
}

/** A read of a device or a FIFO may never end, and a rename would replace it. */
async function requireNoSpecialFile(path: string): Promise<void> {
  const stats = await stat(path).catch(ignoreAbsence);
  if (!stats || stats.isFile() || stats.isDirectory()) return;
  throw new GarboardError('not-a-file', `${path} is ${kindOf(stats)}, but garboard needs a regular file at that path`, {
    fix: 'Move or rename it.',
  });
}

/** Of something that is not a regular file. */
export function kindOf(stats: Stats): string {
  if (stats.isDirectory()) return 'a folder';
  if (stats.isSymbolicLink()) return 'a symbolic link';
  return stats.isFIFO() ? 'a FIFO' : stats.isSocket() ? 'a socket' : 'a device';
}

export function ignoreAbsence(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
  return undefined;
}

/** Where downloads and the lab's base system are kept, for every site of this user. */
export function cacheDirectory(): string {
  return process.env.GARBOARD_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'garboard');
}

const WHY_UNREADABLE: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission denied',
};

export const whyUnreadable = (error: unknown): string =>
  WHY_UNREADABLE[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
