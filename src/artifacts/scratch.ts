import { mkdir, mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { ignoreAbsence } from '../system/files.ts';
import { DAY_MS } from '../util/time.ts';

/** Lends `work` an empty folder under `parent`, having first removed those that killed processes left there. */
export async function withScratchFolder<T>(parent: string, work: (folder: string) => Promise<T>): Promise<T> {
  await mkdir(parent, { recursive: true });
  for (const name of await readdir(parent)) {
    if (await isAbandoned(parent, name)) await remove(join(parent, name));
  }
  const folder = await mkdtemp(join(parent, `${hostname()}_${process.pid}_`));
  try {
    return await work(folder);
  } finally {
    await remove(folder);
  }
}

async function isAbandoned(parent: string, name: string): Promise<boolean> {
  const [, host, pid] = /^(.*)_(\d+)_[A-Za-z\d]{6}$/.exec(name) ?? [];
  // The cache may have been pointed at a folder that holds other things.
  if (host === undefined) return false;
  if (host === hostname() && !isRunning(Number(pid))) return true;
  // A process id says nothing about another machine that shares the cache, and may have been reused on this one.
  const stats = await stat(join(parent, name)).catch(ignoreAbsence);
  return stats !== undefined && Date.now() - stats.mtimeMs > DAY_MS;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** A package tool that outlived its parent may still be writing. The next sweep gets what this one cannot. */
async function remove(folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true }).catch(() => {});
}
