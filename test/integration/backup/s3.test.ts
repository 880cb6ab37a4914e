import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { Agent } from 'undici';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { openBackup } from '../../../src/backup/read.ts';
import { etcdMethods } from '../../../src/host/etcd-methods.ts';
import { type ScriptRunner, scriptOf } from '../../../src/host/script.ts';
import { listBackups } from '../../../src/operations/backup.ts';
import { directS3 } from '../../../src/operations/stored-backups/direct-s3.ts';
import { obtainBackup } from '../../../src/operations/stored-backups/fetch.ts';
import { uploadFile } from '../../../src/s3/upload.ts';
import { siteSchema } from '../../../src/schema/site-schema.ts';
import { type ExecResult, exec } from '../../../src/system/exec.ts';
import { freePort } from '../../support/free-port.ts';
import { type S3Server, startS3 } from '../../support/s3.ts';
import { startTinyproxy } from '../../support/tinyproxy.ts';
import { privateCa } from '../../unit/artifacts/private-ca.ts';
import { RECIPIENT, saved } from '../../unit/backup/fixtures.ts';
import { clusterWith } from '../../unit/render/fixtures.ts';
import {
  daemon,
  ENTRIES,
  entriesByAge,
  environment,
  failure,
  folder,
  host,
  identities,
  inFolder,
  install,
  run,
  scheduled,
  script,
  shell,
  status,
  stem,
  temporaryFiles,
  useBackupHost,
} from './host.ts';

useBackupHost();

let s3: S3Server;

beforeAll(async () => {
  s3 = await startS3('127.0.0.1');
});

afterAll(() => s3?.stop());

const storedUnder = async (prefix: string): Promise<string[]> =>
  (await s3.list()).filter((key) => key.startsWith(prefix));
const remote = (more = {}): object => ({ endpoint: s3.endpoint, bucket: s3.bucket, ...s3.credentials, ...more });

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
