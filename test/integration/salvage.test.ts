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
import { afterEach, beforeAll, expect, inject, test, vi } from 'vitest';
import { openArtifactStore } from '../../src/artifacts/store/open.ts';
import { SALVAGE } from '../../src/cluster/observed.ts';
import { commitWholeLog } from '../../src/etcd/wal.ts';
import { sshHost } from '../../src/host/ssh-host.ts';
import { OWN_ARCH } from '../../src/system/arch.ts';
import { PACKAGED_VERSIONS } from '../../src/versions/resolve.ts';
import { hostOf, siteOf } from '../model/sites.ts';
import { freePort } from '../support/free-port.ts';

const root = mkdtempSync(join(inject('scratch'), 'salvage-'));
const DATA = join(root, 'lib/etcd');
let running: ChildProcess[] = [];

/** Runs the hosts' scripts here, in a mount namespace whose folders are the test's. */
const shell = {
  async run(script, { sink } = {}) {
    const binds =
      'mount --bind "$0/lib" /var/lib && mount --bind "$0/run" /run && mount --bind "$0/bin" /usr/local/bin';
    const child = spawn('unshare', ['--mount', 'bash', '-c', `${binds} && exec bash -s`, root]);
    child.stdin.end(`{\n${script}\n}\n`);
    const printed = sink ? pipeline(child.stdout, sink).then(() => '') : text(child.stdout);
    const [stdout, stderr, [code]] = await Promise.all([printed, text(child.stderr), once(child, 'close')]);
    return { code, stdout, stderr };
  },
};
const host = sshHost({ name: 'cp1', ip: '127.0.0.1' }, shell, siteOf([hostOf('cp1', 'ce')]), 1);

beforeAll(async () => {
  for (const folder of ['bin', 'run/garboard', 'lib']) mkdirSync(join(root, folder), { recursive: true });
  writeFileSync(join(root, 'run/garboard/run'), '');
  const store = openArtifactStore({ source: 'packages', lockFile: join(root, 'site.lock.json'), onProgress() {} });
  for (const file of ['etcd', 'etcdctl', 'etcdutl']) {
    const { path } = await store.fetch({ component: 'etcd', version: PACKAGED_VERSIONS.etcd, arch: OWN_ARCH, file });
    symlinkSync(path, join(root, 'bin', file));
  }
});

async function killAll() {
  const closed = running.map((child) => once(child, 'close'));
  for (const child of running) child.kill('SIGKILL');
  running = [];
  await Promise.all(closed);
}

afterEach(async () => {
  await killAll();
  for (const folder of ['members', 'lib/etcd', 'lib/garboard'])
    rmSync(join(root, folder), { recursive: true, force: true });
});

async function post(url: string, path: string, body: object) {
  const response = await fetch(`${url}/v3/${path}`, { method: 'POST', body: JSON.stringify(body) });
  expect(response.status).toBe(200);
  return response.json();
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
        join(root, 'bin/etcd'),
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
  renameSync(survivor.folder, DATA);
}

async function recoveredValue() {
  await host.salvageEtcd();
  rmSync(DATA, { recursive: true });
  await host.restoreEtcd({ source: SALVAGE, token: 'recovered', revisionBump: 1000 });
  const [{ url }] = await startMembers([DATA]);
  return atob((await post(url, 'kv/range', { key: btoa('last') })).kvs[0].value);
}

function changeLog(change: (log: Buffer) => void) {
  const folder = join(DATA, 'member/wal');
  const path = join(folder, readdirSync(folder).find((name) => name.endsWith('.wal')) ?? '');
  const log = readFileSync(path);
  change(log);
  writeFileSync(path, log);
}

test.each(Array.from({ length: 20 }, (_, run) => [run + 1, run % 2 ? 'follower' : 'leader']))(
  'run %i: a write that the %s acknowledged just before SIGKILL is kept',
  async (_run, role) => {
    await surviveAs(role);
    expect(await recoveredValue()).toBe('acknowledged');
  },
);

test('half of a write at the end of the log is dropped, and nothing before it', async () => {
  await surviveAs('leader');
  changeLog((log) => {
    const { offset } = commitWholeLog('0000000000000000-0000000000000000.wal', log);
    log.writeUIntLE(4096, offset, 6);
    log.fill(0x2a, offset + 8, offset + 100);
  });
  expect(await recoveredValue()).toBe('acknowledged');
});

test('a log that is damaged before its end is not cut there', async () => {
  await surviveAs('leader');
  changeLog((log) => log.write('E', log.indexOf('earlier')));
  await expect(host.salvageEtcd()).rejects.toMatchObject({ code: 'log-damaged' });
});
