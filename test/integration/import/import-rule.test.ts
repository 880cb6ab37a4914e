import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { tryExec } from '../../../src/system/exec.ts';

const inProject = (path: string) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));

const SOURCES = {
  'ssh/client.ts': "import 'node:net'; export const connect = 1; export type Client = number;",
  'cli/output/terminal.ts': 'export const print = 1;',
  'cluster/paths.ts': "export const BIN = '';",
  'plan/pure.ts': "import type { Client } from '../ssh/client.ts'; export { BIN } from '../cluster/paths.ts';",
  'plan/reads.ts': "export { readFile } from 'node:fs/promises';",
  'plan/connects.ts': "import { type Client, connect } from '../ssh/client.ts'; connect;",
  'render/spawns.ts': "import 'child_process';",
  'render/later.ts': "export const load = () => import('../ssh/client.ts');",
  'cluster/reads.ts': "import 'node:fs';",
  'run/prints.ts': "export { print } from '../cli/output/terminal.ts';",
};

test('the import rule rejects I/O in the pure folders, and admits types', async () => {
  const cwd = mkdtempSync(join(tmpdir(), 'garboard-imports-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  copyFileSync(inProject('.dependency-cruiser.cjs'), join(cwd, '.dependency-cruiser.cjs'));
  for (const [name, text] of Object.entries(SOURCES)) {
    mkdirSync(dirname(join(cwd, 'src', name)), { recursive: true });
    writeFileSync(join(cwd, 'src', name), text);
  }
  const { code, stdout } = await tryExec(inProject('node_modules/.bin/depcruise'), ['src'], {
    cwd,
    env: { NO_COLOR: '1', FORCE_COLOR: '0' },
  });
  expect(stdout.match(/(?<=error )[\w-]+: \S+/g)?.sort()).toEqual([
    'core-knows-no-edge: src/run/prints.ts',
    'pure-core: src/cluster/reads.ts',
    'pure-core: src/plan/connects.ts',
    'pure-core: src/plan/reads.ts',
    'pure-core: src/render/later.ts',
    'pure-core: src/render/spawns.ts',
  ]);
  expect(code).not.toBe(0);
});
