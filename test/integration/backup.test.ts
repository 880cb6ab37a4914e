import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent } from 'undici';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { openBackup } from '../../src/backup/read.ts';
import { saveBackup } from '../../src/backup/save.ts';
import type { Reserves } from '../../src/cluster/daemon/backup.ts';
import { fingerprintsOf, keysText } from '../../src/cluster/keys.ts';
import { backup as backupScript } from '../../src/components/backup/backup.ts';
import { backupSchedule } from '../../src/components/backup-schedule/backup-schedule.ts';
import { etcdMethods } from '../../src/host/etcd-methods.ts';
import { type ScriptRunner, scriptOf } from '../../src/host/script.ts';
import { listBackups } from '../../src/operations/backup.ts';
import { directS3 } from '../../src/operations/stored-backups/direct-s3.ts';
import { obtainBackup } from '../../src/operations/stored-backups/fetch.ts';
import { uploadFile } from '../../src/s3/upload.ts';
import { siteSchema } from '../../src/schema/site-schema.ts';
import { type ExecResult, exec, tryExec } from '../../src/system/exec.ts';
import { type BackupHost, startBackupHost } from '../support/backup-host.ts';
import { freePort } from '../support/free-port.ts';
import { type S3Server, startS3 } from '../support/s3.ts';
import { startTinyproxy } from '../support/tinyproxy.ts';
import { privateCa } from '../unit/artifacts/private-ca.ts';
import { flipped, IDENTITY, markOf, OTHER_IDENTITY, RECIPIENT, RECORD, saved } from '../unit/backup/fixtures.ts';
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
  // A host need not have age, or a curl that can sign.
  mkdirSync(join(host.root, 'broken'));
  for (const name of ['age', 'curl'])
    writeFileSync(join(host.root, 'broken', name), '#!/bin/sh\nexit 127\n', { mode: 0o755 });
  stem = `prod_${host.keys.uid.slice(0, 8)}_cp1_`;
});

afterAll(() => Promise.all([host?.stop(), s3?.stop()]));

beforeEach(() => {
  const record = { ...RECORD, uid: host.keys.uid, cluster: { ...RECORD.cluster, keys: fingerprintsOf(host.keys) } };
  host.put(`${STATE}/record.json`, JSON.stringify(record));
  host.put(`${STATE}/keys.json`, keysText(host.keys));
  folder = join(mkdtempSync(join(host.root, 'mnt-')), `my "backups" $(false) * \\`);
});

/** Writes the rendered files, with the members' ports and the disks' reserves changed to those of the test. */
function install(backup?: object, members = [etcd], reserves: Reserves = { evictions: [] }): void {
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

const script = (): string => `${host.root}/opt/garboard/backup.sh`;
const environment = (): Record<string, string> => ({
  GARBOARD_BACKUP_ROOT: host.root,
  PATH: `${host.root}/broken:${process.env.PATH}`,
  no_proxy: '*',
});
const run = (verb: string, env = {}): Promise<ExecResult> =>
  tryExec('bash', [script(), verb], { env: { ...environment(), ...env } });
/** A command line in which `$0` is the script. */
const shell = (line: string, ...args: string[]): Promise<ExecResult> =>
  tryExec('bash', ['-o', 'pipefail', '-c', line, script(), ...args], { env: environment() });
const daemon = (): { command: string[]; files: string[] } =>
  JSON.parse(readFileSync(`${host.root}/etc/garboard/backup.json`, 'utf8')).daemon;
const failure = (error: string): ExecResult => ({ code: 1, stdout: '', stderr: `${error}\n` });
const storedUnder = async (prefix: string): Promise<string[]> =>
  (await s3.list()).filter((key) => key.startsWith(prefix));
const ENTRIES = 'manifest.json\nrecord.json\nkeys.json\nsnapshot.db\n';
const entriesByAge = (path: string, identity = identities[0]): Promise<string> =>
  exec('bash', ['-o', 'pipefail', '-c', 'age -d -i "$0" "$1" | tar -t', identity, path]);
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
  expect(await exec('tar', ['-tf', `${output}.tar`])).toBe(ENTRIES);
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
  expect(await entriesByAge(download)).toBe(ENTRIES);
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

const damage = (name: string): void =>
  writeFileSync(join(folder, name), flipped(readFileSync(join(folder, name)), 300_000));
const inFolder = (): string[] => readdirSync(folder).sort();

test.each([[[]], [[RECIPIENT]]])('damaged backups do not count as kept, with the recipients %j', async (recipients) => {
  install({ keep: 2, recipients });
  await scheduled();
  await scheduled();
  const [good, bad] = inFolder();
  damage(bad);
  const junk = `${stem}20990101T000000Z.tar`;
  writeFileSync(join(folder, junk), 'junk');
  await scheduled();
  expect(inFolder()).toEqual([good, bad, expect.not.stringContaining(junk)]);
  await scheduled();
  expect(inFolder().filter((name) => name <= bad)).toEqual([]);
});

test('a backup that fails its check never counts, encrypted or not', async () => {
  install({ keep: 1 });
  await scheduled();
  const [before, { lastGood }] = [inFolder(), status()];
  // The snapshot then needs a key that the backup lacks.
  const keys = { ...host.keys, encryption: [{ ...host.keys.encryption[0], name: 'key-000000000000' }] };
  const record = { ...RECORD, uid: keys.uid, cluster: { ...RECORD.cluster, keys: fingerprintsOf(keys) } };
  host.put(`${STATE}/record.json`, JSON.stringify(record));
  host.put(`${STATE}/keys.json`, keysText(keys));
  for (const recipients of [[], [RECIPIENT]]) {
    install({ keep: 1, recipients });
    expect((await run('scheduled')).code).toBe(1);
    const error = expect.stringContaining('missing an encryption key');
    expect([inFolder(), status()]).toEqual([before, { version: 1, lastGood, error }]);
  }
});

test('backups from a clock that was ahead push no newer one out', async () => {
  install({ keep: 2 });
  const ahead = mkdtempSync(join(host.root, 'clock-'));
  writeFileSync(
    join(ahead, 'date'),
    '#!/bin/sh\n[ $# = 1 ] && exec /bin/date -d "+20 years" "$1"\nexec /bin/date "$@"\n',
    { mode: 0o755 },
  );
  expect((await run('scheduled', { PATH: `${ahead}:${process.env.PATH}` })).code).toBe(0);
  const [future] = inFolder();
  await scheduled();
  await scheduled();
  expect([inFolder().length, inFolder().includes(future)]).toEqual([2, false]);
});

test("a backup that would take etcd's room is not begun, and expires nothing in vain", async () => {
  install({});
  await scheduled();
  await scheduled();
  const [before, { lastGood }] = [inFolder(), status()];
  install({}, [etcd], { etcd: { dataDir: join(host.root, 'whole'), quota: 2 ** 50 }, evictions: [] });
  expect((await run('scheduled')).code).toBe(1);
  const error = expect.stringMatching(/not enough disk space.*etcd\.quota/);
  expect([inFolder(), status()]).toEqual([before, { version: 1, lastGood, error, noRoom: true }]);
  expect((await run('write')).code).toBe(0);
});

test('older backups make room, but not for a trial, and the last good one stays', async () => {
  install({});
  await scheduled();
  await scheduled();
  const [good, bad] = inFolder();
  damage(bad);
  // It is sparse, so it only seems to free that much, whatever else is written to this machine's disk meanwhile.
  const large = `${stem}20200101T000000Z.tar`;
  await exec('truncate', ['--size', '100G', join(folder, large)]);
  const { bavail, bsize } = statfsSync(folder);
  install({}, [etcd], { evictions: [{ folder, bytes: bavail * bsize + 50 * 2 ** 30 }] });
  expect([(await run('trial')).stderr, inFolder()]).toEqual([expect.stringContaining('kubelet'), [large, good, bad]]);
  await scheduled();
  expect(inFolder().slice(0, 2)).toEqual([good, bad]);
  expect([(await run('scheduled')).code, inFolder().length]).toEqual([1, 3]);
});

test('ensure makes a backup only if none is good', async () => {
  install({ recipients: [RECIPIENT] });
  for (const _ of [1, 2]) expect([(await run('ensure')).code, inFolder().length]).toEqual([0, 1]);
  damage(inFolder()[0]);
  await sleep(1000);
  expect([(await run('ensure')).code, inFolder().length]).toEqual([0, 2]);
});

test('backups are listed and read in a folder, and in S3 from a host and from here', async () => {
  const backup = { recipients: [RECIPIENT], s3: remote({ prefix: 'listed' }) };
  install(backup);
  await scheduled();
  const [name] = inFolder();
  const bytes = readFileSync(join(folder, name));
  const file = { name, size: bytes.length };
  const read: ScriptRunner['read'] = async (library, calls, { sink } = {}) => {
    const text = scriptOf(library, '', calls).replace(' /opt/garboard/backup.sh s3-', ` ${script()} s3-`);
    const child = spawn('bash', ['-c', text], { env: environment(), stdio: ['ignore', 'pipe', 'inherit'] });
    return sink ? pipeline(child.stdout, sink).then(() => '') : String(await buffer(child.stdout));
  };
  const site = clusterWith({ backup });
  const methods = etcdMethods({ read }, { name: 'cp1' }, site);
  writeFileSync(join(folder, 'a\tb\n.tar'), '');
  expect(await methods.listBackups([`${folder}/absent`, folder])).toEqual([
    { folder, name: 'a\tb\n.tar', size: 0, encrypted: false },
    { folder, ...file, encrypted: true },
  ]);
  const finished = new AbortController();
  onTestFinished(() => finished.abort());
  vi.stubEnv('no_proxy', '*');
  const direct = directS3(site, site.backup.s3, finished.signal);
  expect([await methods.listS3Backups('prod_'), await direct.list('prod_')]).toEqual([[file], [file]]);
  for (const chunks of [
    () => methods.readFile(folder, name),
    () => methods.readS3Backup(name),
    () => direct.download(name),
  ])
    expect((await buffer(chunks())).equals(bytes)).toBe(true);
  await expect(buffer(direct.download('absent'))).rejects.toThrow('HTTP 404 NoSuchKey');
});

test('with every host gone, a backup in S3 is still listed and fetched by its name', async () => {
  const backup = { recipients: [RECIPIENT], s3: remote({ prefix: 'alone' }) };
  install(backup);
  await scheduled();
  const [name] = inFolder();
  await s3.upload('alone/prod_notes.txt', 'no backup');
  const ssh = { address: '127.0.0.1', port: await freePort() };
  const site = siteSchema.parse({
    apiVersion: 'garboard/v1',
    kind: 'Site',
    name: 'prod',
    versions: { kubernetes: '1.34.3' },
    artifacts: { source: 'packages' },
    backup,
    hosts: [{ name: 'cp1', ip: '192.0.2.11', roles: ['control-plane', 'etcd'], ssh }],
  });
  const loaded = { site, file: join(folder, 'site.yaml') };
  vi.stubEnv('no_proxy', '*');
  expect(await listBackups(loaded)).toMatchObject({
    backups: [{ name, kind: 'scheduled', encrypted: true, host: null, location: 's3://backups/alone/' }],
    unreachable: [{ host: 'cp1' }],
  });
  const fetched = await obtainBackup(loaded, name, { identities });
  expect((await buffer(fetched.backup.snapshot.read())).length).toBe(fetched.backup.snapshot.size);
  await fetched.discard();
});

test('a safety backup opens with age, for each of its recipients', async () => {
  install({});
  const [other, output] = [saved(OTHER_IDENTITY), saved('')];
  const recipients = [RECIPIENT, (await exec('age-keygen', ['-y', other])).trim()];
  const line = 'bash "$0" write | bash "$0" encrypt "${@:2}" > "$1"';
  expect(await shell(line, output, ...recipients)).toEqual({ code: 0, stdout: '', stderr: '' });
  expect([await entriesByAge(output), await entriesByAge(output, other)]).toEqual([ENTRIES, ENTRIES]);
  expect(await shell(line, '/dev/full', RECIPIENT)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('ENOSPC'),
  });
});

test('only the job backup needs its file, and a host that lacks it is told so', async () => {
  install({ recipients: [RECIPIENT] });
  const [, program, , job] = daemon().files;
  // The other jobs would keep these libraries in memory.
  for (const mark of ['age-encryption.org', 'AWS4-HMAC-SHA256', 'UND_ERR'])
    expect([program, job].map((path) => readFileSync(path, 'utf8').includes(mark))).toEqual([false, true]);
  rmSync(job);
  const error = `this host lacks ${job}: run garboard apply`;
  expect([await run('trial'), status()]).toMatchObject([failure(error), { error }]);
});

test('a trial expires nothing, and one that fails says why and leaves no file', async () => {
  const prefix = 'trial';
  const tryWith = (more: object): Promise<ExecResult> => {
    install({ keep: 1, recipients: [RECIPIENT], s3: remote({ prefix, ...more }) });
    return run('trial');
  };
  const closed = `127.0.0.1:${await freePort()}`;
  for (const [more, reason] of [
    [{ bucket: 'absent' }, 'HTTP 404 NoSuchBucket'],
    [{ accessKeyId: 'stranger' }, 'HTTP 403 InvalidAccessKeyId'],
    [{ accessKeyId: 'ключ' }, 'backup.s3.accessKeyId has a character that HTTP does not allow'],
    [{ endpoint: `http://${closed}` }, `connect ECONNREFUSED ${closed}`],
  ] as const) {
    const error = `could not upload to S3: ${reason}`;
    expect([await tryWith(more), status(), readdirSync(folder)]).toMatchObject([failure(error), { error }, []]);
  }
  const old = `${stem}20200101T000000Z.tar.age`;
  await s3.upload(`${prefix}/${old}`, 'old');
  writeFileSync(join(folder, old), 'old');
  expect((await tryWith({})).code).toBe(0);
  const names = readdirSync(folder).sort();
  expect([names.length, await storedUnder(prefix)]).toEqual([2, names.map((name) => `${prefix}/${name}`)]);
});

test('a file that is too large for one request arrives whole, in parts', async () => {
  const smallestPart = 5 * 2 ** 20;
  const [content, download] = [randomBytes(smallestPart + 1000), join(host.root, 'parts')];
  const access = { region: 'us-east-1', credentials: s3.credentials, dispatcher: new Agent() };
  await uploadFile(access, `${s3.endpoint}/${s3.bucket}/parts/a.age`, saved(content), smallestPart);
  await s3.download('parts/a.age', download);
  expect(readFileSync(download).equals(content)).toBe(true);
});

test('retention in S3 reads past the first page of a listing', async () => {
  await s3.upload(`pages/${stem}20200101T00[0001-1010]Z.tar.age`, 'old');
  install({ keep: 2, recipients: [RECIPIENT], s3: remote({ prefix: 'pages' }) });
  await scheduled();
  expect(await storedUnder('pages')).toEqual([
    `pages/${stem}20200101T001010Z.tar.age`,
    `pages/${readdirSync(folder)[0]}`,
  ]);
});

test("S3 is reached through the proxy, and trusted by the system's CAs", async () => {
  const certificates = mkdtempSync(join(host.root, 'tls-'));
  const ca = join(certificates, 'ca.crt');
  const secure = await startS3('127.0.0.1', { ...privateCa(certificates).tls, ca });
  onTestFinished(() => secure.stop());
  const proxy = await startTinyproxy('user', 'sesame');
  onTestFinished(() => proxy.stop());
  const through = (password: string, exempt = 'other.example'): object => {
    const url = `http://user:${password}@${proxy.address}`;
    return { http_proxy: url, https_proxy: url, no_proxy: exempt };
  };

  install({ recipients: [RECIPIENT], s3: remote({ endpoint: secure.endpoint, ...secure.credentials }) });
  expect((await run('trial')).stderr).toMatch(/^could not upload to S3: .*certificate/);
  for (const store of ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem']) {
    host.put(store, readFileSync(ca, 'utf8'));
    expect([(await run('trial', through('sesame', '127.0.0.0/8'))).code, proxy.requests()]).toEqual([0, []]);
    if (store.startsWith('/etc/ssl')) rmSync(host.root + store);
  }
  expect((await run('trial', through('sesame'))).code).toBe(0);
  expect(new Set(proxy.requests())).toEqual(new Set([`CONNECT ${new URL(secure.endpoint).host}`]));
  expect(await secure.list()).toEqual(readdirSync(folder).sort());
  const { stderr } = await run('trial', through('hunter2'));
  expect([stderr, stderr.includes('hunter2')]).toEqual([expect.stringMatching(/upload to S3: Proxy.*40[17]/), false]);

  install({ recipients: [RECIPIENT], s3: remote({ prefix: 'proxied' }) });
  expect((await run('trial', through('sesame'))).code).toBe(0);
  expect(proxy.requests()).toContain(`PUT ${s3.endpoint}/${s3.bucket}/${(await storedUnder('proxied'))[0]}`);
});

test('a backup that is larger than the memory used is encrypted and uploaded, or refused with the reason', async () => {
  const [size, name, peaks] = [300_000_000, 'large.tar.age', saved('')];
  const measure = saved(
    `process.on('exit', () => require('fs').appendFileSync('${peaks}', process.resourceUsage().maxRSS + ' '))`,
  );
  const job = (line: string): Promise<ExecResult> =>
    shell(`export NODE_OPTIONS=--require=${measure}; cd "$1"; shift; ${line}`, folder, ...daemon().command);
  install({ recipients: [RECIPIENT], s3: remote({ prefix: 'large' }) });
  mkdirSync(folder);
  const line = `head -c ${size} /dev/zero | "$@" encrypt ${RECIPIENT} > ${name} && "$@" upload ${name}`;
  expect(await job(line)).toEqual({ code: 0, stdout: '', stderr: '' });
  const [encrypting, uploading] = readFileSync(peaks, 'utf8').split(' ').map(Number);
  expect(Math.max(encrypting, uploading) * 1024).toBeLessThan(size * 0.75);
  await s3.download(`large/${name}`, join(folder, name));
  expect((await exec('sh', ['-c', 'age -d -i "$0" "$1" | wc -c', identities[0], join(folder, name)])).trim()).toBe(
    `${size}`,
  );

  expect(await job('"$@" upload large.tar')).toEqual(failure('a backup that is not encrypted may not leave the host'));
  install({ recipients: [RECIPIENT], s3: remote({ secretAccessKey: 'hunter2' }) });
  expect(await job(`"$@" upload ${name}`)).toEqual(failure('could not upload to S3: HTTP 403 SignatureDoesNotMatch'));
});
