import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { StoreOptions } from '../../../src/artifacts/artifact-store.ts';
import { writeSelfUnpacking } from '../../../src/artifacts/nodejs/self-unpacking.ts';
import { openArtifactStore } from '../../../src/artifacts/store/open.ts';
import { withOwnFiles } from '../../../src/artifacts/store/own-files.ts';
import { exec, tryExec } from '../../../src/system/exec.ts';
import { type Architecture, NODEJS_VERSION, nodeRef } from '../../../src/versions/software.ts';
import { failure, naming } from '../../support/failures.ts';
import { smallBundle } from '../bundle/fixtures.ts';
import { sha256, temporaryFolder } from './fixtures.ts';
import { NODE_FOLDER, program, releaseSite } from './release-site.ts';

/** Each call of `node` is another command of one operator. */
function operator(settings: Pick<StoreOptions, 'source' | 'mirror' | 'bundle'> & { node?: string }) {
  const folder = temporaryFolder();
  const lockFile = join(folder, 'site.lock.json');
  async function node(arch: Architecture = 'amd64') {
    const store = openArtifactStore({ ...settings, cache: join(folder, 'cache'), lockFile, onProgress() {} });
    const files = withOwnFiles(store, settings);
    const version = await files.nodeVersion();
    const { path } = await files.fetch(nodeRef(version, arch));
    return { version, path, text: readFileSync(path, 'utf8') };
  }
  return { node, locked: () => (existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, 'utf8')).sha256 : {}) };
}

test.each(['amd64', 'arm64'] as const)(
  'takes the pinned release for %s from the mirror, and locks it',
  async (arch) => {
    const { node, locked } = operator({ source: 'upstream', mirror: (await releaseSite()).url });
    expect(await node(arch)).toMatchObject({ version: NODEJS_VERSION, text: program('node', arch) });
    expect(locked()).toEqual({ [`nodejs/${NODEJS_VERSION}/${arch}/node`]: sha256(program('node', arch)) });
  },
);

test('refuses an altered release, and says what to do about a missing one', async () => {
  const { url, files } = await releaseSite();
  const { node } = operator({ source: 'upstream', mirror: url });
  files.set(`${NODE_FOLDER}/node-v${NODEJS_VERSION}-linux-x64.tar.gz`, 'altered');
  await expect(node()).rejects.toMatchObject({ code: 'checksum-mismatch' });
  files.delete(`${NODE_FOLDER}/SHASUMS256.txt`);
  await expect(node()).rejects.toMatchObject({ code: 'version-unavailable', fix: naming('artifacts.node') });
});

test('artifacts.node takes its place, under a name of its own', async () => {
  const path = join(temporaryFolder(), 'node');
  const { node, locked } = operator({ source: 'upstream', mirror: (await releaseSite()).url, node: path });
  await expect(node()).rejects.toMatchObject({ code: 'runtime-unfit', fix: naming('artifacts.node') });
  writeFileSync(path, 'own');
  expect(await node()).toMatchObject({ version: expect.stringMatching(/^custom-/), text: 'own' });
  expect(locked()).toEqual({});
});

const OPERATORS = { path: 'garboard/node/bin/node', content: Buffer.from("the operator's") };

test('a bundle supplies the version that it was made with, even after damage to the cache', async () => {
  const forHosts = { path: 'artifacts/nodejs/24.1.0/amd64/node', content: Buffer.from("the hosts'") };
  const { node, locked } = operator({ source: 'bundle', bundle: (await smallBundle({}, [OPERATORS, forHosts])).path });
  writeFileSync((await node()).path, 'the ghosts');
  expect(await node()).toMatchObject({ version: '24.1.0', text: "the hosts'" });
  expect(locked()).toEqual({ 'nodejs/24.1.0/amd64/node': sha256("the hosts'") });
});

test('a bundle of 0.2.1 supplies its own Node.js, to the hosts that can run it', async () => {
  const { node, locked } = operator({ source: 'bundle', bundle: (await smallBundle({}, [OPERATORS])).path });
  expect(await node()).toMatchObject({ version: '20.20.2', text: "the operator's" });
  expect(locked()).toEqual({});
  await expect(node('arm64')).rejects.toMatchObject({
    ...failure('bundle-lacks', 'arm64', 'linux-x64'),
    fix: naming('artifacts.node'),
  });
});

async function pack(path: string, library: string) {
  const root = temporaryFolder();
  for (const folder of ['bin', 'lib']) mkdirSync(join(root, folder));
  writeFileSync(join(root, 'bin/tool'), '#!/bin/sh\ncat "$(dirname "$0")/../lib/data" -; printf "<%s>" "$@"');
  writeFileSync(join(root, 'lib/data'), library);
  await writeSelfUnpacking(path, root, 'bin/tool', ['lib/data']);
}

test('a self-unpacking file has the same bytes each time, and many may start it at once', async () => {
  const [path, again] = [join(temporaryFolder(), 'a tool'), join(temporaryFolder(), 'tool')];
  await Promise.all([pack(path, 'one '), pack(again, 'one ')]);
  expect(readFileSync(path)).toEqual(readFileSync(again));
  const outputs = await Promise.all(Array.from({ length: 8 }, () => exec(path, ['a b', 'c'], { input: 'input' })));
  expect(new Set(outputs)).toEqual(new Set(['one input<a b><c>']));
});

test('a self-unpacking file runs nothing that another left, and nothing that is cut short', async () => {
  const path = join(temporaryFolder(), 'tool');
  await pack(path, 'one');
  await exec(path, [], { input: '' });
  await pack(path, 'two');
  truncateSync(path, statSync(path).size - 1);
  expect(await tryExec(path, [], { input: '' })).toMatchObject({ code: 1, stdout: '' });
  await pack(path, 'two');
  expect(await exec(path, [], { input: '' })).toBe('two<>');
  expect(readdirSync(`${path}.unpacked`)).toHaveLength(1);
});
