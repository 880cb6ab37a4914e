import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lockFileOf, openLockFile } from '../../../src/artifacts/lock-file.ts';
import { naming } from '../../support/failures.ts';
import { machine, sha256, temporaryFolder } from './fixtures.ts';
import { KUBELET, program, releaseSite } from './release-site.ts';

const [A, B, C] = ['a', 'b', 'c'].map((digit) => digit.repeat(64));
const RUNC = { component: 'runc', version: '1.4.3', arch: 'amd64', file: 'runc' } as const;
const TEXT = `{
  "format": 1,
  "source": "upstream",
  "versions": {
    "kubernetes": "1.34.3",
    "runc": "1.4.3"
  },
  "sha256": {
    "kubernetes/1.34.3/amd64/kubelet": "${A}",
    "kubernetes/1.34.3/arm64/kubelet": "${B}",
    "runc/1.4.3/amd64/runc": "${C}"
  }
}
`;

function lockWith(text?: string) {
  const path = join(temporaryFolder(), 'site.lock.json');
  if (text !== undefined) writeFileSync(path, text);
  return { path, lock: openLockFile(path, 'upstream') };
}

test.each([
  ['site.yaml', 'site.lock.json'],
  ['/sites/prod.eu.yml', '/sites/prod.eu.lock.json'],
  ['sites.d/prod', 'sites.d/prod.lock.json'],
])('the lock file of %s is %s', (site, lock) => {
  expect(lockFileOf(site)).toBe(lock);
});

test('is written in one order, whatever the order of the fetches', async () => {
  const { path, lock } = lockWith();
  await Promise.all([lock.record(RUNC, C), lock.record({ ...KUBELET, arch: 'arm64' }, B), lock.record(KUBELET, A)]);
  expect(readFileSync(path, 'utf8')).toBe(TEXT);
});

test('is read with a BOM and CRLF, and left alone while nothing changes', async () => {
  const text = `\uFEFF${TEXT.replaceAll('\n', '\r\n')}`;
  const { path, lock } = lockWith(text);
  expect((await lock.read()).versions).toEqual({ kubernetes: '1.34.3', runc: '1.4.3' });
  await lock.record(KUBELET, A);
  expect(readFileSync(path, 'utf8')).toBe(text);
});

test('follows the newest version of a run, also downwards, and keeps the digests of the others', async () => {
  const { path, lock } = lockWith(TEXT);
  await lock.record({ ...KUBELET, version: '1.34.10' }, C);
  await lock.record(KUBELET, A);
  expect(await lock.read()).toMatchObject({
    versions: { kubernetes: '1.34.10' },
    sha256: { 'kubernetes/1.34.3/amd64/kubelet': A, 'kubernetes/1.34.10/amd64/kubelet': C },
  });
  await openLockFile(path, 'upstream').record(KUBELET, A);
  expect((await lock.read()).versions.kubernetes).toBe('1.34.3');
});

test('counts for nothing with another source, which replaces it', async () => {
  const lock = openLockFile(lockWith(TEXT).path, 'packages');
  expect((await lock.read()).versions).toEqual({});
  await lock.record(KUBELET, B);
  expect(await lock.read()).toEqual({
    format: 1,
    source: 'packages',
    versions: { kubernetes: '1.34.3' },
    sha256: { 'kubernetes/1.34.3/amd64/kubelet': B },
  });
});

test.each([
  ['is empty', '', 'lock-file-damaged', 'Unexpected end of JSON input'],
  ['has merge markers', `<<<<<<< HEAD\n${TEXT}`, 'lock-file-damaged', 'JSON'],
  ['has a short digest', TEXT.replace(C, 'cc'), 'lock-file-damaged', 'sha256: runc/1.4.3/amd64/runc:'],
  ['has a path for a version', TEXT.replace('"1.4.3"', '"../x"'), 'lock-file-damaged', 'versions: runc:'],
  ['is newer', '{"format": 2, "files": []}', 'lock-file-newer', 'format 2'],
])('is invalid input, and stays as it is, if it %s', async (_, text, code, message) => {
  const { path, lock } = lockWith(text);
  await expect(lock.record(KUBELET, A)).rejects.toMatchObject({
    code,
    exitCode: 3,
    message: expect.stringContaining(message),
  });
  expect(readFileSync(path, 'utf8')).toBe(text);
});

test('says so if it cannot be read', async () => {
  const { path, lock } = lockWith();
  mkdirSync(path);
  await expect(lock.read()).rejects.toMatchObject({ code: 'lock-file-unreadable', exitCode: 3 });
});

test('refuses a release that changed, though its published checksum changed with it', async () => {
  const site = await releaseSite();
  const { open, cache, lockFile } = machine(site.url);
  await open().fetch(KUBELET);
  expect(await open().lockedVersions()).toEqual({ kubernetes: '1.34.3' });
  rmSync(cache, { recursive: true });
  site.replaceKubelet('altered');
  await expect(open().fetch(KUBELET)).rejects.toMatchObject({
    code: 'lock-mismatch',
    message: naming('kubelet 1.34.3 amd64', lockFile),
    evidence: `locked:  ${sha256(program('kubelet', 'amd64'))}\nfetched: ${sha256('altered')}`,
    fix: naming('"kubernetes/1.34.3/amd64/kubelet"', lockFile),
  });
});

test("fetches again if a colleague's lock names another build than the cached one", async () => {
  const site = await releaseSite();
  const { open, lockFile } = machine(site.url);
  await open().fetch(KUBELET);
  site.replaceKubelet('rebuilt');
  writeFileSync(lockFile, TEXT.replace(A, sha256('rebuilt')));
  expect(readFileSync((await open().fetch(KUBELET)).path, 'utf8')).toBe('rebuilt');
});
