import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { openCache } from '../../../src/artifacts/cache.ts';
import { openLockFile } from '../../../src/artifacts/lock-file.ts';
import type { Change } from '../../../src/cli/shared/carry-out.ts';
import { requirePlanOutput, writeSavedPlan } from '../../../src/cli/shared/saved-plan-file.ts';
import { withTimeline } from '../../../src/cli/shared/timeline.ts';
import { writeArchive } from '../../../src/diagnose/archive.ts';
import type { SavedPlan } from '../../../src/plan/saved-plan.ts';
import { removeStackFile, writeStackFile } from '../../../src/schema/stack-file.ts';
import { openLocalState } from '../../../src/state/local-state.ts';
import { writeOutput } from '../../../src/system/output-file.ts';
import { temporaryFolder } from '../artifacts/fixtures.ts';
import { KUBELET } from '../artifacts/release-site.ts';
import { keysOf } from '../state/keys.ts';

const PLAN: SavedPlan = { version: 1, site: 'prod', siteDigest: 'a', cluster: null, allow: [], steps: [] };
const DIGEST = 'a'.repeat(64);

const OCCUPANTS: Record<string, (path: string) => void> = {
  'a site file': (path) => writeFileSync(path, 'kind: Site\n'),
  'other JSON': (path) => writeFileSync(path, '{"version": 1, "site": "prod", "keys": {}}'),
  'another SVG': (path) => writeFileSync(path, '<svg xmlns="http://www.w3.org/2000/svg">\n<style></style></svg>'),
  'a folder': (path) => mkdirSync(path),
  'a FIFO': (path) => void execFileSync('mkfifo', [path]),
  'a dangling link': (path) => symlinkSync('nowhere', path),
  'a symbolic link': (path) => (writeFileSync(`${path}.real`, 'mine'), symlinkSync(`${path}.real`, path)),
  'a hard link': (path) => (writeFileSync(`${path}.real`, 'mine'), linkSync(`${path}.real`, path)),
};

/** Differs if anything in the folder was written, replaced or left behind. */
const contentsOf = (folder: string) =>
  readdirSync(folder).map((name) => {
    const { ino, size, mode, mtimeMs } = lstatSync(join(folder, name));
    return { name, ino, size, mode, mtimeMs };
  });

const drawTimeline = (path: string, run = vi.fn<Change['run']>()) =>
  withTimeline(path, 'apply of prod', run)({ approve: () => true });

describe.each(Object.entries(OCCUPANTS))('%s stays', (_, make) => {
  async function expectRefused(name: string, work: (path: string, folder: string) => Promise<unknown>, error: object) {
    const folder = temporaryFolder();
    make(join(folder, name));
    const before = contentsOf(folder);
    await expect(work(join(folder, name), folder)).rejects.toMatchObject(error);
    expect(contentsOf(folder)).toEqual(before);
  }

  test('for a saved plan, both early and at the write', async () => {
    await expectRefused('out', requirePlanOutput, { code: 'output-exists', exitCode: 3 });
    await expectRefused('out', (path) => writeSavedPlan(path, PLAN), { code: 'output-exists', exitCode: 3 });
  });

  test('for a timeline, and the run does not begin', async () => {
    const run = vi.fn<Change['run']>();
    await expectRefused('out', (path) => drawTimeline(path, run), { code: 'invalid-output', exitCode: 3 });
    expect(run).not.toHaveBeenCalled();
  });

  test('for the lock file', () =>
    expectRefused('site.lock.json', (path) => openLockFile(path, 'upstream').record(KUBELET, DIGEST), {
      code: expect.stringMatching(/^lock-file-/),
    }));

  test('for the stack file', () =>
    expectRefused(
      'site.stack.json',
      (_path, folder) =>
        writeStackFile(join(folder, 'site.yaml'), {
          version: 1,
          stack: { name: 'prod', id: '1', project: 'p' },
          cloud: { authUrl: 'https://keystone.example' },
          hosts: {},
        }),
      { code: expect.any(String) },
    ));
});

test('a file that takes the name while the output is written stays', async () => {
  const path = join(temporaryFolder(), 'out');
  writeFileSync(path, 'ours');
  const output = { path, what: 'a test', replaces: (text: string) => text === 'ours' };
  await expect(writeOutput(output, async () => writeFileSync(path, 'mine'))).rejects.toMatchObject({
    code: 'output-exists',
  });
  expect(readFileSync(path, 'utf8')).toBe('mine');
});

test('a file that takes the name of the archive while the hosts are read stays', async () => {
  const path = join(temporaryFolder(), 'out');
  const collect = async () => {
    rmSync(path);
    writeFileSync(path, 'mine');
    return { contents: new Map() };
  };
  await expect(writeArchive(path, collect)).rejects.toMatchObject({ code: 'file-exists' });
  expect(readFileSync(path, 'utf8')).toBe('mine');
});

test('a plan replaces an empty file and a plan, keeps their mode, and leaves a hard link as it was', async () => {
  const path = join(temporaryFolder(), 'out');
  writeFileSync(path, '');
  chmodSync(path, 0o600);
  await writeSavedPlan(path, PLAN);
  linkSync(path, `${path}.reviewed`);
  await requirePlanOutput(path);
  await writeSavedPlan(path, { ...PLAN, site: 'next' });
  const sites = [path, `${path}.reviewed`].map((each) => JSON.parse(readFileSync(each, 'utf8')).site);
  expect([sites, lstatSync(path).mode & 0o777]).toEqual([['next', 'prod'], 0o600]);
});

test("a plan's folder is made only when it is saved", async () => {
  const folder = join(temporaryFolder(), 'plans');
  await requirePlanOutput(join(folder, 'prod/out'));
  expect(existsSync(folder)).toBe(false);
  await writeSavedPlan(join(folder, 'prod/out'), PLAN);
  expect(readdirSync(join(folder, 'prod'))).toEqual(['out']);
});

test('a timeline replaces a timeline', async () => {
  const path = join(temporaryFolder(), 'run.svg');
  writeFileSync(path, readFileSync(new URL('../cli/golden/timeline.svg', import.meta.url)));
  await drawTimeline(path);
  expect(readFileSync(path, 'utf8')).toContain('>apply of prod:');
});

test('a lock file that is a symbolic link stays one', async () => {
  const [shared, link] = [join(temporaryFolder(), 'shared.json'), join(temporaryFolder(), 'site.lock.json')];
  await openLockFile(shared, 'upstream').record({ ...KUBELET, arch: 'arm64' }, DIGEST);
  symlinkSync(shared, link);
  await openLockFile(link, 'upstream').record(KUBELET, DIGEST);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
  expect(Object.keys(JSON.parse(readFileSync(shared, 'utf8')).sha256)).toHaveLength(2);
});

test('only a stack file is removed as one', async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'site.stack.json'), 'mine');
  await expect(removeStackFile(join(folder, 'site.yaml'))).rejects.toMatchObject({ code: 'stack-file-unreadable' });
  expect(readdirSync(folder)).toEqual(['site.stack.json']);
});

test("local state replaces neither the user's .gitignore nor a file that is no state", async () => {
  const folder = temporaryFolder();
  const [gitignore, file] = ['.gitignore', 'clusters/one/state.json'].map((name) => join(folder, '.garboard', name));
  const state = openLocalState(join(folder, 'site.yaml'));
  await state.remember('prod', keysOf('one'));
  writeFileSync(gitignore, '*\n!README\n');
  await state.remember('renamed', keysOf('one'));
  writeFileSync(file, 'mine');
  await expect(state.remember('prod', keysOf('one'))).rejects.toMatchObject({ code: 'local-state-unreadable' });
  expect([gitignore, file].map((path) => readFileSync(path, 'utf8'))).toEqual(['*\n!README\n', 'mine']);
});

test("the cache does not take a file of this machine to which a package's link leads", async () => {
  const [root, mine] = [temporaryFolder(), join(temporaryFolder(), 'kubelet')];
  mkdirSync(join(root, 'tmp'));
  writeFileSync(mine, 'mine');
  symlinkSync(mine, join(root, 'tmp/kubelet'));
  await expect(
    openCache(root, 'packages').add({ ref: KUBELET, path: join(root, 'tmp/kubelet') }),
  ).rejects.toMatchObject({
    code: 'archive-unusable',
  });
  expect(readFileSync(mine, 'utf8')).toBe('mine');
});
