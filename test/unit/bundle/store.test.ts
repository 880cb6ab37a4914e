import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { formatLock } from '../../../src/artifacts/lock-format.ts';
import { openArtifactStore } from '../../../src/artifacts/store/open.ts';
import { failure, naming } from '../../support/failures.ts';
import { machine, serve, sha256 } from '../artifacts/fixtures.ts';
import { KUBELET } from '../artifacts/release-site.ts';
import { ABOUT, smallBundle } from './fixtures.ts';

const KEY = 'kubernetes/1.34.3/amd64/kubelet';

async function airGap() {
  const bundle = await smallBundle();
  const [cache, lockFile] = [join(bundle.folder, 'cache'), join(bundle.folder, 'site.lock.json')];
  const started: string[] = [];
  const onProgress = ({ name, state }) => state === 'started' && started.push(name);
  const open = () => openArtifactStore({ source: 'bundle', bundle: bundle.path, cache, lockFile, onProgress });
  return { ...bundle, cache, lockFile, started, open };
}

test('copies a file out once, and locks it under the source of the bundle', async () => {
  const { open, started, lockFile } = await airGap();
  const store = open();
  const [artifact] = await Promise.all([store.fetch(KUBELET), store.fetch(KUBELET)]);
  expect(readFileSync(artifact.path, 'utf8')).toBe('the kubelet');
  expect(statSync(artifact.path).mode & 0o777).toBe(0o755);
  expect(await open().fetch(KUBELET)).toEqual({ path: artifact.path, size: 11, sha256: sha256('the kubelet') });
  expect(started).toEqual(['kubelet 1.34.3 amd64']);
  expect(JSON.parse(readFileSync(lockFile, 'utf8'))).toMatchObject({
    source: 'packages',
    sha256: { [KEY]: artifact.sha256 },
  });
  expect(await store.bundledVersions()).toEqual({
    source: 'packages',
    versions: ABOUT.versions,
    systems: ABOUT.systems,
    release: ABOUT.garboard.release,
  });
});

test('keeps the lock file of that source, and is held to it', async () => {
  const { open, lockFile } = await airGap();
  const earlier = {
    source: 'packages',
    versions: { runc: '1.1.9' },
    sha256: { 'runc/1.1.9/amd64/runc': sha256('') },
  } as const;
  writeFileSync(lockFile, formatLock(earlier));
  expect(await open().lockedVersions()).toEqual({ runc: '1.1.9' });
  await open().fetch(KUBELET);
  expect(JSON.parse(readFileSync(lockFile, 'utf8'))).toMatchObject(earlier);

  writeFileSync(lockFile, formatLock({ ...earlier, sha256: { [KEY]: sha256('another build') } }));
  await expect(open().fetch(KUBELET)).rejects.toMatchObject({
    code: 'lock-mismatch',
    fix: naming('The bundle', KEY),
  });
});

test('keeps nothing of a damaged file', async () => {
  const { open, edit, cache } = await airGap();
  edit((bytes) => bytes.replace('the kubelet', 'the kubelit').replace('debs', 'dabs'));
  await expect(open().fetch(KUBELET)).rejects.toMatchObject(failure('bundle-damaged', `artifacts/${KEY}`, 'digest'));
  await expect(open().osPackages('debian-13', 'amd64')).rejects.toMatchObject({ code: 'bundle-damaged' });
  expect(readdirSync(join(cache, 'artifacts'), { recursive: true })).toEqual(['tmp']);
});

test('copies again what is damaged in the cache', async () => {
  const { open } = await airGap();
  const store = open();
  const [kubelet, packages] = [await store.fetch(KUBELET), await store.osPackages('debian-13', 'amd64')];
  expect(await store.verify(KUBELET)).toBe(true);
  writeFileSync(kubelet.path, 'the kubelit');
  writeFileSync(packages!.path, 'dabs');
  expect(await store.verify(KUBELET)).toBe(false);
  expect(readFileSync((await store.fetch(KUBELET)).path, 'utf8')).toBe('the kubelet');
  expect(readFileSync((await open().osPackages('debian-13', 'amd64'))!.path, 'utf8')).toBe('debs');
});

test.each([
  [{ version: '1.33.4' }, ['kubernetes 1.34.3', '1.33.4'], '--upgrade-from'],
  [{ arch: 'arm64' as const }, ['amd64', 'arm64'], '--arch amd64 --arch arm64'],
])('says how to get %j, which the bundle lacks', async (other, facts, fix) => {
  const { open } = await airGap();
  await expect(open().fetch({ ...KUBELET, ...other })).rejects.toMatchObject({
    ...failure('bundle-lacks', ...facts),
    fix: expect.stringContaining(fix),
  });
});

test.each([
  ['debian-13', 'debs'],
  ['rocky-9', 'rpms of 9'],
  ['rocky-9.4', 'rpms of 9'],
  ['rocky-9.6', 'rpms of 9.6'],
])('%s gets the %s', async (system, content) => {
  const { open } = await airGap();
  expect(readFileSync((await open().osPackages(system, 'amd64'))!.path, 'utf8')).toBe(content);
});

test.each([
  ['debian-12', 'amd64', '--system debian-12'],
  ['rocky-90', 'amd64', '--packages rocky-90=DIR'],
  ['rocky-9.4', 'arm64', '--arch arm64'],
] as const)('has no packages for %s on %s', async (system, arch, fix) => {
  const { open } = await airGap();
  await expect(open().osPackages(system, arch)).rejects.toMatchObject({
    code: 'bundle-lacks',
    fix: expect.stringContaining(fix),
  });
});

test('another source has no packages', async () => {
  const store = machine(await serve(() => {})).open();
  expect(await store.osPackages('debian-13', 'amd64')).toBeUndefined();
});

test('without its file, only fetching fails', async () => {
  const { open, path } = await airGap();
  rmSync(path);
  const store = open();
  expect([await store.lockedVersions(), await store.bundledVersions()]).toEqual([{}, undefined]);
  await expect(store.fetch(KUBELET)).rejects.toMatchObject({ code: 'bundle-unreadable' });
});
