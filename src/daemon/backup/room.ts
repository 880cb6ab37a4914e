import { GIBIBYTE, MEBIBYTE, mebibyteQuantity } from '../../util/bytes.ts';
import type { Stored } from './expired.ts';

/** For etcd's write-ahead log, whose files take 64 MB each. */
const LOG_BYTES = 512 * MEBIBYTE;
/** For the record and the keys. */
const OTHER_ENTRIES_BYTES = 2 * MEBIBYTE;
/** For what is written until the snapshot begins, and for encryption. */
const SLACK = 1.05;

/** The file system of a folder. */
export interface Disk {
  folder: string;
  device: number;
  size: number;
  free: number;
}

/** Free space that a backup must leave. */
export interface Reserve {
  disk: Disk;
  bytes: number;
  purpose: string;
}

export interface Room {
  /** The size of etcd's database. */
  snapshot: number;
  work: Disk;
  folder: Disk;
  reserves: Reserve[];
}

/** The database may grow to its quota, and a defragmentation then writes a second one. With no quota, it may double. */
export function etcdReserve(database: number, quota = Math.max(2 * GIBIBYTE, 2 * database)): number {
  return Math.max(0, quota - database) + Math.max(quota, database) + LOG_BYTES;
}

/** Subvolumes, datasets and overlays have device numbers of their own, but show the free space of their one pool. */
const shareSpace = (a: Disk, b: Disk): boolean => a.device === b.device || Math.abs(a.free - b.free) < MEBIBYTE;

/** The fewest of `spare` that must go for a backup to fit. If it would not fit even then, none goes. */
export function planRoom(room: Room, spare: Stored[]): { expire: Stored[] } | { problem: string } {
  let freed = 0;
  for (let count = 0; ; count++) {
    if (!shortage(room, freed)) return { expire: spare.slice(0, count) };
    const next = spare[count];
    if (!next) return { problem: shortage(room, 0) ?? '' };
    freed += next.size;
  }
}

/** The snapshot lies in the work folder while the backup is written to the other. */
function shortage({ snapshot, work, folder, reserves }: Room, freed: number): string | undefined {
  const copy = snapshot * SLACK + OTHER_ENTRIES_BYTES;
  for (const disk of [folder, work]) {
    const needed = shareSpace(work, folder) ? 2 * copy : copy;
    const [reserve] = reserves.filter((each) => shareSpace(each.disk, disk)).sort((a, b) => b.bytes - a.bytes);
    if (disk.free + (shareSpace(disk, folder) ? freed : 0) >= needed + (reserve?.bytes ?? 0)) continue;
    const kept = reserve?.bytes ? `, and ${mebibyteQuantity(reserve.bytes)} must stay free ${reserve.purpose}` : '';
    return `not enough disk space for a backup: the file system of ${disk.folder} has ${mebibyteQuantity(disk.free)} free, the backup needs ${mebibyteQuantity(needed)}${kept}`;
  }
  return undefined;
}
