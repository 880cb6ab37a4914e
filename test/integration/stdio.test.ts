import { once } from 'node:events';
import { lstatSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { tryExec } from '../../src/system/exec.ts';
import { buildCli } from '../support/cli.ts';
import { closeTerminalAt } from '../support/terminal.ts';

const root = mkdtempSync(join(tmpdir(), 'garboard-stdio-'));
await buildCli(join(root, 'build'));
const CLI = join(root, 'build/garboard.mjs');

/** Stands for a host that takes the connection and says nothing. */
const connections: Socket[] = [];
const mute = createServer((socket) => connections.push(socket.on('error', () => {}))).listen(0, '127.0.0.1');
await once(mute, 'listening');
afterAll(() => {
  for (const socket of connections) socket.destroy();
  mute.close();
  rmSync(root, { recursive: true });
});

const siteWith = (connect: number) => `apiVersion: garboard/v1
kind: Site
name: prod
versions: { kubernetes: 1.34.3 }
timeouts: { connect: ${connect}s }
hosts:
  - name: cp1
    ip: 192.0.2.11
    roles: [control-plane, etcd]
    ssh: { address: 127.0.0.1, port: ${(mute.address() as AddressInfo).port}, configFile: ./ssh_config }
`;

function operator(connect = 1) {
  const cwd = mkdtempSync(join(root, 'case-'));
  writeFileSync(join(cwd, 'site.yaml'), siteWith(connect));
  writeFileSync(join(cwd, 'ssh_config'), '');
  // `disk` is a file system of 4 KiB that only this shell sees.
  const prelude = `set -o pipefail; umask 022; mkdir -p disk; mount -t tmpfs -o size=4k none disk
    garboard() { "$NODE" "$CLI" "$@"; }`;
  const env = { NODE: process.execPath, CLI, GARBOARD_CACHE: join(cwd, 'cache') };
  return {
    path: (name: string) => join(cwd, name),
    shell: (line: string) => tryExec('unshare', ['--mount', 'bash', '-c', `${prelude}\n${line}`], { cwd, env }),
  };
}

test.each([
  ['a partial write', 'garboard schema > disk/out'],
  ['a full disk', 'echo > disk/filler; garboard validate > disk/out'],
  ['help on a full disk', 'echo > disk/filler; garboard plan --help > disk/out'],
  ['a JSON error on a full disk', 'echo > disk/filler; garboard validate -f absent --json > disk/out'],
])('%s is exit 1, with the cause', async (_, line) => {
  expect(await operator().shell(line)).toMatchObject({ code: 1, stderr: expect.stringContaining('ENOSPC') });
});

test('a file gets all of the output', async () => {
  const { shell, path } = operator();
  const { stdout } = await shell('garboard schema; garboard schema > out');
  expect(readFileSync(path('out'), 'utf8')).toBe(stdout);
});

test('a closed pipe is quiet', async () => {
  const line = 'mkfifo closed; { read -r < closed; garboard schema; } | { exec <&-; echo > closed; }';
  expect(await operator().shell(line)).toEqual({ code: 0, stdout: '', stderr: '' });
});

test.each(['kubeconfig', 'join-script w1', 'join-script w1 --token --json'])(
  '%s makes its file private before it asks a host, and leaves the mode of a FIFO',
  async (command) => {
    const { shell, path } = operator();
    await shell(`garboard ${command} > out; mkfifo fifo; cat fifo & garboard ${command} > fifo; wait`);
    expect(['out', 'fifo'].map((name) => statSync(path(name)).mode & 0o777)).toEqual([0o600, 0o644]);
  },
);

test('a file that cannot be made private gets no credential', async () => {
  const { shell, path } = operator();
  const asked = connections.length;
  const line = 'touch out; chown 65534 out; setpriv --bounding-set -fowner "$NODE" "$CLI" kubeconfig > out';
  expect(await shell(line)).toMatchObject({ code: 1, stderr: expect.stringContaining('EPERM') });
  expect([readFileSync(path('out'), 'utf8'), connections.length]).toEqual(['', asked]);
});

test.each([
  'plan --out',
  'apply --yes --timeline',
  'backup --output',
  'diagnose --output',
  'bundle --output',
  'init -f',
])('%s replaces neither the site file nor a device, and asks no host', async (command) => {
  const { shell, path } = operator();
  const asked = connections.length;
  const { stdout } = await shell(
    `mknod null c 1 3; for name in site.yaml null; do garboard ${command} $name; echo $?; done`,
  );
  expect([stdout, connections.length]).toEqual(['3\n3\n', asked]);
  expect([readFileSync(path('site.yaml'), 'utf8'), lstatSync(path('null')).isCharacterDevice()]).toEqual([
    siteWith(1),
    true,
  ]);
});

test('a timeline that cannot be saved is reported beside the outcome of the run', async () => {
  const { code, stdout, stderr } = await operator().shell(
    'echo > disk/filler; garboard apply --yes --json --timeline disk/run.svg',
  );
  expect([code, JSON.parse(stdout).unreachable]).toEqual([1, ['cp1']]);
  expect(stderr).toContain('disk/run.svg');
});

test('closing the terminal ends apply in order, with exit 1', async () => {
  const { path } = operator(60);
  const args = [CLI, 'apply', '-f', path('site.yaml'), '--timeline', path('run.svg')];
  expect(await closeTerminalAt(/Reading the hosts/, args)).toBe(1);
  // It is drawn last of all, so the second SIGHUP did not cut the run short.
  expect(readFileSync(path('run.svg'), 'utf8')).toContain('</svg>');
});
