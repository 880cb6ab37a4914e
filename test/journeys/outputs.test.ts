import { existsSync, lstatSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { HistoryEntry } from '../../src/index.ts';
import { useLab } from '../lab/lab.ts';
import { CLI, run } from '../lab/process.ts';
import { started } from '../lab/progress.ts';
import { closeTerminalAt } from '../support/terminal.ts';

const lab = useLab('--control-planes', '1', '--workers', '0');
const path = (name: string) => join(lab.directory, name);
const history = (): Promise<HistoryEntry[]> => lab.runs();
const issued = async () => (await history()).flatMap(({ credential }) => credential ?? []);

/** In the lab's folder, with mounts of its own. */
const shell = (line: string) =>
  run('unshare', ['--mount', 'bash', '-c', `umask 022; garboard() { "$0" ${CLI} "$@"; }; ${line}`, process.execPath], {
    cwd: lab.directory,
  });

test('closing the terminal at the question or during apply ends it as Ctrl-C does', async () => {
  lab.edit({ serve: {} });
  const command = [CLI, 'apply', '-f', lab.siteFile];
  expect(await closeTerminalAt(/Type yes/, command)).toBe(1);
  expect(await closeTerminalAt(/Round \d[\s\S]*start etcd/, [...command, '--yes'])).toBe(1);
  await lab.ssh('cp1', 'flock --nonblock /run/garboard/lock true');
  expect(await history()).toMatchObject([{ command: 'apply', result: 'interrupted' }]);
});

test('a closed pipe does not end the run that finishes it', async () => {
  const { stdout } = await shell('garboard apply --yes 2>&1 | head -c 1 > first; echo "${PIPESTATUS[0]}"');
  expect(stdout).toBe('0\n');
  expect((await history()).at(-1)).toMatchObject({ command: 'apply', result: 'done' });
});

test('plan --out replaces a saved plan, and neither the site file nor a device', async () => {
  const site = readFileSync(lab.siteFile, 'utf8');
  const line =
    'mknod null c 1 3; for name in site.yaml null plan plan; do garboard plan --out $name >&2; echo $?; done';
  expect((await shell(line)).stdout).toBe('3\n3\n0\n0\n');
  expect([readFileSync(lab.siteFile, 'utf8'), lstatSync(path('null')).isCharacterDevice()]).toEqual([site, true]);
});

test('a kubeconfig and a token through > are private and recorded, and a full disk is exit 1', async () => {
  expect((await shell('garboard kubeconfig > admin.conf && garboard join-script n1 --token > token')).code).toBe(0);
  expect(['admin.conf', 'token'].map((name) => statSync(path(name)).mode & 0o777)).toEqual([0o600, 0o600]);
  expect(await issued()).toMatchObject([
    { kind: 'kubeconfig', subject: 'kubernetes-admin', groups: ['garboard:cluster-admins'] },
    { kind: 'join-token', subject: 'n1' },
  ]);
  const token = readFileSync(path('token'), 'utf8').trim();
  const { stdout } = await lab.succeed('history');
  expect(stdout).toContain('kubernetes-admin');
  expect(stdout + (await lab.ssh('cp1', 'cat /var/lib/garboard/credentials.jsonl'))).not.toContain(token);

  const full = 'mkdir disk; mount -t tmpfs -o size=4k none disk; echo > disk/filler; garboard kubeconfig > disk/f';
  expect(await shell(full)).toMatchObject({ code: 1, stderr: expect.stringContaining('ENOSPC') });
});

test('the join service records the script that it hands out', async () => {
  const url = `https://${lab.ips.cp1}:9000/api/v1.0/join-scripts?hostname=n1&ip=${lab.ips.cp1}0`;
  const token = readFileSync(path('token'), 'utf8').trim();
  await lab.ssh('cp1', `curl -fsS --cacert /etc/kubernetes/pki/ca.crt -H 'X-Auth-Token: ${token}' '${url}'`);
  expect((await history()).at(-1)).toMatchObject({
    operator: 'token for n1',
    command: 'serve',
    credential: { kind: 'join-script', subject: 'n1' },
  });
});

test('credentials that are issued together, while a run holds the lock, are all kept, and so is the run', async () => {
  const users = ['ada', 'bob', 'cy', 'di'];
  lab.setArgs('scheduler', { v: '1' });
  const running = lab.start('apply', '--yes', '--verbose');
  await running.reaches(started('record'));
  running.child.kill('SIGSTOP');
  await lab.succeed('kubeconfig', '--user', 'first').finally(() => running.child.kill('SIGCONT'));
  await Promise.all(users.map((user) => lab.succeed('kubeconfig', '--user', user, '--group', 'dev')));
  expect((await running.result).code).toBe(0);
  expect((await issued()).map(({ subject }) => subject)).toEqual(expect.arrayContaining(['first', ...users]));
  const runs = (await history()).filter(({ credential }) => !credential);
  expect(runs.map(({ result }) => result)).toEqual(['interrupted', 'done', 'done']);
});

test("apply --verbose masks the values of an add-on's env", async () => {
  const env = [
    { name: 'DB_PASSWORD', value: 'hunter2' },
    { name: 'MODE', value: 'visible' },
  ];
  const containers = [{ name: 'web', image: 'web', env }];
  const template = {
    apiVersion: 'v1',
    kind: 'PodTemplate',
    metadata: { name: 'web' },
    template: { spec: { containers } },
  };
  writeFileSync(path('web.yaml'), JSON.stringify(template));
  lab.edit({ addons: { web: { manifests: ['./web.yaml'] } } });
  const { all } = await lab.succeed('apply', '--yes', '--verbose');
  expect(all).toContain('visible');
  expect(all).not.toContain('hunter2');
});

test('with etcd and the API down, kubeconfig --from works and is recorded', async () => {
  await lab.ssh('cp1', 'systemctl kill --signal KILL kube-apiserver; systemctl stop kube-apiserver etcd');
  const from = ['--from', 'cp1', '--ssh-config', path('ssh_config')];
  expect((await lab.withoutSite('kubeconfig', '--user', 'outage', ...from)).code).toBe(0);
  expect((await issued()).at(-1)?.subject).toBe('outage');
  await lab.ssh('cp1', '! systemctl is-active etcd kube-apiserver');
});

test('reset leaves no list of credentials, and lab down none of its own files', async () => {
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
  await lab.ssh('cp1', 'test ! -e /var/lib/garboard/credentials.jsonl');
  await lab.down();
  const names = ['site.yaml', 'site.lock.json', '.garboard', 'admin.conf', 'ssh_key', 'known_hosts', 'plan'];
  expect(names.filter((name) => existsSync(path(name)))).toEqual(['plan']);
});
