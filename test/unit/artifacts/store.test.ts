import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { throttledProgress } from '../../../src/artifacts/progress.ts';
import { naming } from '../../support/failures.ts';
import { machine, sha256 } from './fixtures.ts';
import { KUBELET, KUBELET_PATH, program, releaseSite, sendThenHang } from './release-site.ts';

const CONTENT = program('kubelet', 'amd64');

test('opening a store touches nothing', async () => {
  const { open, folder } = machine((await releaseSite()).url);
  expect(await open().lockedVersions()).toEqual({});
  expect(readdirSync(folder)).toEqual([]);
});

test('reports a cold fetch once, and a warm one not at all', async () => {
  const site = await releaseSite();
  const { open, events, cache, lockFile } = machine(site.url);
  const store = open();
  await Promise.all(Array.from({ length: 50 }, () => store.fetch(KUBELET)));
  const name = 'kubelet 1.34.3 amd64';
  expect(events).toEqual([
    { name, state: 'started' },
    { name, state: 'progress', bytes: 1800, total: 1800 },
    { name, state: 'done', bytes: 1800 },
  ]);

  const artifact = { path: join(cache, 'artifacts/sha256', sha256(CONTENT)), sha256: sha256(CONTENT), size: 1800 };
  expect(await open().fetch(KUBELET)).toEqual(artifact);
  rmSync(lockFile);
  expect(await open().fetch(KUBELET)).toEqual(artifact);
  expect(events).toHaveLength(3);
  expect(site.requests).toHaveLength(2);
});

test('reports progress four times a second at most', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const seen: unknown[] = [];
  const progress = throttledProgress('kubelet', ({ bytes }) => seen.push(bytes));
  for (let bytes = 0; bytes < 1000; bytes += 10) {
    progress(bytes, 1000);
    vi.advanceTimersByTime(10);
  }
  expect(seen).toEqual([0, 250, 500, 750]);
});

test('verify evicts a damaged file, and the next fetch repairs it', async () => {
  const store = machine((await releaseSite()).url).open();
  const etcdctl = { component: 'etcd', version: '3.6.14', arch: 'amd64', file: 'etcdctl' } as const;
  const { path, size } = await store.fetch(etcdctl);
  expect(await store.verify(etcdctl)).toBe(true);

  writeFileSync(path, 'x'.repeat(size));
  expect(await Promise.all([store.verify(etcdctl), store.verify(etcdctl)])).toEqual([false, false]);
  expect(existsSync(path)).toBe(false);
  expect(readFileSync((await store.fetch(etcdctl)).path, 'utf8')).toBe(program('etcdctl', 'amd64'));
});

test.each([
  ['was truncated', (path: string) => writeFileSync(path, 'kube')],
  ['was deleted', (path: string) => rmSync(path)],
])('fetches anew a cached file that %s', async (_, damage) => {
  const { open } = machine((await releaseSite()).url);
  damage((await open().fetch(KUBELET)).path);
  expect(readFileSync((await open().fetch(KUBELET)).path, 'utf8')).toBe(CONTENT);
});

test("one mirror's file does not stand in for another's, unless the lock names its digest", async () => {
  const [first, second] = [await releaseSite(), await releaseSite()];
  second.replaceKubelet('patched');
  const { open, folder } = machine(first.url);
  await open().fetch(KUBELET);

  expect((await open({ mirror: second.url }).fetch(KUBELET)).sha256).toBe(sha256(CONTENT));
  expect(second.requests).toEqual([]);
  const otherSite = open({ mirror: second.url, lockFile: join(folder, 'other.lock.json') });
  expect((await otherSite.fetch(KUBELET)).sha256).toBe(sha256('patched'));
});

test('an interrupted fetch leaves nothing behind', async () => {
  const site = await releaseSite();
  site.faults.set(KUBELET_PATH, [sendThenHang]);
  const { open, cache } = machine(site.url);
  const controller = new AbortController();
  const onProgress = ({ state }) => state === 'progress' && controller.abort(new Error('interrupted'));
  await expect(open({ signal: controller.signal, onProgress }).fetch(KUBELET)).rejects.toThrow(/^interrupted$/);
  expect(readdirSync(join(cache, 'artifacts'), { recursive: true })).toEqual(['tmp']);
});

test('sweeps the folders of dead processes and old ones, and spares those in use and those of others', async () => {
  const { open, cache } = machine((await releaseSite()).url);
  const tmp = join(cache, 'artifacts/tmp');
  const dead = spawnSync('true').pid;
  const inUse = [`${hostname()}_${process.pid}_aaaaaa`, `elsewhere_${dead}_bbbbbb`, 'notes'];
  for (const name of [...inUse, `${hostname()}_${dead}_cccccc`, 'elsewhere_1_dddddd']) {
    mkdirSync(join(tmp, name, 'partial'), { recursive: true });
  }
  for (const name of ['elsewhere_1_dddddd', 'notes']) utimesSync(join(tmp, name), 0, 0);
  await open().fetch(KUBELET);
  expect(readdirSync(tmp).sort()).toEqual(inUse.sort());
});

test('explains a cache that cannot be used', async () => {
  const { open, cache } = machine((await releaseSite()).url);
  writeFileSync(cache, 'a file in the way');
  await expect(open().fetch(KUBELET)).rejects.toMatchObject({
    code: 'cache-unusable',
    fix: naming(`${cache}/artifacts`, 'GARBOARD_CACHE'),
  });
});

test.each(['../1.34.3', '1.34.3/..', 'v1.34.3', ''])('refuses the version "%s"', async (version) => {
  const store = machine((await releaseSite()).url).open();
  await expect(store.fetch({ ...KUBELET, version })).rejects.toMatchObject({ code: 'invalid-version', exitCode: 3 });
});
