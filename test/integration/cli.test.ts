import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, test } from 'vitest';
import { RELEASE } from '../../src/util/release.ts';
import { buildCli } from '../support/cli.ts';

const root = mkdtempSync(join(tmpdir(), 'garboard-cli-'));
afterAll(() => rmSync(root, { recursive: true }));
const cli = await buildCli(join(root, 'build'));

async function closedPort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** SSH goes to a closed port of this machine, with no configuration that could send it elsewhere. */
const SITE = `apiVersion: garboard/v1
kind: Site
name: prod
versions: { kubernetes: 1.34.3 }
hosts:
  - name: cp1
    ip: 192.0.2.11
    roles: [control-plane, etcd]
    ssh: { address: 127.0.0.1, port: ${await closedPort()}, configFile: ./ssh_config }
`;

function operator(files: Record<string, string> = { 'site.yaml': SITE }, env: Record<string, string> = {}) {
  const cwd = join(mkdtempSync(join(root, 'case-')), 'prod');
  mkdirSync(cwd);
  for (const [name, text] of Object.entries({ ssh_config: '', ...files })) writeFileSync(join(cwd, name), text);
  return {
    path: (name: string) => join(cwd, name),
    run: (...args: string[]) => cli(args, { cwd, env: { GARBOARD_CACHE: join(cwd, 'cache'), ...env } }),
  };
}

const endsWithCode = (code: string) => new RegExp(`\\n {2}code: ${code}\\n$`);

describe.concurrent('usage', () => {
  test('--help lists the commands, and --version the release', async ({ expect }) => {
    const { run } = operator();
    const help = await run('--help');
    expect(help).toMatchObject({ code: 0, stderr: '' });
    await expect(help.stdout).toMatchFileSnapshot('golden/help.txt');
    expect(await run('--version')).toEqual({ code: 0, stdout: `${RELEASE}\n`, stderr: '' });
  });

  test.for([
    ['', 'Usage: garboard'],
    ['aply', 'Did you mean apply?'],
    ['apply --force', "unknown option '--force'"],
    ['apply --timeout soon', '90s'],
    ['apply --plan saved --limit cp1', 'cannot be used with'],
    ['plan --allow everything', 'remove-host, ', 'unknown-waiver'],
    ['rotate everything', 'Allowed choices are certificates, ca, encryption-key, service-account-key'],
    ['maintain cp1', '--reboot'],
    ['maintain cp1 --release --hold', 'cannot be used with'],
    ['maintain --reboot', 'no host is chosen'],
    ['maintain cp1 pc2 --hold', 'pc2'],
    ['maintain cp1 --run=', 'error: --run'],
    ['rotate ca --allow restart', '--allow restart ', 'unknown-waiver'],
    ['restore', "missing required argument 'file'"],
    ['recover --limit cp1', "unknown option '--limit'"],
    ['etcd', 'defrag'],
    ['etcd compact', "unknown command 'compact'"],
    ['status --from cp1:ssh', '[user@]address[:port]'],
    ['kubeconfig --ttl soon', '7d'],
    ['backup --output new --recipient age1', 'recipient 1', 'invalid-recipient'],
    ['backup', '--output'],
    ['backup verify file --output other', "unknown option '--output'"],
    ['status --from 127.0.0.1 -f site.yaml', ' -f'],
    ['status --ssh-config ssh_config', 'ssh.configFile'],
    ['status --from 127.0.0.1 --ssh-config missing', 'ENOENT'],
    ['kubeconfig --group dev', '--user', 'invalid-credential'],
    ['kubeconfig --user ada --group system:masters', 'system:masters', 'invalid-credential'],
    ['kubeconfig --user ada --group system:nodes', 'system:nodes', 'invalid-credential'],
    ['kubeconfig --user system:node:w1', 'system:node:w1', 'invalid-credential'],
    [`kubeconfig --user ${'a'.repeat(65)}`, '64', 'invalid-credential'],
    ['kubeconfig --user ada --ttl 9999d', '3650d', 'invalid-credential'],
    ['diagnose --output site.yaml', 'site.yaml', 'file-exists'],
  ])('"garboard %s" exits 3, and prints the code', async ([line, fact, code = 'usage'], { expect }) => {
    const result = await operator().run(...line.split(' ').filter(Boolean));
    expect(result).toEqual({ code: 3, stdout: '', stderr: expect.stringContaining(fact) });
    expect(result.stderr).toMatch(endsWithCode(code));
  });

  test('a usage error is JSON too, where JSON was asked for', async ({ expect }) => {
    const { code, stdout } = await operator().run('validate', '--json', '--strict');
    expect(code).toBe(3);
    expect(JSON.parse(stdout)).toEqual({ error: { code: 'usage', message: "unknown option '--strict'" } });
  });
});

describe.concurrent('offline commands', () => {
  test('init writes a valid file, and says how to go on with it', async ({ expect }) => {
    const { run } = operator({});
    expect(await run('init', '-f', 'my site.yaml')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/ garboard plan -f 'my site\.yaml'\n$/),
    });
    expect(await run('validate', '-f', 'my site.yaml')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/prod.* 5 hosts.* 1\.37\.4/),
    });
  });

  test('init takes hosts and a user, and puts the schema where the file names it', async ({ expect }) => {
    const { run, path } = operator({});
    const flags = ['--user', 'ops', '--control-plane', '192.0.2.1, no=192.0.2.2', '--control-plane', '192.0.2.3'];
    expect(await run('init', ...flags, '--worker', 'DB1=192.0.2.4')).toMatchObject({ code: 0 });
    const { site } = JSON.parse((await run('validate', '--json')).stdout);
    expect([site.ssh.user, ...site.hosts.map(({ name, ip, roles }) => `${name} ${ip} ${roles}`)]).toEqual([
      'ops',
      'cp1 192.0.2.1 control-plane,etcd',
      'cp3 192.0.2.3 control-plane,etcd',
      'db1 192.0.2.4 worker',
      'no 192.0.2.2 control-plane,etcd',
    ]);
    const [, schema] = /^# yaml-language-server: \$schema=(.*)/.exec(readFileSync(path('site.yaml'), 'utf8'));
    expect(readFileSync(path(schema), 'utf8')).toBe((await run('schema')).stdout);
  });

  test.for([
    ['192.0.2.311', '192.0.2.311'],
    ['192.0.2.1,192.0.2.2', 'etcd'],
    ['a: b }=192.0.2.1', 'a: b }'],
  ])('init refuses the hosts %s, and leaves no file', async ([hosts, named], { expect }) => {
    const { run } = operator({});
    expect(await run('init', '--control-plane', hosts)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining(named),
    });
    expect(await run('init')).toMatchObject({ code: 0 });
  });

  test('explain gives the meaning of a key, and the keys below it', async ({ expect }) => {
    const { run } = operator({});
    expect((await run('explain', 'api')).stdout).toMatch(/^api \(map\).*^Keys:.*^ {2}port \(port; default: 6443\)/ms);
    expect(await run('explain', 'api.prot')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('Did you mean port?'),
    });
  });

  test('init overwrites nothing', async ({ expect }) => {
    const { run, path } = operator();
    expect(await run('init')).toMatchObject({ code: 3, stderr: expect.stringMatching(endsWithCode('file-exists')) });
    expect(readFileSync(path('site.yaml'), 'utf8')).toBe(SITE);
  });

  test('validate reports every problem, as text and as JSON', async ({ expect }) => {
    const broken = `${SITE.replace('1.34.3', '1.30').replace('192.0.2.11', '192.0.2.311')}netwrok: {}\n`;
    const { code, stdout, stderr } = await operator({ 'site.yaml': broken }).run('validate', '--json');
    expect(code).toBe(3);
    expect(stderr.match(/^site\.yaml:\d+(?=:\d+: .+\n {2}fix: .)/gm)).toEqual([4, 7, 10].map((n) => `site.yaml:${n}`));
    expect(stderr).toMatch(/\nerror: .*\b3 .*\n {2}code: invalid-site\n$/);
    expect(JSON.parse(stdout)).toMatchObject({
      valid: false,
      error: { code: 'invalid-site' },
      problems: [{ line: 4 }, { line: 7 }, { line: 10, fix: expect.stringContaining('network') }],
    });
  });

  test('validate names a missing file', async ({ expect }) => {
    expect(await operator({}).run('validate')).toEqual({
      code: 3,
      stdout: '',
      stderr: expect.stringMatching(/^site\.yaml:/),
    });
  });

  test('validate --json shows the layered site, without its secrets', async ({ expect }) => {
    const over = 'name: ${NAME}\ncomponents: { apiServer: { args: { v: 2, oidc-client-secret: "${SECRET}" } } }\n';
    const { run } = operator({ 'site.yaml': SITE, 'over.yaml': over }, { NAME: 'staging', SECRET: 'hunter2' });
    const { code, stdout } = await run('-f', 'site.yaml', 'validate', '-f', 'over.yaml', '--json');
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      valid: true,
      site: {
        name: 'staging',
        hosts: [{ name: 'cp1' }],
        components: { apiServer: { args: { v: '2', 'oidc-client-secret': '(masked)' } } },
      },
    });
  });

  test("validate --json masks the secrets among an add-on's values", async ({ expect }) => {
    const env = '[{ name: DB_PASSWORD, value: hunter2 }, { name: MODE, value: fast }]';
    const addons = `addons: { web: { path: ./web, values: { env: ${env} } } }\n`;
    const { run, path } = operator({ 'site.yaml': SITE + addons });
    mkdirSync(path('web'));
    writeFileSync(path('web/Chart.yaml'), 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
    const { stdout } = await run('validate', '--json');
    expect(JSON.parse(stdout)).toMatchObject({
      site: { addons: { web: { values: { env: [{ value: '(masked)' }, { value: 'fast' }] } } } },
    });
  });

  test('backup verify needs no site file, and exits 1 for a file that is no backup', async ({ expect }) => {
    const { code, stdout } = await operator({ file: 'text'.repeat(500) }).run('backup', 'verify', 'file', '--json');
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({ error: { code: 'not-a-backup' } });
  });

  test('schema needs no site file', async ({ expect }) => {
    const { code, stdout } = await operator({}).run('schema');
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ $schema: expect.any(String), properties: { hosts: {} } });
  });
});

describe.concurrent('a saved plan', () => {
  const saved = { version: 1, site: 'prod', siteDigest: 'other', cluster: null, allow: [], steps: [] };

  test.for([
    ['is cut short', JSON.stringify(saved).slice(0, 40), 3, /JSON.*code: invalid-plan/s],
    ['is empty', '', 3, /empty.*code: invalid-plan/s],
    ['is from a later release', JSON.stringify({ ...saved, version: 2 }), 3, /"version".*code: invalid-plan/s],
    ['is for another site file', JSON.stringify(saved), 4, /site file.*code: stale-plan/s],
  ] as const)('that %s is not applied', async ([, text, exitCode, facts], { expect }) => {
    const { code, stdout, stderr } = await operator({ 'site.yaml': SITE, saved: text }).run('apply', '--plan', 'saved');
    expect(code).toBe(exitCode);
    expect(stdout + stderr).toMatch(facts);
  });
});

describe.concurrent('when the only host is unreachable', () => {
  const REASON = /cp1 .*127\.0\.0\.1 port \d+: Connection refused/;

  test('plan names it, and has no steps', async ({ expect }) => {
    const { code, stdout } = await operator().run('plan', '--json', '--detailed-exitcode');
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      steps: [],
      unreachable: ['cp1'],
      warnings: [expect.stringMatching(REASON)],
    });
  });

  test('apply changes nothing, and makes no keys', async ({ expect }) => {
    const { run, path } = operator();
    const { code, stdout } = await run('apply', '--yes');
    expect(code).toBe(1);
    expect(stdout).toMatch(REASON);
    expect(stdout).toMatch(/Incomplete: cp1 .*Nothing was changed\.\n$/);
    expect(existsSync(path('.garboard/clusters'))).toBe(false);
  });

  test('reset does not claim success', async ({ expect }) => {
    const { code, stdout } = await operator().run('reset', '--yes', '--allow', 'destroy-cluster');
    expect(code, stdout).toBe(4);
    expect(stdout).toMatch(/--allow abandon-hosts.*\n {2}code: [a-z-]+\n/);
  });

  test.for(['rotate certificates', 'recover', 'etcd defrag', 'maintain cp1 --reboot', 'maintain CP1 --hold'])(
    '%s does not claim success',
    async (line, { expect }) => {
      const { code, stdout } = await operator().run(...line.split(' '), '--yes');
      expect([1, 4], stdout).toContain(code);
      expect(stdout).toMatch(/Nothing was changed\.\n$/);
    },
  );

  test('restore judges the file before it asks a host', async ({ expect }) => {
    const result = await operator({ 'site.yaml': SITE, file: 'text'.repeat(500) }).run('restore', 'file', '--yes');
    expect(result).toEqual({ code: 4, stdout: '', stderr: expect.stringMatching(endsWithCode('not-a-backup')) });
  });

  test('status does not claim that there is no cluster', async ({ expect }) => {
    const { code, stdout } = await operator().run('status');
    expect(code).toBe(1);
    expect(stdout).toMatch(/^Cluster prod is in an unknown state\n/);
    expect(stdout).toMatch(REASON);
  });

  test('diagnose still writes its archive, and names the cause', async ({ expect }) => {
    const { run, path } = operator();
    const { code, stdout } = await run('diagnose', '--output', 'out.tar.gz');
    expect(code).toBe(0);
    expect(stdout).toMatch(/^Likely cause: cp1 .*\n.*Connection refused\n.*ssh\.port/m);
    expect(existsSync(path('out.tar.gz'))).toBe(true);
  });

  test('--from says so, and writes nothing', async ({ expect }) => {
    const { run, path } = operator({});
    const result = await run('status', '--from', `ops@127.0.0.1:${await closedPort()}`, '--ssh-config', 'ssh_config');
    expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining('Connection refused') });
    expect(readdirSync(path('.'))).toEqual(['ssh_config']);
  });

  test('kubeconfig leaves standard output empty', async ({ expect }) => {
    const result = await operator().run('kubeconfig');
    expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(REASON) });
  });
});
