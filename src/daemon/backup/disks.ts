import { stat, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import type { BackupSettings, Reserves } from '../../cluster/daemon/backup.ts';
import { ignoreAbsence } from '../../system/files.ts';
import { compact } from '../../util/lists.ts';
import { type Disk, etcdReserve, type Reserve, type Room } from './room.ts';

/** Reads all file systems at once, since their free space also tells which of them are one. */
export async function readRoom(settings: BackupSettings, workFolder: string, snapshot: number): Promise<Room> {
  const { etcd, evictions } = settings.reserves;
  const [work, folder, ...reserves] = await Promise.all([
    diskOf(workFolder),
    diskOf(settings.folder),
    etcd && reserveOfEtcd(etcd).catch(ignoreAbsence),
    ...evictions.map((each) => reserveOfKubelet(each).catch(ignoreAbsence)),
  ]);
  return { snapshot, work, folder, reserves: compact(reserves) };
}

async function diskOf(folder: string): Promise<Disk> {
  const [{ dev }, { bsize, blocks, bavail }] = await Promise.all([stat(folder), statfs(folder)]);
  // Some network file systems report no size at all.
  return { folder, device: dev, size: blocks * bsize, free: blocks === 0 ? Infinity : bavail * bsize };
}

async function reserveOfEtcd({ dataDir, quota }: NonNullable<Reserves['etcd']>): Promise<Reserve> {
  const [disk, database] = await Promise.all([
    diskOf(dataDir),
    stat(join(dataDir, 'member/snap/db')).catch(ignoreAbsence),
  ]);
  return { disk, bytes: etcdReserve(database?.size ?? 0, quota), purpose: 'for etcd.quota and a defragmentation' };
}

async function reserveOfKubelet(threshold: Reserves['evictions'][number]): Promise<Reserve> {
  const disk = await diskOf(threshold.folder);
  const bytes = 'bytes' in threshold ? threshold.bytes : (disk.size * threshold.percent) / 100;
  return { disk, bytes, purpose: 'so that the kubelet evicts no pods' };
}
