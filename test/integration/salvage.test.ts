import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { beforeAll, expect, inject, type TestContext, test, vi } from 'vitest';
import { openArtifactStore } from '../../src/artifacts/store/open.ts';
import { SALVAGE } from '../../src/cluster/observed.ts';
import { commitWholeLog } from '../../src/etcd/wal.ts';
import { sshHost } from '../../src/host/ssh-host.ts';
import { OWN_ARCH } from '../../src/system/arch.ts';
import { PACKAGED_VERSIONS } from '../../src/versions/resolve.ts';
import { hostOf, siteOf } from '../model/sites.ts';
import { freePort } from '../support/free-port.ts';

const bin = mkdtempSync(join(inject('scratch'), 'salvage-bin-'));

beforeAll(async () => {
  const store = openArtifactStore({ source: 'packages', lockFile: join(bin, 'site.lock.json'), onProgress() {} });
  for (const file of ['etcd', 'etcdctl', 'etcdutl']) {
    const { path } = await store.fetch({ component: 'etcd', version: PACKAGED_VERSIONS.etcd, arch: OWN_ARCH, file });
    symlinkSync(path, join(bin, file));
  }
});

/** Runs the hosts' scripts here, in a mount namespace whose folders are the test's. */
const shellIn = (root: string) => ({
  async run(script, { sink } = {}) {
    const binds = 'mount --bind "$0/lib" /var/lib && mount --bind "$0/run" /run && mount --bind "$1" /usr/local/bin';
    const child = spawn('unshare', ['--mount', 'bash', '-c', `${binds} && exec bash -s`, root, bin]);
    child.stdin.end(`{\n${script}\n}\n`);
    const printed = sink ? pipeline(child.stdout, sink).then(() => '') : text(child.stdout);
    const [stdout, stderr, [code]] = await Promise.all([printed, text(child.stderr), once(child, 'close')]);
    return { code, stdout, stderr };
  },
});

async function post(url: string, path: string, body: object) {
  const response = await fetch(`${url}/v3/${path}`, { method: 'POST', body: JSON.stringify(body) });
  expect(response.status).toBe(200);
  return response.json();
}

/** A host with folders and etcd processes of its own. The tests mostly wait for elections, so they run concurrently. */
function testHost({ onTestFinished }: TestContext) {
  const root = mkdtempSync(join(inject('scratch'), 'salvage-'));
  const data = join(root, 'lib/etcd');
  for (const folder of ['run/garboard', 'lib']) mkdirSync(join(root, folder), { recursive: true });
  writeFileSync(join(root, 'run/garboard/run'), '');
  const host = sshHost({ name: 'cp1', ip: '127.0.0.1' }, shellIn(root), siteOf([hostOf('cp1', 'ce')]), 1);
  let running: ChildProcess[] = [];
  onTestFinished(async () => {
    await killAll();
    rmSync(root, { recursive: true });
  });

  async function killAll() {
    const closed = running.map((child) => once(child, 'close'));
    for (const child of running) child.kill('SIGKILL');
    running = [];
    await Promise.all(closed);
  }

  async function startMembers(folders: string[]) {
    const members = [];
    for (const [index, folder] of folders.entries()) {
      const [url, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
      members.push({ name: `m${index}`, folder, url, peer });
    }
    const cluster = members.map(({ name, peer }) => `${name}=${peer}`).join();
    for (const { name, folder, url, peer } of members) {
      const flags = `name=${name} data-dir=${folder} listen-client-urls=${url} advertise-client-urls=${url} listen-peer-urls=${peer} initial-advertise-peer-urls=${peer} initial-cluster=${cluster}`;
      running.push(
        spawn(
          join(bin, 'etcd'),
          flags.split(' ').map((flag) => `--${flag}`),
          { stdio: 'ignore', env: {} },
        ),
      );
    }
    for (const { url } of members)
      await vi.waitFor(() => post(url, 'kv/range', { key: 'AA==' }), { timeout: 60_000, interval: 100 });
    return members;
  }

  /** Kills a cluster right after one member has acknowledged a write, and leaves that member's data as the host's. */
  async function surviveAs(role: string) {
    const members = await startMembers([0, 1, 2].map((index) => join(root, 'members', String(index))));
    const statuses = await Promise.all(members.map(({ url }) => post(url, 'maintenance/status', {})));
    const survivor =
      members[statuses.findIndex(({ leader, header }) => (leader === header.member_id) === (role === 'leader'))];
    for (const value of ['earlier', 'acknowledged'])
      await post(survivor.url, 'kv/put', { key: btoa('last'), value: btoa(value) });
    await killAll();
    renameSync(survivor.folder, data);
  }

  async function recoveredValue() {
    await host.salvageEtcd();
    rmSync(data, { recursive: true });
    await host.restoreEtcd({ source: SALVAGE, token: 'recovered', revisionBump: 1000 });
    const [{ url }] = await startMembers([data]);
    return atob((await post(url, 'kv/range', { key: btoa('last') })).kvs[0].value);
  }

  function changeLog(change: (log: Buffer) => void) {
    const folder = join(data, 'member/wal');
    const path = join(folder, readdirSync(folder).find((name) => name.endsWith('.wal')) ?? '');
    const log = readFileSync(path);
    change(log);
    writeFileSync(path, log);
  }

  return { host, surviveAs, recoveredValue, changeLog };
}

test.concurrent.for(Array.from({ length: 20 }, (_, run) => [run + 1, run % 2 ? 'follower' : 'leader'] as const))(
  'run %i: a write that the %s acknowledged just before SIGKILL is kept',
  async ([, role], context) => {
    const { surviveAs, recoveredValue } = testHost(context);
    await surviveAs(role);
    expect(await recoveredValue()).toBe('acknowledged');
  },
);

test.concurrent('half of a write at the end of the log is dropped, and nothing before it', async (context) => {
  const { surviveAs, recoveredValue, changeLog } = testHost(context);
  await surviveAs('leader');
  changeLog((log) => {
    const { offset } = commitWholeLog('0000000000000000-0000000000000000.wal', log);
    log.writeUIntLE(4096, offset, 6);
    log.fill(0x2a, offset + 8, offset + 100);
  });
  expect(await recoveredValue()).toBe('acknowledged');
});

test.concurrent('a log that is damaged before its end is not cut there', async (context) => {
  const { host, surviveAs, changeLog } = testHost(context);
  await surviveAs('leader');
  changeLog((log) => log.write('E', log.indexOf('earlier')));
  await expect(host.salvageEtcd()).rejects.toMatchObject({ code: 'log-damaged' });
});
