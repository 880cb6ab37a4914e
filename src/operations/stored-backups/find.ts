import { readBackupName } from '../../cluster/backups/names.ts';
import { backupSettingsOf } from '../../cluster/backups/settings.ts';
import type { Observed } from '../../cluster/observed.ts';
import { SAFETY_BACKUPS } from '../../cluster/paths.ts';
import { backupFolderOn, s3LocationOf, usesS3 } from '../../components/index.ts';
import { GarboardError, messageOf } from '../../errors/error.ts';
import { Observer } from '../../observe/observer.ts';
import type { World } from '../../observe/world.ts';
import { BACKUPS } from '../../schema/default-folders.ts';
import type { Site } from '../../schema/site.ts';
import { unique } from '../../util/lists.ts';
import { directS3, type S3Reader } from './direct-s3.ts';

/** One copy of a backup. Nothing of it was checked but its name. */
export interface ListedBackup {
  name: string;
  /** `safety`: garboard made it before a step that cannot be undone. */
  kind: 'scheduled' | 'safety';
  /** Milliseconds since 1970, by the clock that named it. */
  created: number;
  /** In bytes. */
  size: number;
  encrypted: boolean;
  /** Null for one in S3. */
  host: string | null;
  /** A folder on that host, or `s3://BUCKET/PREFIX`. */
  location: string;
}

export interface BackupList {
  /** Newest first. */
  backups: ListedBackup[];
  /** The places that may have more. `host` is null for S3. */
  unreachable: { host: string | null; reason: string }[];
}

export interface Copy {
  listed: ListedBackup;
  read(): AsyncIterable<Buffer>;
}

export interface Found {
  copies: Copy[];
  unreachable: BackupList['unreachable'];
}

const NOTHING: Found = { copies: [], unreachable: [] };

/** Looks on the core hosts and in S3. It needs no etcd, API, record or local state, and throws if nothing answers. */
export async function findBackups(world: World, site: Site): Promise<Found> {
  const observer = new Observer(world, site);
  const observed = await observer.observe('core');
  const places = await Promise.all([
    ...Object.keys(observed.hosts).map((name) =>
      onHost(observer, observed, name).catch(
        (error: unknown): Found => ({ copies: [], unreachable: [{ host: name, reason: reasonOf(error, world) }] }),
      ),
    ),
    ...(site.backup?.s3 ? [inS3(world, observer, observed)] : []),
  ]);
  const unreachable = [
    ...Object.entries(observed.unreachable).map(([host, { reason }]) => ({ host, reason })),
    ...places.flatMap((each) => each.unreachable),
  ];
  if (places.every((each) => each.unreachable.length > 0)) {
    throw new GarboardError('no-answer', 'no place that may have backups could be read', {
      evidence: describeUnreachable(unreachable).join('\n'),
      fix: 'Check the addresses in the site file, and the way to them.',
    });
  }
  const copies = places.flatMap((each) => each.copies).sort(({ listed: a }, { listed: b }) => b.created - a.created);
  return { copies, unreachable };
}

export const describeUnreachable = (places: BackupList['unreachable']): string[] =>
  places.map(({ host, reason }) => `${host ?? 'S3'} could not be read: ${reason}`);

async function onHost(observer: Observer, { hosts }: Observed, name: string): Promise<Found> {
  const [host, state] = [observer.host(name), hosts[name]];
  const { folder: wanted } = backupSettingsOf(observer.site);
  const folders = unique([wanted, (state && backupFolderOn(state)) ?? wanted, BACKUPS, SAFETY_BACKUPS]);
  const copies = (await host.listBackups(folders)).flatMap(({ folder, ...file }) =>
    copyOf({ ...file, host: name, location: folder }, () => host.readFile(folder, file.name)),
  );
  return { copies, unreachable: [] };
}

/** The hosts are asked first, since it is they that are known to reach it. This machine may be all that is left. */
async function inS3(world: World, observer: Observer, { hosts }: Observed): Promise<Found> {
  const { site } = observer;
  const s3 = site.backup?.s3;
  if (!s3) return NOTHING;
  const readers: S3Reader[] = Object.entries(hosts)
    .filter(([, state]) => usesS3(state, s3))
    .map(([name]) => ({
      from: name,
      list: (stem) => observer.host(name).listS3Backups(stem),
      download: (file) => observer.host(name).readS3Backup(file),
    }));
  const location = `s3://${s3.bucket}/${s3LocationOf(s3).prefix}`;
  const reasons: string[] = [];
  for (const reader of [...readers, directS3(site, s3, world.signal)]) {
    try {
      const copies = (await reader.list(`${site.name}_`)).flatMap(({ name, size }) =>
        copyOf({ name, size, encrypted: name.endsWith('.age'), host: null, location }, () => reader.download(name)),
      );
      return { copies, unreachable: [] };
    } catch (error) {
      reasons.push(`from ${reader.from}: ${reasonOf(error, world)}`);
    }
  }
  return { copies: [], unreachable: [{ host: null, reason: reasons.join('; ') }] };
}

function copyOf({ name, ...rest }: Omit<ListedBackup, 'kind' | 'created'>, read: Copy['read']): Copy[] {
  const named = readBackupName(name);
  return named ? [{ listed: { name, kind: named.kind, created: named.created, ...rest }, read }] : [];
}

function reasonOf(error: unknown, { signal }: World): string {
  signal.throwIfAborted();
  if (!(error instanceof GarboardError)) throw error;
  return error.evidence || messageOf(error);
}
