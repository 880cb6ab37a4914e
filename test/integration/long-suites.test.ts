import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../lab/package.ts';
import { run } from '../lab/process.ts';

const SUITES = ['upkeep', 'sites', 'adoption', 'operator', 'vm', 'openstack', 'faults'];

// CI does not run them, and the type checker does not read tests.
test('every file of the long suites loads, and has tests', async () => {
  const files = SUITES.flatMap((suite) =>
    readdirSync(join(ROOT, 'test', suite), { recursive: true, encoding: 'utf8' })
      .filter((name) => name.endsWith('.test.ts'))
      .map((name) => join(ROOT, 'test', suite, name)),
  );
  const list = ['vitest', 'list', ...SUITES.map((suite) => `--project=${suite}`), '--json'];
  // A listing runs no hook, so it starts no lab and no cloud.
  const env = { ...process.env, OPENSTACK_UP: 'unused', OS_DIR: 'unused' };
  const { code, stdout, all } = await run('npx', list, { cwd: ROOT, env });
  expect(code, all).toBe(0);
  expect(new Set(JSON.parse(stdout).map(({ file }) => file))).toEqual(new Set(files));
});
