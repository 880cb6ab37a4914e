import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openLocalState } from '../../../src/state/local-state.ts';
import { exec } from '../../../src/system/exec.ts';
import { naming } from '../../support/failures.ts';
import { keysOf } from './keys.ts';

const FILE = 'clusters/one/state.json';

function open() {
  const folder = mkdtempSync(join(tmpdir(), 'garboard-state-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return {
    folder,
    state: openLocalState(join(folder, 'site.yaml')),
    path: (name: string) => join(folder, '.garboard', name),
  };
}

async function remembering() {
  const opened = open();
  await opened.state.remember('prod', keysOf('one'));
  return opened;
}

test('reading, or archiving what is not there, makes nothing', async () => {
  const { folder, state } = open();
  await state.archive('one');
  expect(await state.read()).toEqual([]);
  expect(readdirSync(folder)).toEqual([]);
});

test('keys are kept by UID, under the latest name of their site', async () => {
  const { state, path } = await remembering();
  await state.remember('staging', keysOf('two'));
  await state.remember('renamed', keysOf('one'));
  writeFileSync(path('clusters/.DS_Store'), '');
  expect(await state.read()).toEqual([
    { site: 'renamed', keys: keysOf('one'), since: expect.any(Number) },
    { site: 'staging', keys: keysOf('two'), since: expect.any(Number) },
  ]);
});

test('only the owner can read it', async () => {
  const { path } = await remembering();
  const modes = ['', 'clusters', 'clusters/one', FILE].map((name) => statSync(path(name)).mode & 0o777);
  expect(modes).toEqual([0o700, 0o700, 0o700, 0o600]);
});

test('git ignores it, also after its .gitignore was deleted', async () => {
  const { folder, state, path } = await remembering();
  const untracked = () => exec('git', ['ls-files', '--others', '--exclude-per-directory=.gitignore'], { cwd: folder });
  await exec('git', ['init', '--quiet'], { cwd: folder });
  expect(await untracked()).toBe('');
  rmSync(path('.gitignore'));
  expect(await untracked()).toContain('state.json');
  await state.remember('prod', keysOf('one'));
  expect(await untracked()).toBe('');
});

test('the same keys are not written again', async () => {
  const { state, path } = await remembering();
  const before = statSync(path(FILE)).ino;
  await state.remember('prod', keysOf('one'));
  expect(statSync(path(FILE)).ino).toBe(before);
});

test.each([
  ['empty', () => ''],
  ['truncated', (text: string) => text.slice(0, -20)],
  ['without a CA', (text: string) => text.replace('"etcd"', '"other"')],
  ['from a later release', (text: string) => text.replace('"version": 1', '"version": 2')],
])('a file that is %s is an error that quotes no key', async (_how, damage) => {
  const { state, path } = await remembering();
  writeFileSync(path(FILE), damage(readFileSync(path(FILE), 'utf8')));
  await expect(state.read()).rejects.toMatchObject({
    code: 'local-state-unreadable',
    exitCode: 3,
    message: naming(path(FILE)),
    cause: undefined,
  });
  await expect(state.read()).rejects.not.toThrow(/very-secret|"keys"/);
});

test('an archived cluster is forgotten, and its keys stay in a private folder', async () => {
  const { state, path } = await remembering();
  await state.remember('staging', keysOf('two'));
  await state.archive('one');
  await state.archive('one');
  expect((await state.read()).map(({ site }) => site)).toEqual(['staging']);
  const archived = readdirSync(path('archive')).map((name) => readFileSync(path(`archive/${name}/state.json`), 'utf8'));
  expect(archived.map((text) => JSON.parse(text).keys)).toEqual([keysOf('one')]);
  expect(statSync(path('archive')).mode & 0o777).toBe(0o700);
});

test('a run that keeps no keys notes only the cluster, until that is archived or a run keeps them', async () => {
  const { folder, state, path } = open();
  const keyless = openLocalState(join(folder, 'site.yaml'), false);
  await keyless.remember('prod', keysOf('one'));
  await keyless.remember('staging', keysOf('two'));
  expect(readFileSync(path('clusters/one/name.json'), 'utf8')).toBe('{"version":1,"site":"prod"}\n');
  expect([await state.read(), await state.keylessUid('prod')]).toEqual([[], 'one']);
  await state.archive('one');
  await state.remember('staging', keysOf('two'));
  expect([await state.keylessUid('prod'), readdirSync(path('clusters/two'))]).toEqual([undefined, ['state.json']]);
});
