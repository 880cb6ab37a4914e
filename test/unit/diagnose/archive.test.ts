import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { writeArchive } from '../../../src/diagnose/archive.ts';

const folder = mkdtempSync(join(tmpdir(), 'garboard-diagnose-'));
afterAll(() => rmSync(folder, { recursive: true }));
const tar = (...args: string[]) => execFileSync('tar', args, { encoding: 'utf8' });

test('tar reads it, no name leaves its folder, and it is private', async () => {
  const [path, long] = [join(folder, 'whole.tar.gz'), `hosts/${'n'.repeat(300)}.txt`];
  const contents = new Map(
    Object.entries({ 'a.txt': 'größer\n', empty: '', [long]: 'long', 'hosts/../../../up': 'x' }),
  );
  await writeArchive(path, async () => ({ contents }));
  expect(tar('-tzf', path).trim().split('\n')).toEqual(
    ['a.txt', 'empty', long, 'up'].map((name) => `garboard-diagnosis/${name}`),
  );
  expect(tar('-xzOf', path)).toBe('größer\nlongx');
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test.each([
  ['taken', 'file-exists'],
  ['missing/new', 'file-unwritable'],
])('the name %s is refused before any host is asked', async (name, code) => {
  writeFileSync(join(folder, 'taken'), 'mine');
  const collect = vi.fn<() => Promise<never>>();
  await expect(writeArchive(join(folder, name), collect)).rejects.toMatchObject({ code, exitCode: 3 });
  expect(collect).not.toHaveBeenCalled();
  expect(readFileSync(join(folder, 'taken'), 'utf8')).toBe('mine');
});

test('a failure leaves no file', async () => {
  const path = join(folder, 'failed');
  await expect(writeArchive(path, () => Promise.reject(new Error('interrupted')))).rejects.toThrow('interrupted');
  expect(existsSync(path)).toBe(false);
});
