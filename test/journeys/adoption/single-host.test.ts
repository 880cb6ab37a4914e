import { expect, test } from 'vitest';
import {
  adopt,
  containersOf,
  filesOn,
  finish,
  readCluster,
  runAdopt,
  storedFormOf,
} from '../../lab/kubeadm/cluster.ts';
import { idsOf, useLab } from '../../lab/lab.ts';
import { eventually } from '../../lab/process.ts';
import { deployWorkload } from '../../lab/workload.ts';

const lab = useLab('--cluster', 'kubeadm', '--control-planes', '1', '--workers', '0');
let [files, containers]: string[][] = [];
let workload: Awaited<ReturnType<typeof deployWorkload>>;

test('adopt prints a site file that plans, and apply changes nothing without the waiver', async () => {
  workload = await deployWorkload(lab, ['cp1']);
  [files, containers] = [await filesOn(lab, ['cp1']), await containersOf(lab)];
  expect(await lab.refusalsOf('plan')).toContain('cannot-adopt');
  const { site } = await readCluster(lab);
  expect(site).toMatchObject({
    versions: { kubernetes: '1.34.3', etcd: '3.5.16', containerd: '1.7.24' },
    network: { driver: 'none', proxyMode: 'nftables' },
    hosts: [{ name: 'cp1', ip: lab.ips.cp1, roles: ['control-plane', 'etcd', 'worker'] }],
  });
  expect(await lab.refusalsOf('apply', '--yes')).toEqual(['adopt']);
  expect(await lab.refusalsOf('reset', '--yes', '--allow', 'destroy-cluster')).toEqual(['not-adopted']);
  expect(await filesOn(lab, ['cp1'])).toEqual(files);
});

test('a missing CA key is named by adopt and by apply', async () => {
  await lab.ssh('cp1', 'mv /etc/kubernetes/pki/etcd/ca.key /root/');
  const { code, stderr } = await runAdopt(lab);
  expect([code, stderr]).toEqual([4, expect.stringMatching(/CA key is missing.*etcd\/ca\.crt/)]);
  expect(await lab.refusalsOf('apply', '--yes', '--allow', 'adopt')).toEqual(['cannot-adopt']);
  await lab.ssh('cp1', 'mv /root/ca.key /etc/kubernetes/pki/etcd/');
});

test('the adoption restarts no pod, and keeps the way back open', async () => {
  expect(idsOf(await adopt(lab))).toEqual(expect.arrayContaining(['backup:cp1', 'adopt:kube-proxy:cp1']));
  await lab.expectConverged();
  expect(await lab.refusalsOf('rotate', 'encryption-key', '--yes')).toEqual(['adoption-open']);
  await eventually(async () => expect(await containersOf(lab)).toEqual(containers), 30);
  await workload.expectServing('cp1');
});

test('after the finish, Secrets are encrypted and there is no way back', async () => {
  expect(await storedFormOf(lab, 'cp1', 'web')).toBe('k8s');
  await finish(lab);
  expect(await storedFormOf(lab, 'cp1', 'web')).toBe('k8s:enc:secretbox');
  await lab.expectConverged();
  expect(await containersOf(lab)).toEqual(containers);
  expect(await lab.kubectl('cp1', 'get clusterrolebindings -o name | grep kubeadm')).toMatch(
    /^\S+kubeadm:cluster-admins$/,
  );
  expect(await lab.refusalsOf('adopt', '--undo', '--yes')).toEqual(['no-way-back']);
});
