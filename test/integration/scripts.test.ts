import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeSelfUnpacking } from '../../src/artifacts/nodejs/self-unpacking.ts';
import { TEARDOWNS } from '../../src/host/declarations.ts';
import { scriptOf } from '../../src/host/script.ts';
import { userDataOf } from '../../src/openstack/template/user-data.ts';
import { sha256Of } from '../../src/system/digest.ts';
import { tryExec } from '../../src/system/exec.ts';

const SCRIPTS = new URL('../../src/host/scripts/', import.meta.url);
const INSTALLED = new URL('../../src/components/', import.meta.url);
const CLEAN = { code: 0, stdout: '', stderr: '' };

const shellcheck = (input: string, ...options: string[]) =>
  tryExec('shellcheck', ['--norc', '--shell=bash', ...options, '-'], { input });

test.each(readdirSync(SCRIPTS).filter((name) => name !== 'common.sh'))('%s is clean as it is sent', async (name) => {
  expect(await shellcheck(scriptOf(readFileSync(new URL(name, SCRIPTS), 'utf8'), 'run-id', []))).toEqual(CLEAN);
});

test('the teardowns are clean as they are sent', async () => {
  const library = readFileSync(new URL('remove.sh', SCRIPTS), 'utf8') + TEARDOWNS;
  expect(await shellcheck(scriptOf(library, 'run-id', []))).toEqual(CLEAN);
});

// These are put together with others first. `agent.test.ts` checks what comes of the join script's.
const PARTS = /^agent\/|teardown/;

test.each(readdirSync(INSTALLED, { recursive: true }).filter((name) => name.endsWith('.sh') && !PARTS.test(name)))(
  '%s is clean as it is installed',
  async (name) => {
    expect(await shellcheck(readFileSync(new URL(name, INSTALLED), 'utf8'))).toEqual(CLEAN);
  },
);

test("a cloud machine's user data is clean", async () => {
  const { str_replace } = userDataOf('handle', [['/dev/disk/garboard/etcd', 'volume']], 'a CA') as { str_replace };
  expect(await shellcheck(str_replace.template)).toEqual(CLEAN);
});

test('a fault in a script is found', async () => {
  expect(await shellcheck(scriptOf('show() { echo $1; }', 'run-id', []))).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('SC2086'),
  });
});

test('a folder that is a link is not emptied through a volume that is bound from the same disk', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'garboard remove-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const script = scriptOf(readFileSync(new URL('remove.sh', SCRIPTS), 'utf8'), 'run-id', [
    ['cd', folder],
    'mkdir -p disk/kubelet/pod disk/volume && touch disk/volume/precious && ln -s disk/kubelet kubelet',
    'mount --bind disk/volume kubelet/pod',
    ['remove_folders', join(folder, 'kubelet')],
  ]);
  expect(await tryExec('unshare', ['--mount', 'bash'], { input: script })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cannot be emptied while these are mounted'),
  });
  expect(readdirSync(join(folder, 'disk/volume'))).toEqual(['precious']);
});

test("the end of an adoption deletes the kubelet's former credentials, also beside a folder of its own", async () => {
  const library = ['predecessor.sh', 'adoption.sh'].map((name) => readFileSync(new URL(name, SCRIPTS), 'utf8'));
  const script = scriptOf(library.join('\n'), 'run-id', [
    'for folder in /var/lib /etc /run; do mount -t tmpfs none "$folder"; done',
    'KUBELET_DATA=/var/lib/elsewhere; is_our_unit() { true; }',
    'mkdir -p /var/lib/kubelet/pki && cd /var/lib/kubelet && touch config.yaml pki/kubelet-client-current.pem other',
    ['forget_predecessors'],
    'find . -type f',
  ]);
  expect(await tryExec('unshare', ['--mount', 'bash'], { input: script })).toEqual({ ...CLEAN, stdout: './other\n' });
});

/** Pushes a Node.js that exits with `status` to an empty host, and prints what /opt holds then, and after a prune. */
async function pushNode(status: number) {
  const folder = mkdtempSync(join(tmpdir(), 'garboard-node-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [file, path] = [join(folder, 'node'), '/opt/garboard/nodejs/1.0.0/node'];
  mkdirSync(join(folder, 'bin'));
  writeFileSync(join(folder, 'bin/node'), `#!/bin/sh\nexit ${status}\n`);
  await writeSelfUnpacking(file, folder, 'bin/node', []);
  const bytes = readFileSync(file);
  const library = ['files.sh', 'remove.sh'].map((name) => readFileSync(new URL(name, SCRIPTS), 'utf8')).join('');
  const script = scriptOf(library, 'run-id', [
    'for folder in /opt /run /var/lib; do mount -t tmpfs none "$folder"; done',
    'mkdir -p "$RUNTIME" "$STATE"; echo "$RUN_ID" > "$RUNTIME/run"',
    `trap 'echo left: $(find /opt -type f)' EXIT`,
    `stage_binary ${path} 755 recipe ${bytes.length} ${sha256Of(bytes)} < ${file}`,
    'commit_files; find /opt -type f | sort',
    ['remove_files', path],
  ]);
  return tryExec('unshare', ['--mount', 'bash'], { input: script });
}

test('Node.js is unpacked as it arrives, and a prune takes that too', async () => {
  const { code, stdout } = await pushNode(0);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^\S+\/node\n\S+\/node\.unpacked\/\w+\/bin\/node\nleft:\n$/);
});

test('a Node.js that cannot run on the host is not installed', async () => {
  expect(await pushNode(126)).toEqual({
    code: 1,
    stdout: 'left:\n',
    stderr: expect.stringContaining('artifacts.node'),
  });
});

/** Writes garboard's file and link twice, the second time with the ledger lost, and then removes them. */
async function replaceAndRemove(setUp: string) {
  const library = ['files.sh', 'remove.sh'].map((name) => readFileSync(new URL(name, SCRIPTS), 'utf8')).join('');
  const show = 'echo "$(readlink /opt/link || cat /opt/link)|$(tail -n 1 /opt/file)"';
  const write = `(keep_original /opt/link; keep_original /opt/file; stage_link /opt/link recipe /opt/garboard/ours
    stage_text $'# Written by garboard.\\nours' /opt/file text 644 recipe stamp -; commit_files)`;
  const script = scriptOf(library, 'run-id', [
    'for folder in /opt /run /var/lib; do mount -t tmpfs none "$folder"; done',
    'mkdir -p "$RUNTIME" "$STATE"; echo "$RUN_ID" > "$RUNTIME/run"',
    setUp,
    write,
    'rm "$LEDGER"',
    write,
    show,
    'remove_files /opt/link /opt/file',
    show,
  ]);
  return (await tryExec('unshare', ['--mount', 'bash'], { input: script })).stdout;
}

test.each([
  ['files', 'echo program > /opt/link; echo theirs > /opt/file', 'program|theirs'],
  ['links', 'ln -s /nowhere /opt/link; echo theirs > /opt/real; ln -s real /opt/file', '/nowhere|theirs'],
  ['nothing', ':', '|'],
])('what a shared path held comes back: %s', async (_what, setUp, after) => {
  expect(await replaceAndRemove(setUp)).toBe(`/opt/garboard/ours|ours\n${after}\n`);
});
