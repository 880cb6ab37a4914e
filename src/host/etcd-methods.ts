import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import * as z from 'zod';
import { httpsUrl } from '../cluster/addresses.ts';
import { SAFETY_BACKUPS } from '../cluster/paths.ts';
import { BACKUP_SCRIPT, BACKUP_UNIT } from '../components/index.ts';
import { GarboardError } from '../errors/error.ts';
import { commitWholeLog } from '../etcd/wal.ts';
import { PROXY_FILE } from '../render/proxy.ts';
import type { Site } from '../schema/site.ts';
import { jsonOf } from '../util/json.ts';
import type { BackupFile, Host, HostTarget } from './host.ts';
import { type Call, counted, type ScriptRunner } from './script.ts';
import backups from './scripts/backups.sh?raw';
import etcd from './scripts/etcd.sh?raw';
import raftLog from './scripts/raft-log.sh?raw';

export type EtcdMethods = Pick<
  Host,
  | 'makeBackup'
  | 'listBackups'
  | 'readFile'
  | 'listS3Backups'
  | 'readS3Backup'
  | 'tryBackup'
  | 'ensureBackup'
  | 'deleteDefaultBackups'
  | 'saveSafetyBackup'
  | 'readSafetyBackup'
  | 'storeSafetyBackup'
  | 'saveSnapshot'
  | 'stageSnapshot'
  | 'salvageEtcd'
  | 'restoreEtcd'
  | 'compactEtcd'
  | 'defragmentEtcd'
  | 'padRaftLog'
>;

const s3Listing = z.array(z.object({ name: z.string(), size: z.number() }));

/** The part of a host that copies, rebuilds and tidies etcd's data. */
export function etcdMethods({ read, change }: ScriptRunner, target: HostTarget, site: Site): EtcdMethods {
  /** What a call prints, as bytes. It throws at the end if the call failed. */
  async function* output(library: string, call: Call): AsyncGenerator<Buffer> {
    const sink = new PassThrough();
    const running = read(library, [call], { sink });
    running.catch((error: Error) => sink.destroy(error));
    yield* sink;
    await running;
  }

  return {
    async makeBackup(sink) {
      await read('', [['bash', BACKUP_SCRIPT, 'write']], { sink });
    },
    listBackups: async (folders) =>
      parseBackupFiles(await read(backups, [['list_backups', ...folders]], { bounded: true }), folders),
    readFile: (folder, name) => output('', ['cat', '--', `${folder}/${name}`]),
    async listS3Backups(stem) {
      const { data } = s3Listing.safeParse(jsonOf(await read('', [['bash', BACKUP_SCRIPT, 's3-list', stem]])));
      if (data) return data;
      throw new GarboardError('command-failed', `${target.name} did not answer with a listing of S3`);
    },
    readS3Backup: (name) => output('', ['bash', BACKUP_SCRIPT, 's3-read', name]),
    tryBackup: (digest, tolerates) =>
      change(backups, [['try_backup', BACKUP_SCRIPT, PROXY_FILE, digest, tolerates ?? 'nothing']]),
    ensureBackup: () => change(backups, [['ensure_backup', BACKUP_SCRIPT, PROXY_FILE]]),
    deleteDefaultBackups: (uid) =>
      change(backups, [['delete_default_backups', BACKUP_UNIT, uid.slice(0, 8), target.name]]),
    saveSafetyBackup: (name) =>
      change(backups, [['save_safety_backup', BACKUP_SCRIPT, name, ...(site.backup?.recipients ?? [])]]),
    async readSafetyBackup(name) {
      const [size, sha256 = ''] = (await read(backups, [['describe_safety_backup', name]])).split(' ');
      return { size: Number(size), sha256, read: () => output('', ['cat', `${SAFETY_BACKUPS}/${name}`]) };
    },
    async storeSafetyBackup(name, backup) {
      const calls: Call[] = [['require_lock'], ['store_safety_backup', name, backup.size, backup.sha256]];
      await read(backups, calls, { payload: backup.read() });
    },

    saveSnapshot: (label) => change(etcd, [['save_snapshot', label]]),
    async stageSnapshot(snapshot, onBytes) {
      const calls: Call[] = [['require_lock'], ['stage_snapshot', snapshot.size, snapshot.sha256]];
      await read(etcd, calls, { payload: counted(snapshot.read(), onBytes) });
    },
    async salvageEtcd() {
      const name = (await read(etcd, [['begin_change'], ['copy_member']])).trim();
      const { offset, record, term } = commitWholeLog(name, await buffer(output(etcd, ['print_log_file', name])));
      await change(etcd, [
        ['append_to_log_file', name, offset, record.toString('base64')],
        ['salvage_etcd', term],
      ]);
    },
    restoreEtcd({ source, token, revisionBump }) {
      const peerUrl = httpsUrl(target.ip, site.etcd.peerPort);
      return change(etcd, [['restore_etcd', source, target.name, peerUrl, token, revisionBump]]);
    },
    compactEtcd: () => change(etcd, [['compact_etcd']]),
    defragmentEtcd: () => change(etcd, [['defragment_etcd']]),
    async padRaftLog(entries) {
      const [applied, snapshot] = (await read(raftLog, [['require_lock'], ['pad_raft_log', entries]])).split(' ');
      return { applied: Number(applied), snapshot: Number(snapshot) };
    },
  };
}

function parseBackupFiles(text: string, folders: string[]): BackupFile[] {
  return text.split('\0').flatMap((row) => {
    const [, position, size, encrypted, name] = /^(\d+)\t(\d+)\t(yes|no)\t(.*)$/s.exec(row) ?? [];
    const folder = folders[Number(position)];
    return folder && name ? { folder, name, size: Number(size), encrypted: encrypted === 'yes' } : [];
  });
}
