import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { load, observe } from '../../src/index.ts';
import { BUSYBOX, reaches, siteOf } from '../lab/checks.ts';
import { idsOf, useLab } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';

const lab = useLab('--control-planes', '1', '--workers', '0');

const RUNC = 'runc --root /run/containerd/runc/k8s.io';
const CONFIG = '/etc/kubernetes/extra/scheduler.yaml';

const restartsOf = (result: { ran: { id: string }[] }) => idsOf(result).filter((id) => id.startsWith('restart:'));
const containers = () => lab.ssh('cp1', `${RUNC} list | awk '$3 == "running" { print $1, $2 }'`);
const login = (password: string) => lab.edit({ registries: { 'registry.lab.test': { username: 'ada', password } } });

function writeScheduler(more: object) {
  const config = {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    clientConnection: { kubeconfig: '/etc/kubernetes/scheduler.conf' },
    ...more,
  };
  writeFileSync(join(lab.directory, 'scheduler.yaml'), stringify(config));
}

test('a cluster is installed with a prefix in etcd, and a configuration for its scheduler', async () => {
  writeScheduler({});
  lab.edit({ apiServer: { files: { 'scheduler.yaml': './scheduler.yaml' } } });
  lab.setArgs('scheduler', { config: CONFIG, 'leader-elect': 'false' });
  lab.setArgs('apiServer', { 'etcd-prefix': '/first' });
  await lab.apply();
  await lab.kubectl('cp1', `create deployment idle --image ${BUSYBOX} --replicas 5 -- sleep 100000`);
  await lab.kubectl('cp1', 'rollout status deployment/idle --timeout 100s');
  expect(await lab.etcdctl('cp1', 'get /first/deployments/default --prefix --keys-only')).toContain('idle');
});

test('the prefix can be neither changed nor taken out, and nothing is touched', async () => {
  const before = await lab.invocations(['cp1']);
  for (const args of [{ 'etcd-prefix': '/k8s' }, {}]) {
    lab.setArgs('apiServer', args);
    expect((await lab.json(4, 'apply', '--yes', '--allow', 'change-setting')).refusals).toMatchObject([
      { code: 'fixed-setting', message: expect.stringContaining('etcd-prefix') },
    ]);
  }
  lab.setArgs('apiServer', { 'etcd-prefix': '/first' });
  await lab.expectConverged();
  expect(await lab.restartedSince(before, ['cp1'])).toEqual([]);
});

test('runc finds the processes of every container', async () => {
  const lists = await lab.ssh('cp1', `for id in $(${RUNC} list --quiet); do ${RUNC} ps --format json "$id"; done`);
  expect(lists.split('\n').map((line) => JSON.parse(line)?.length)).toEqual(Array(12).fill(1));
});

test('pods keep running through restarts of containerd, also those that systemd has moved', async () => {
  const before = await containers();
  // What systemd does on cgroup v1 to some containers of a host without the drop-in.
  const displace = `for scope in $(find /sys/fs/cgroup/devices/ -name 'cri-containerd-*.scope' 2> /dev/null); do
    for pid in $(cat "$scope/cgroup.procs"); do echo "$pid" > "$scope/../cgroup.procs"; done; done`;
  await lab.ssh('cp1', displace);
  login('first-password');
  expect(restartsOf(await lab.apply())).toEqual(['restart:containerd:cp1']);
  for (const _time of [1, 2, 3])
    await lab.ssh('cp1', `${displace}; systemctl daemon-reload; systemctl restart containerd`);
  expect(await lab.ssh('cp1', 'journalctl --unit containerd')).not.toContain('cleaning leaked shim');
  const tasks = await lab.ssh('cp1', `ctr -n k8s.io tasks list | awk '$3 == "RUNNING" { print $1, $2 }' | sort`);
  expect(tasks).toBe(before);
});

test('a new password is planned, and containerd runs with it', async () => {
  const before = await containers();
  login('second-password');
  expect((await lab.exits(2, 'plan', '--detailed-exitcode', '--verbose')).all).not.toMatch(/(first|second)-password/);
  expect(restartsOf(await lab.apply())).toEqual(['restart:containerd:cp1']);
  expect(await lab.ssh('cp1', 'cat /run/garboard-containerd/config.toml')).toContain('"second-password"');
  expect(await containers()).toBe(before);
});

test("a change of the scheduler's file restarts the scheduler alone, which then has the new profile", async () => {
  writeScheduler({ profiles: [{ schedulerName: 'default-scheduler' }, { schedulerName: 'second' }] });
  expect(restartsOf(await lab.apply())).toEqual(['restart:kube-scheduler:cp1']);
  await lab.kubectl(
    'cp1',
    `run picked --image ${BUSYBOX} --overrides '{"spec":{"schedulerName":"second"}}' -- sleep 1000`,
  );
  await eventually(
    async () => expect(await lab.kubectl('cp1', 'get pod picked -o jsonpath={.spec.nodeName}')).toBe('cp1'),
    30,
  );
});

test('a bad file is rolled back', async () => {
  writeScheduler({ noSuchField: true });
  expect((await lab.json(1, 'apply', '--yes')).error.code).toBe('change-put-back');
  expect(await lab.ssh('cp1', `cat ${CONFIG}; systemctl is-active kube-scheduler`)).toMatch(/second\nactive$/);
});

test.each(['iptables', 'nftables'])('kube-proxy in %s mode goes with its rules, and comes back', async (proxyMode) => {
  writeScheduler({ profiles: [{ schedulerName: 'default-scheduler' }, { schedulerName: 'second' }] });
  const before = await containers();
  const rules = () => lab.ssh('cp1', 'nft list tables; iptables-save');
  lab.edit({ network: { proxyMode } });
  await lab.apply();
  await eventually(async () => expect(await reaches(lab, 'cp1', '10.96.0.1', 443)).toBe(true), 30);
  expect(await rules()).toContain(proxyMode === 'nftables' ? 'ip kube-proxy' : 'KUBE-SERVICES');

  // Nothing here provides Services, so the run ends with a wait for the cluster's DNS that is in vain.
  const { timeouts } = siteOf(lab);
  lab.edit({ network: { proxyMode: 'none', policy: false }, timeouts: { wait: '10s' } });
  expect(await lab.refusalsOf('apply', '--yes')).toEqual(['fixed-setting']);
  const { stdout } = await lab.garboard('apply', '--yes', '--json', '--allow', 'change-setting=network.proxyMode');
  expect(JSON.parse(stdout)).toMatchObject({ status: 'incomplete', problems: [expect.stringContaining('DNS')] });
  expect(await rules()).not.toMatch(/kube-proxy|KUBE-(SERVICES|SVC|PROXY)/);
  expect(await lab.ssh('cp1', 'ls /etc/systemd/system /etc/kubernetes /usr/local/bin')).not.toContain('kube-proxy');

  lab.edit({ network: undefined, timeouts });
  expect(idsOf(await lab.apply())).toContain('start:kube-proxy:cp1');
  expect(await containers()).toBe(before);
});

test("a host tells whether it holds a node-local volume's folder", async () => {
  const dataOn = async () => (await observe(await load([lab.siteFile]))).hosts.cp1.storage?.data;
  await lab.ssh('cp1', 'mkdir -p /var/lib/garboard-storage/local');
  expect(await dataOn()).toBeUndefined();
  await lab.ssh('cp1', 'mkdir /var/lib/garboard-storage/local/1_shop_orders');
  expect(await dataOn()).toEqual(['local']);
});

test('reset leaves nothing of the drop-in for containers', async () => {
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
  expect(await lab.ssh('cp1', 'ls /etc/systemd/system')).not.toContain('containerd');
});
