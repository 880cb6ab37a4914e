import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { cacheDirectory } from '../../src/system/files.ts';
import { siteOf } from '../lab/checks.ts';
import { useLab } from '../lab/lab.ts';
import { inFolder, run } from '../lab/process.ts';
import { ROOT, samplesIn } from '../unit/project/samples.ts';

const lab = useLab('--control-planes', '1', '--workers', '1');
const runner = join(inject('scratch'), 'runner');
const [repository, summary] = [join(runner, 'repository'), join(runner, 'summary.md')];
const blocks = samplesIn(readFileSync(join(ROOT, 'docs/ci.md'), 'utf8')).filter(({ form }) => form === 'fenced');
const [github, gitlab] = blocks.filter(({ language }) => language === 'yaml').map(({ text }) => parse(text));

const write = (name: string, text: string) => writeFileSync(join(repository, name), text);
const writeSite = (keys: object) => write('site.yaml', stringify({ ...siteOf(lab), ...keys }));

async function runJob(commands: string[]) {
  const SSH_KEY = readFileSync(join(lab.directory, 'ssh_key'), 'utf8');
  const env = { ...process.env, CI: 'true', TMPDIR: runner, GITHUB_STEP_SUMMARY: summary, SSH_KEY };
  const { code, all } = await run('bash', ['-ec', commands.join('\n')], { cwd: repository, env });
  expect(code, all).toBe(0);
  return all;
}
const commandsOf = (job) => job.steps.flatMap((step) => step.run ?? []);

/** Every private key of the cluster is PEM, or the encryption key. A file would have a line of it, or that in base64. */
async function filesWithKeys() {
  const keys = JSON.parse(await lab.ssh('cp1', 'cat /var/lib/garboard/keys.json'));
  const pems = [...Object.values(keys.authorities), keys.serviceAccount].map(({ key }) => key.split('\n')[2]);
  const own = ['-e', 'BEGIN PRIVATE KEY', '-e', btoa('-----BEGIN PRIVATE KE')];
  const known = [...pems, keys.encryption[0].secret].flatMap((text) => ['-e', text]);
  const searches = await Promise.all([
    run('grep', ['-rlF', '--exclude-dir', 'node_modules', ...own, runner]),
    run('grep', ['-rlF', '-D', 'skip', ...known, runner, join(cacheDirectory(), 'artifacts'), lab.directory]),
  ]);
  return searches.flatMap(({ stdout }) => stdout.split('\n').filter(Boolean));
}

test("GitHub's jobs plan and install a cluster with secrets from a file and a command, and leave no key", async () => {
  mkdirSync(repository, { recursive: true });
  const tarball = (await inFolder(ROOT, 'npm', 'pack', '--silent', '--pack-destination', runner))
    .trim()
    .split('\n')
    .at(-1);
  write('package.json', '{}');
  await inFolder(repository, 'npm', 'install', join(runner, tarball));
  write('ssh_config', blocks[0].text);
  copyFileSync(join(lab.directory, 'known_hosts'), join(repository, 'known_hosts'));
  write('password', '\uFEFFfrom-a-file\r\n');
  const registries = {
    'one.example.com': { username: 'ci', password: { file: './password' } },
    'two.example.com': { username: 'ci', password: { command: 'echo from-a-command' } },
  };
  lab.edit({ registries });
  writeSite({});

  await runJob(commandsOf(github.jobs.plan));
  expect(readFileSync(summary, 'utf8')).toMatch(/^#### cp1\n\n```.*start etcd/ms);
  const log = await runJob(commandsOf(github.jobs.apply));
  expect(log).toMatch(/^Round \d+ \(.*starting components.*\): 2 of 2 hosts done$/m);
  expect(log).not.toMatch(/from-a-(file|command)/);
  const logins = await lab.ssh('w1', 'cat /etc/garboard/registries/*');
  expect(logins).toMatch(/"from-a-file"/);
  expect(logins).toMatch(/"from-a-command"/);
  expect(await filesWithKeys()).toEqual([]);
});

test("GitLab's jobs remove a host that the file marks, with no waiver", async () => {
  const [cp1, w1] = siteOf(lab).hosts;
  rmSync(join(repository, '.garboard'), { recursive: true });
  writeSite({
    hosts: [
      { ...cp1, roles: [...cp1.roles, 'worker'] },
      { ...w1, remove: true },
    ],
  });
  await runJob(gitlab.plan.script);
  await runJob(gitlab.apply.script);
  expect(await lab.kubectl('cp1', 'get nodes -o name')).toBe('node/cp1');
  expect(await runJob(gitlab.plan.script)).toContain('No changes');
  expect(await filesWithKeys()).toEqual([]);
});

test('with --keep-keys the search does find them', async () => {
  await runJob(commandsOf(github.jobs.apply).map((line) => line.replace('--yes', '--yes --keep-keys')));
  expect(await filesWithKeys()).toContainEqual(expect.stringMatching(/\.garboard.*state\.json$/));
});
