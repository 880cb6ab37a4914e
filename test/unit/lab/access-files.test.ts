import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ensureSshAccess, removeAccessFiles, requireUsableDirectory } from '../../../src/lab/access-files.ts';
import type { Lab } from '../../../src/lab/layout.ts';
import { openLocalState } from '../../../src/state/local-state.ts';
import { temporaryFolder } from '../artifacts/fixtures.ts';
import { keysOf } from '../state/keys.ts';

const NAMES = ['site.yaml', 'ssh_config', 'known_hosts', 'ssh_key', 'ssh_key.pub'];
const siteAt = (name: string, ip: string) => `name: ${name}\nhosts: [{ name: cp1, ip: ${ip} }]\n`;
const LOCK = JSON.stringify({ format: 1, source: 'upstream', versions: {}, sha256: {} });

function labIn() {
  const directory = join(temporaryFolder(), 'lab');
  mkdirSync(directory);
  const hosts = [{ name: 'cp1', ip: '192.0.2.11' }];
  const lab: Lab = { version: 1, id: 'test', directory, subnet: '192.0.2', base: '', hosts };
  const path = (name: string) => join(directory, name);
  const write = (files: Record<string, string>) => {
    for (const [name, text] of Object.entries(files)) writeFileSync(path(name), text);
  };
  return { lab, path, write, state: openLocalState(path('site.yaml')) };
}

async function usedLab() {
  const made = labIn();
  await ensureSshAccess(made.lab);
  made.write({
    'site.yaml': siteAt('renamed', '192.0.2.11'),
    'site.lock.json': LOCK,
    known_hosts: 'cp1,192.0.2.11 ssh-ed25519 AAAA\n',
    'admin.conf': 'server: https://192.0.2.11:6443\n',
    kubectl: 'a program',
  });
  await made.state.remember('lab', keysOf('former'));
  await made.state.archive('former');
  await made.state.remember('renamed', keysOf('one'));
  return made;
}

test("down removes all that is the lab's, and up may be repeated", async () => {
  const { lab } = await usedLab();
  await ensureSshAccess(lab);
  expect([await removeAccessFiles(lab), existsSync(lab.directory)]).toEqual([[], false]);
});

test('down keeps the keys of another site in the same folder', async () => {
  const { lab, path, state } = await usedLab();
  await state.remember('prod', keysOf('two'));
  expect(await removeAccessFiles(lab)).toEqual([path('.garboard')]);
  expect((await state.read()).map(({ site }) => site)).toEqual(['prod']);
  expect(existsSync(path('.garboard/.gitignore'))).toBe(true);
});

test("down keeps what has taken the place of the lab's files", async () => {
  const { lab, write } = await usedLab();
  write({ 'site.yaml': siteAt('lab', '198.51.100.11'), 'admin.conf': 'server: https://198.51.100.11:6443\n' });
  write(Object.fromEntries(NAMES.slice(1).map((name) => [name, 'mine'])));
  const before = readdirSync(lab.directory, { recursive: true });
  await removeAccessFiles(lab);
  expect(readdirSync(lab.directory, { recursive: true })).toEqual(before);
});

test.each(NAMES)("up of a lab whose folder was made again leaves someone's %s alone", async (name) => {
  const { lab, path, write } = labIn();
  write({ [name]: 'mine' });
  await expect(ensureSshAccess(lab)).rejects.toMatchObject({ code: 'lab-directory', exitCode: 3 });
  expect([readdirSync(lab.directory), readFileSync(path(name), 'utf8')]).toEqual([[name], 'mine']);
});

test('a new lab does not take the name of a link that leads nowhere', () => {
  const { lab, path } = labIn();
  symlinkSync('unmounted/site.yaml', path('site.yaml'));
  expect(() => requireUsableDirectory(lab)).toThrow(expect.objectContaining({ code: 'lab-directory' }));
});
