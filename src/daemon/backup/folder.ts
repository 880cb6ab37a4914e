import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { BackupSettings } from '../../cluster/daemon/backup.ts';
import { readRoom } from './disks.ts';
import { expired, newestFirst, type Stored, spare } from './expired.ts';
import { type Made, readIndex, writeIndex } from './index-file.ts';
import { judgeFiles } from './judge.ts';
import { planRoom } from './room.ts';

export class NoRoom extends Error {}

/** Before a snapshot of that size is taken. */
export async function makeRoom(
  settings: BackupSettings,
  { stem, work, snapshot, mayExpire }: { stem: string; work: string; snapshot: number; mayExpire: boolean },
): Promise<void> {
  const room = await readRoom(settings, work, snapshot);
  let plan = planRoom(room, []);
  if ('problem' in plan && mayExpire) plan = planRoom(room, spare(await judgeAnew(settings, stem)));
  if ('problem' in plan) throw new NoRoom(plan.problem);
  await remove(settings, plan.expire);
}

/** After a new backup was verified and stored. */
export async function expireFolder(settings: BackupSettings, stem: string): Promise<void> {
  const { folder, keep } = settings;
  const made = await readIndex();
  const names = await ownNames(folder, stem, made);
  if (names.length <= keep) return;
  await remove(settings, expired(await judgeFiles(folder, names, made), keep));
  await writeIndex(made, keep);
}

export async function requireGood(settings: BackupSettings, stem: string): Promise<void> {
  if ((await judgeAnew(settings, stem)).some(({ condition }) => condition === 'good')) return;
  throw new Error(`${settings.folder} has no good backup of this host`);
}

/** For when all rests on one of them, so no earlier check is trusted. */
async function judgeAnew({ folder }: BackupSettings, stem: string): Promise<Stored[]> {
  const made = (await readIndex()).map((entry) => ({ ...entry, checked: undefined }));
  return judgeFiles(folder, await ownNames(folder, stem, made), made);
}

async function ownNames(folder: string, stem: string, made: Made[]): Promise<string[]> {
  return newestFirst(await readdir(folder, { withFileTypes: true }), stem, made).map(({ name }) => name);
}

async function remove({ folder }: BackupSettings, backups: Stored[]): Promise<void> {
  for (const { name } of backups) await rm(join(folder, name), { force: true });
}
