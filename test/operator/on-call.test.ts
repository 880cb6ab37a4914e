import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { CLI, eventually, run, start } from '../lab/process.ts';
import { bootWhenOff } from '../lab/reboots.ts';
import { useSavedLab } from '../lab/saved.ts';

const lab = useSavedLab('three');
const HOSTS = ['cp1', 'cp2', 'cp3'];
const from = () => ['--from', 'ops@cp2', '--ssh-config', join(lab.directory, 'ssh_config')];

async function fromHost(...args: string[]) {
  const { code, stdout, all } = await lab.withoutSite(...args, ...from());
  expect(code, all).toBe(0);
  return stdout;
}
const bootsOf = () =>
  Promise.all(HOSTS.map((host) => lab.ssh(host, 'systemctl show -p InvocationID systemd-journald')));

test('a cluster with a secret and a file, neither of which the record holds', async () => {
  writeFileSync(join(lab.directory, 'motd'), 'Welcome\n');
  lab.edit({
    registries: { 'registry.example.com': { username: 'ci', password: { command: 'echo hush' } } },
    nodes: { files: { '/etc/motd': './motd' } },
  });
  await lab.apply();
  expect(await lab.ssh('cp1', 'cat /var/lib/garboard/record.json')).not.toMatch(/hush|Welcome/);
});

test('history, verify, backup list and etcd defrag work from a host, and write nothing here', async () => {
  expect(await fromHost('history')).toMatch(/apply.*done/);
  expect(JSON.parse(await fromHost('verify', '--json')).ok).toBe(true);
  expect(await fromHost('backup', 'list')).toMatch(/^NAME/);
  expect(await fromHost('etcd', 'defrag', '--yes')).toContain('is defragmented');
  expect(existsSync('/nonexistent')).toBe(false);
});

test('the site file that a host gives back needs no change, once it has what it names', async () => {
  const path = join(lab.directory, 'printed.yaml');
  const printed = await fromHost('site');
  expect(printed).not.toContain('hush');
  expect(parse(printed).hosts).toHaveLength(3);
  expect(printed).toMatch(/^# - .*artifacts/m);
  writeFileSync(path, `${printed}artifacts: { source: packages }\n`);
  const env = { ...process.env, REGISTRY_PASSWORD: 'hush' };
  const { code, all } = await run(process.execPath, [CLI, '-f', path, 'plan', '--detailed-exitcode'], { env });
  expect(code, all).toBe(0);
});

test('maintain --all works from a host, reboots only the host that needs it, and a second run waits for the lock', async () => {
  onTestFinished(bootWhenOff(lab));
  const before = await bootsOf();
  const patch = '[ "$(hostname)" != cp1 ] || touch /run/reboot-required';
  const first = start(process.execPath, [
    CLI,
    'maintain',
    '--all',
    '--run',
    patch,
    '--reboot-if-needed',
    '--yes',
    ...from(),
  ]);
  await first.reaches(/^Round 2/m);
  await lab.exits(5, 'apply', '--yes');
  const second = lab.start('apply', '--yes', '--lock-timeout', '15m');
  await second.reaches(/Waiting: cp\d is locked by .*maintain/);
  const { code, all } = await first.result;
  expect(code, all).toBe(0);
  expect((await bootsOf()).map((id, index) => id !== before[index])).toEqual([true, false, false]);
  expect(await second.result).toMatchObject({ code: 0, stdout: expect.stringContaining('No changes') });
  expect(await lab.ssh('cp1', 'cat /etc/motd; cat /etc/garboard/registries/* | grep -c hush')).toBe('Welcome\n1');
});

test('with no command, a host that needs no reboot is not even drained', async () => {
  const args = ['maintain', '--role', 'worker', '--reboot-if-needed'];
  expect((await lab.succeed(...args)).stdout).toContain('No host needs a reboot');
  await lab.ssh('cp3', 'mkdir -p /boot; touch /boot/vmlinuz-99');
  const { steps } = await lab.json(4, ...args);
  expect(steps.filter(({ id }) => /^(drain|reboot)/.test(id)).map(({ host }) => host)).toEqual(['cp3', 'cp3']);
});

test('status --watch tells when a host goes and when it is back', async () => {
  const path = join(lab.directory, 'watched');
  const watch = start('sh', [
    '-c',
    'exec "$@" > "$0"',
    path,
    process.execPath,
    CLI,
    'status',
    '--watch',
    '--oneline',
    ...from(),
  ]);
  onTestFinished(() => void watch.child.kill());
  const expectLast = (pattern: RegExp) =>
    eventually(async () => expect(readFileSync(path, 'utf8').trim().split('\n').at(-1)).toMatch(pattern));
  await expectLast(/healthy/);
  await lab.act('stop', 'cp3');
  await expectLast(/degraded.*cp3/);
  await lab.act('start', 'cp3');
  await expectLast(/healthy/);
  watch.child.kill('SIGINT');
  expect((await watch.result).code).toBe(0);
});
