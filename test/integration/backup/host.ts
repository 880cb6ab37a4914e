import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import type { Reserves } from '../../../src/cluster/daemon/backup.ts';
import { fingerprintsOf, keysText } from '../../../src/cluster/keys.ts';
import { backup as backupScript } from '../../../src/components/backup/backup.ts';
import { backupSchedule } from '../../../src/components/backup-schedule/backup-schedule.ts';
import { type ExecResult, exec, tryExec } from '../../../src/system/exec.ts';
import { type BackupHost, startBackupHost } from '../../support/backup-host.ts';
import { IDENTITY, markOf, RECORD, saved } from '../../unit/backup/fixtures.ts';
import { clusterWith, controlPlane, partOf } from '../../unit/render/fixtures.ts';

export const STATE = '/var/lib/garboard';
export const identities = [saved(IDENTITY)];
export let host: BackupHost;
export let etcd: string;
export let folder: string;
export let stem: string;

/** Gives a file of tests a host with an etcd, and each test a new folder. */
export function useBackupHost(): void {
  beforeAll(async () => {
    host = await startBackupHost();
    etcd = await host.startEtcd('whole');
    await host.etcdctl(
      etcd,
      'put',
      '/registry/secrets/default/a',
      `${markOf(host.keys.encryption[0].name)}${'data'.repeat(99)}`,
    );
    await host.etcdctl(etcd, 'put', '/registry/configmaps/default/notes', `about ${markOf('key-ffffffffffff')}`);
    // More than a pipe holds, so that a backup that nobody reads stays under way.
    for (const index of [1, 2, 3, 4, 5, 6]) await host.etcdctl(etcd, 'put', `/filler/${index}`, 'x'.repeat(100_000));
    // A host need not have age, or a curl that can sign.
    mkdirSync(join(host.root, 'broken'));
    for (const name of ['age', 'curl'])
      writeFileSync(join(host.root, 'broken', name), '#!/bin/sh\nexit 127\n', { mode: 0o755 });
    stem = `prod_${host.keys.uid.slice(0, 8)}_cp1_`;
  });

  afterAll(() => host?.stop());

  beforeEach(() => {
    const record = { ...RECORD, uid: host.keys.uid, cluster: { ...RECORD.cluster, keys: fingerprintsOf(host.keys) } };
    host.put(`${STATE}/record.json`, JSON.stringify(record));
    host.put(`${STATE}/keys.json`, keysText(host.keys));
    folder = join(mkdtempSync(join(host.root, 'mnt-')), `my "backups" $(false) * \\`);
  });
}

/** Writes the rendered files, with the members' ports and the disks' reserves changed to those of the test. */
export function install(backup?: object, members = [etcd], reserves: Reserves = { evictions: [] }): void {
  const { inputs, extras = [] } = partOf(
    [backupSchedule, backupScript],
    clusterWith(backup && { backup: { folder, ...backup } }),
    controlPlane,
  );
  host.install([...inputs, ...extras]);
  const settings = JSON.parse(readFileSync(`${host.root}/etc/garboard/backup.json`, 'utf8'));
  host.put('/etc/garboard/backup.json', JSON.stringify({ ...settings, etcd: members }));
  const job = JSON.parse(readFileSync(`${host.root}/etc/garboard/daemon/backup.json`, 'utf8'));
  host.put('/etc/garboard/daemon/backup.json', JSON.stringify({ ...job, reserves }));
}

export const script = (): string => `${host.root}/opt/garboard/backup.sh`;
export const environment = (): Record<string, string> => ({
  GARBOARD_BACKUP_ROOT: host.root,
  PATH: `${host.root}/broken:${process.env.PATH}`,
  no_proxy: '*',
});
export const run = (verb: string, env = {}): Promise<ExecResult> =>
  tryExec('bash', [script(), verb], { env: { ...environment(), ...env } });
/** A command line in which `$0` is the script. */
export const shell = (line: string, ...args: string[]): Promise<ExecResult> =>
  tryExec('bash', ['-o', 'pipefail', '-c', line, script(), ...args], { env: environment() });
export const daemon = (): { command: string[]; files: string[] } =>
  JSON.parse(readFileSync(`${host.root}/etc/garboard/backup.json`, 'utf8')).daemon;
export const failure = (error: string): ExecResult => ({ code: 1, stdout: '', stderr: `${error}\n` });
export const ENTRIES = 'manifest.json\nrecord.json\nkeys.json\nsnapshot.db\n';
export const entriesByAge = (path: string, identity = identities[0]): Promise<string> =>
  exec('bash', ['-o', 'pipefail', '-c', 'age -d -i "$0" "$1" | tar -t', identity, path]);
export const status = (): { lastGood?: number } =>
  JSON.parse(readFileSync(`${host.root}${STATE}/backup-status.json`, 'utf8'));
export const temporaryFiles = (): Promise<string> => exec('find', [`${host.root}${STATE}/backup-work`, '-type', 'f']);
export async function scheduled(): Promise<void> {
  // A name holds the second.
  await sleep(1000);
  expect(await run('scheduled')).toMatchObject({ code: 0, stdout: '' });
}

export const inFolder = (): string[] => readdirSync(folder).sort();
