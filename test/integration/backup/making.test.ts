import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { expect, test, vi } from 'vitest';
import { openBackup } from '../../../src/backup/read.ts';
import { saveBackup } from '../../../src/backup/save.ts';
import { exec, tryExec } from '../../../src/system/exec.ts';
import { freePort } from '../../support/free-port.ts';
import { OTHER_IDENTITY, RECIPIENT, saved } from '../../unit/backup/fixtures.ts';
import {
  daemon,
  ENTRIES,
  entriesByAge,
  environment,
  etcd,
  failure,
  host,
  identities,
  install,
  run,
  script,
  shell,
  STATE,
  status,
  temporaryFiles,
  useBackupHost,
} from './host.ts';

useBackupHost();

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
