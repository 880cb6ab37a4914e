import { readdir, readFile, rmdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { GarboardError } from '../errors/error.ts';

const ROOT = '/sys/fs/cgroup';
const ATTEMPTS = 300;

/** Kills every process in the cgroups whose names begin with `prefix`, and removes them. Needs no saved state. */
export async function removeCgroups(prefix: string): Promise<void> {
  let groups: string[] = [];
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    groups = await groupsBelow(ROOT, prefix);
    if (groups.length === 0) return;
    if (attempt > 0) await sleep(100);
    for (const group of groups) await killMembers(group);
    // A group stays busy until its processes are gone; the next attempt gets it.
    for (const group of groups) await rmdir(group).catch(() => {});
  }
  throw new GarboardError('lab-busy', `processes in ${groups[0]} do not end`, {
    fix: 'They may be waiting for a disk. Run the command again.',
  });
}

/** Children come before their parents. */
async function groupsBelow(directory: string, prefix: string, inside = false): Promise<string[]> {
  const entries = await readdir(directory, { withFileTypes: true }).catch(() => []);
  const found = await Promise.all(
    entries
      .filter((entry) => entry.isDirectory())
      .map(({ name }) => groupsBelow(join(directory, name), prefix, inside || name.startsWith(prefix))),
  );
  return [...found.flat(), ...(inside ? [directory] : [])];
}

async function killMembers(group: string): Promise<void> {
  const members = await readFile(join(group, 'cgroup.procs'), 'utf8').catch(() => '');
  const pids = members
    .split('\n')
    .map(Number)
    .filter((pid) => pid > 0);
  for (const pid of pids) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      // It ended by itself.
    }
  }
  // On cgroup v1 a frozen process ignores even SIGKILL.
  if (group.startsWith(`${ROOT}/freezer/`)) await writeFile(join(group, 'freezer.state'), 'THAWED').catch(() => {});
}
