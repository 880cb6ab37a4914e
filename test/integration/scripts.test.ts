import { readdirSync, readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { scriptOf } from '../../src/host/script.ts';
import { ensurePrograms } from '../../src/system/apt.ts';
import { tryExec } from '../../src/system/exec.ts';

const SCRIPTS = new URL('../../src/host/scripts/', import.meta.url);
const CLEAN = { code: 0, stdout: '', stderr: '' };

const shellcheck = (input: string, ...options: string[]) =>
  tryExec('shellcheck', ['--norc', '--shell=bash', ...options, '-'], { input });

beforeAll(() => ensurePrograms({ shellcheck: 'shellcheck' }, console.warn));

test.each(readdirSync(SCRIPTS).filter((name) => name !== 'common.sh'))('%s is clean as it is sent', async (name) => {
  expect(await shellcheck(scriptOf(readFileSync(new URL(name, SCRIPTS), 'utf8'), 'run-id', []))).toEqual(CLEAN);
});

test('routes.sh is clean', async () => {
  expect(await shellcheck(readFileSync(new URL('../../src/render/routes.sh', import.meta.url), 'utf8'))).toEqual(CLEAN);
});

test('a fault in a script is found', async () => {
  expect(await shellcheck(scriptOf('show() { echo $1; }', 'run-id', []))).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('SC2086'),
  });
});
