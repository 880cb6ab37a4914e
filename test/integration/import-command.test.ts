import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { tryExec } from '../../src/system/exec.ts';
import { buildCli } from '../support/cli.ts';
import { document, POLICY, PROMENADE } from '../unit/import/fixtures.ts';
import { folderOf } from '../unit/import/helpers.ts';
import { naming } from '../unit/site/wording.ts';

const build = folderOf({});
const cli = await buildCli(build);

describe.concurrent('the commands', () => {
  test('the site goes to standard output and the report to standard error, and the site has an inventory', async ({
    expect,
  }) => {
    const cwd = folderOf(PROMENADE);
    const { code, stdout, stderr } = await cli(['import', 'promenade', 'global', 'site', '--env-file', '.env'], {
      cwd,
    });
    expect(code).toBe(0);
    await expect(stdout).toMatchFileSnapshot('golden/promenade-site.yaml');
    await expect(stderr).toMatchFileSnapshot('golden/promenade-report.txt');
    writeFileSync(join(cwd, 'site.yaml'), stdout);
    expect((await cli(['validate'], { cwd })).stderr).toEqual(naming('hosts[beta].ip', 'BETA_IP'));
    const env = { BETA_IP: '192.0.2.12' };
    expect((await cli(['inventory'], { cwd, env })).stdout).toContain('[worker]\nalpha\nbeta\n');
    const listing = JSON.parse((await cli(['inventory', '--json', '--openshift'], { cwd, env })).stdout);
    expect(listing.oo_first_master).toEqual({ hosts: ['alpha'] });
  });

  test('--json holds the site, the variables and the report, or the error', async ({ expect }) => {
    const cwd = folderOf(PROMENADE);
    const result = JSON.parse((await cli(['import', 'promenade', '.', '--json'], { cwd })).stdout);
    expect(Object.keys(result)).toEqual(['yaml', 'variables', 'report']);
    const failed = await cli(['import', 'rke', '.', '--json'], { cwd });
    expect([failed.code, JSON.parse(failed.stdout).error.code]).toEqual([3, 'invalid-import']);
  });

  test('a link to its own folder is read once', async ({ expect }) => {
    const cwd = folderOf(PROMENADE);
    symlinkSync('..', join(cwd, 'site/up'));
    expect((await cli(['import', 'promenade', '.'], { cwd })).code).toBe(0);
  });
});

const lines = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index)).join('\n');
const CLUSTER = '[masters]\nm\n[etcd]\nm\n';
const ALIAS_BOMB = `a0: &a0 [x]\n${lines(30, (n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`).join(', ')}]`)}`;
const taking = (name: string, from: string, dest: object[], data = {}, kind = 'x/Y') =>
  document(kind, name, data, { substitutions: [{ src: { schema: 'x/Y/v1', name: from, path: '.' }, dest }] });
const NINE = 'abcdefghi'.split('').map((key) => ({ path: `.${key}` }));

const HOSTILE: [name: string, format: string, text: string | Uint8Array, cause: string][] = [
  ['a cycle of groups', 'kolla', lines(9, (n) => `[g${n}:children]\ng${(n + 1) % 9}`), 'g0, g1, g2'],
  ['a chain of 50,000 groups', 'kolla', `[g0]\n${lines(50_000, (n) => `[g${n + 1}:children]\ng${n}`)}`, '32 levels'],
  ['a range of a billion hosts', 'openshift', '[masters]\nm[1:1000000000]', '25,000'],
  ['ranges that multiply', 'kubespray', 'all:\n  hosts:\n    "h[1:1000][1:1000][1:1000]":', '25,000'],
  [
    'a range with thousands of variables',
    'kubespray',
    `h[1:20000] ${lines(5000, (n) => `v${n}=1`).replaceAll('\n', ' ')}`,
    'limit',
  ],
  [
    'a long value that every host reads',
    'kubespray',
    `[kube_control_plane]\nh[1:5000]\n[all:vars]\nansible_user=${'x'.repeat(1e6)}`,
    'limit',
  ],
  ['a million words', 'kubespray', `[kube_control_plane]\nh\n[all:vars]\nnode_taints=${'a,'.repeat(1e6)}`, 'limit'],
  ['an alias bomb', 'rke', ALIAS_BOMB, '16 MB'],
  ['an alias bomb in an inventory', 'kubespray', ALIAS_BOMB, '16 MB'],
  [
    'a bomb of references',
    'openshift',
    `${CLUSTER}[all:vars]\nansible_user={{v30}}\nv0=x\n${lines(30, (n) => `v${n + 1}=${`{{v${n}}}`.repeat(9)}`)}`,
    'limit',
  ],
  ['a million brackets in a literal', 'openshift', `${CLUSTER}[all:vars]\nv=${'['.repeat(1e6)}`, '32 levels'],
  ['a million brackets in YAML', 'k0sctl', '['.repeat(1e6), '32 levels'],
  [
    'a cycle of substitutions',
    'promenade',
    POLICY + taking('a', 'b', NINE) + taking('b', 'a', NINE),
    'x/Y/v1 "a", x/Y/v1 "b"',
  ],
  [
    'a bomb of substitutions',
    'promenade',
    `${document('x/Y', 'd0', { a: 1 })}${lines(20, (n) => taking(`d${n + 1}`, `d${n}`, NINE))}${taking('g', 'd20', NINE, {}, 'promenade/Genesis')}`,
    '16 MB',
  ],
  [
    'a list padded to a billion items',
    'promenade',
    document('x/Y', 'd', 'v') + taking('g', 'd', [{ path: '.a[999999999]' }], {}, 'promenade/Genesis'),
    'limit',
  ],
  [
    'a pattern that backtracks',
    'promenade',
    document('x/Y', 'd', 'v') +
      taking('g', 'd', [{ path: '.a', pattern: '(a+)+b' }], { a: 'a'.repeat(99) }, 'promenade/Genesis'),
    '2 s',
  ],
  ['an alias bomb in an environment', 'magnum', ALIAS_BOMB, '16 MB'],
  ['a billion minions', 'magnum', 'number_of_minions: 1000000000', 'openstack.pools.worker.count'],
  ['a billion masters', 'magnum', 'number_of_masters: 1000000000', 'openstack.pools.api.count'],
  ['a million brackets in labels', 'magnum', `labels="{'a': ${'['.repeat(1e6)}"`, '32 levels'],
  ['a million quotes that never close', 'magnum', `labels="${'" # '.repeat(1e6)}"x`, 'quote'],
  ['a million spaces in a quote', 'magnum', `labels="a"${' '.repeat(1e6)}x`, 'quote'],
  ['a table with no end', 'magnum', `| Field | Value |\n${'| | a |\n'.repeat(300_000)}`, 'border'],
  [
    'thousands of tables of parameters',
    'magnum',
    '| Field | Value |\n| parameters | a: 1 |\n+-+-+\n'.repeat(50_000),
    'limit',
  ],
  ['a binary file', 'openshift', Uint8Array.from({ length: 1e6 }, (_, index) => (index * 7919) % 256), 'UTF-8'],
];

/** CPU time, unlike the clock's, does not depend on what else the machine does. */
const capped = (cwd: string, ...args: string[]) =>
  tryExec(
    'sh',
    [
      '-c',
      'ulimit -t 10 && exec "$@"',
      'sh',
      process.execPath,
      '--max-old-space-size=200',
      join(build, 'garboard.mjs'),
      'import',
      ...args,
    ],
    { cwd },
  );

describe.concurrent('with 200 MB of heap and 10 s of CPU', () => {
  test.for(HOSTILE)('%s exits 3', async ([, format, text, cause], { expect }) => {
    const result = await capped(folderOf({ input: text }), format, 'input');
    expect(result).toMatchObject({ code: 3, stdout: '', stderr: expect.stringContaining(cause) });
  });

  test('a file with no end exits 3', async ({ expect }) => {
    expect(await capped(build, 'rke', '/dev/zero')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('8 MiB'),
    });
  });
});
