import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { openBackup } from '../../src/backup/read.ts';
import { saveBackup } from '../../src/backup/save.ts';
import { fingerprintsOf, keysText } from '../../src/cluster/keys.ts';
import { backup as backupScript } from '../../src/components/backup/backup.ts';
import { backupSchedule } from '../../src/components/backup-schedule/backup-schedule.ts';
import { type ExecResult, exec, tryExec } from '../../src/system/exec.ts';
import { type BackupHost, startBackupHost } from '../support/backup-host.ts';
import { freePort } from '../support/free-port.ts';
import { type S3Server, startS3 } from '../support/s3.ts';
import { IDENTITY, markOf, RECIPIENT, RECORD, saved } from '../unit/backup/fixtures.ts';
import { clusterWith, controlPlane, partOf } from '../unit/render/fixtures.ts';

const STATE = '/var/lib/garboard';
const identities = [saved(IDENTITY)];
let host: BackupHost;
let s3: S3Server;
let etcd: string;
let folder: string;
let stem: string;

beforeAll(async () => {
  host = await startBackupHost();
  s3 = await startS3('127.0.0.1');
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
  stem = `prod_${host.keys.uid.slice(0, 8)}_cp1_`;
});

afterAll(() => Promise.all([host?.stop(), s3?.stop()]));

beforeEach(() => {
  const record = { ...RECORD, uid: host.keys.uid, cluster: { ...RECORD.cluster, keys: fingerprintsOf(host.keys) } };
  host.put(`${STATE}/record.json`, JSON.stringify(record));
  host.put(`${STATE}/keys.json`, keysText(host.keys));
  folder = join(mkdtempSync(join(host.root, 'mnt-')), `my "backups" $(false) * \\`);
});

/** Writes the rendered files, with the members' ports changed to those of the test. */
function install(backup?: object, members = [etcd]): void {
  const { inputs, extras = [] } = partOf(
    [backupSchedule, backupScript],
    clusterWith(backup && { backup: { folder, ...backup } }),
    controlPlane,
  );
  const urls = members.map((url) => JSON.stringify(url)).join();
  for (const { path, content } of [...inputs, ...extras]) {
    if ('text' in content) host.put(path, content.text.replace('"https://192.0.2.11:2379"', urls));
  }
}

const script = (): string => `${host.root}/opt/garboard/backup.sh`;
const environment = (): Record<string, string> => ({ GARBOARD_BACKUP_ROOT: host.root, no_proxy: '*' });
const run = (verb: string): Promise<ExecResult> => tryExec('bash', [script(), verb], { env: environment() });
const status = (): { lastGood?: number } => JSON.parse(readFileSync(`${host.root}${STATE}/backup-status.json`, 'utf8'));
const temporaryFiles = (): Promise<string> => exec('find', [`${host.root}${STATE}/backup-work`, '-type', 'f']);
const remote = (more = {}): object => ({ endpoint: s3.endpoint, bucket: s3.bucket, ...s3.credentials, ...more });
const startWriting = () =>
  spawn('bash', [script(), 'write'], {
    env: { ...process.env, ...environment() },
    stdio: ['ignore', 'pipe', 'ignore'],
  });

async function makeBackup(sink: Writable): Promise<void> {
  const child = startWriting();
  const [[code]] = await Promise.all([once(child, 'close'), pipeline(child.stdout, sink)]);
  expect(code).toBe(0);
}

async function save(recipients: string[] = []): Promise<string> {
  const output = join(mkdtempSync(join(host.root, 'out-')), 'prod.backup');
  await saveBackup(makeBackup, { output, recipients, label: 'the backup' });
  return output;
}

async function scheduled(): Promise<void> {
  // A name holds the second.
  await sleep(1000);
  expect(await run('scheduled')).toMatchObject({ code: 0, stdout: '' });
}

test('the script is clean', async () => {
  install();
  expect(await tryExec('shellcheck', ['--norc', script()])).toEqual({ code: 0, stdout: '', stderr: '' });
});

test('a backup opens with garboard, and with age and tar', async () => {
  install();
  const output = await save([RECIPIENT]);
  const backup = await openBackup(output, { identities });
  expect(backup).toMatchObject({ host: 'cp1', keys: host.keys });
  expect(backup.snapshot.encryptionKeys).toEqual([host.keys.encryption[0].name]);
  expect(Math.abs(Date.now() - backup.created)).toBeLessThan(60_000);
  await exec('age', ['-d', '-i', identities[0], '-o', `${output}.tar`, output]);
  expect(await exec('tar', ['-tf', `${output}.tar`])).toBe('manifest.json\nrecord.json\nkeys.json\nsnapshot.db\n');
  expect(await temporaryFiles()).toBe('');
});

test('a member without a quorum is never the source', async () => {
  const lonely = await host.startEtcd('lonely');
  await host.etcdctl(lonely, 'member', 'add', 'absent', `--peer-urls=http://127.0.0.1:${await freePort()}`);
  install(undefined, [lonely]);
  expect(await run('write')).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('has a quorum') });
  install(undefined, [lonely, etcd]);
  expect((await openBackup(await save())).snapshot.encryptionKeys).toHaveLength(1);
});

test('takes the keys that the record names, or fails', async () => {
  install();
  const keys = `${host.root}${STATE}/keys.json`;
  renameSync(keys, `${keys}.next`);
  writeFileSync(keys, '{}');
  expect((await openBackup(await save())).keys).toEqual(host.keys);
  renameSync(keys, `${keys}.next`);
  expect(await run('write')).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('not those') });
});

test('a killed run leaves no file', async () => {
  install();
  const child = startWriting();
  await once(child.stdout, 'readable');
  expect(await temporaryFiles()).toContain('keys.json');
  child.kill('SIGKILL');
  child.stdout.destroy();
  await vi.waitFor(async () => expect(await temporaryFiles()).toBe(''), 10_000);
});

test('a folder keeps the newest backups, and all that is not its own', async () => {
  install({ keep: 2 });
  await scheduled();
  const [first] = readdirSync(folder);
  const foreign = [first.replace('cp1', 'cp2'), 'prod_00000000_cp1_20200101T000000Z.tar', `${first}.mine`];
  for (const name of foreign) writeFileSync(join(folder, name), '');
  await scheduled();
  await scheduled();
  const own = readdirSync(folder)
    .filter((name) => !foreign.includes(name))
    .sort();
  expect([own.length, readdirSync(folder).length, own.includes(first)]).toEqual([2, 5, false]);
  expect(statSync(join(folder, own[1])).mode).toBe(0o100600);
  expect(status()).toEqual({ version: 1, lastGood: (await openBackup(join(folder, own[1]))).created });
});

test('S3 gets encrypted backups, with retention, and a wrong secret deletes nothing', async () => {
  const foreign = `k8s/prod/${stem.replace('cp1', 'cp2')}20200101T000000Z.tar.age`;
  await s3.upload(foreign, 'other');
  await s3.upload(`k8s/prod/${stem}20200101T000000Z.tar.age`, 'old');
  install({ keep: 2, recipients: [RECIPIENT], s3: remote({ prefix: 'k8s/prod' }) });
  await scheduled();
  await scheduled();
  const stored = await s3.list();
  expect(stored).toEqual([
    ...readdirSync(folder)
      .sort()
      .map((name) => `k8s/prod/${name}`),
    foreign,
  ]);
  const download = join(host.root, 'download');
  await s3.download(stored[1], download);
  const { created, encrypted } = await openBackup(download, { identities });
  expect([encrypted, status()]).toEqual([true, { version: 1, lastGood: created }]);

  install({ keep: 1, recipients: [RECIPIENT], s3: remote({ prefix: 'k8s/prod', secretAccessKey: 'hunter2' }) });
  const error = 'could not upload to S3: HTTP 403 SignatureDoesNotMatch';
  expect(await run('scheduled')).toEqual({ code: 1, stdout: '', stderr: `${error}\n` });
  expect([status(), await s3.list()]).toEqual([{ version: 1, lastGood: created, error }, stored]);
  expect(await temporaryFiles()).toBe('');

  install({ keep: 1, recipients: [RECIPIENT], s3: remote() });
  await scheduled();
  expect(status()).toEqual({ version: 1, lastGood: expect.any(Number) });
  expect(await s3.list()).toEqual([...stored, ...readdirSync(folder)]);
});

test('a failed run expires nothing', async () => {
  install({ keep: 1 });
  await scheduled();
  const [before, { lastGood }] = [readdirSync(folder), status()];
  host.put(`${STATE}/keys.json`, '{}');
  expect((await run('scheduled')).code).toBe(1);
  expect([readdirSync(folder), status()]).toEqual([before, { version: 1, lastGood, error: expect.any(String) }]);
});
