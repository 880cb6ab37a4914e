import { expect, test } from 'vitest';
import { expectRefusal, expectRefused, idsOf, matching, naming } from '../../model/expectations.ts';
import { ADOPT, runByKubeadm } from '../../model/histories/adoption.ts';
import { PROXY, proxyNodesOf } from '../../model/predecessors.ts';
import type { Scenario } from '../../model/scenario.ts';
import { THREE } from '../../model/sites.ts';

const original = await runByKubeadm({ ...THREE, w1: 'w' });
const open = original.clone();
const adoption = await open.apply(ADOPT);

function changed(start: Scenario, section: string, values: object) {
  const scenario = start.clone();
  scenario.site = { ...scenario.site, [section]: { ...scenario.site[section], ...values } };
  return scenario;
}

test('without the waiver, nothing changes', async () => {
  await expectRefused(original.clone(), 'adopt');
});

test('the run is the one that the plan showed, with a backup first, no drain and no outage', async () => {
  const plain = (ids: string[]) => ids.map((id) => id.replace(/#\d+$/, '')).sort();
  const { status, ran, shown, apiOutages } = adoption;
  expect([status, shown.length, apiOutages]).toEqual(['done', 1, []]);
  expect(plain(ran)).toEqual(plain(idsOf(await original.plan(ADOPT))));
  expect(matching(ran, /^(backup|adopt|drain)/)[0]).toMatch(/^backup/);
  expect(matching(ran, /^drain/)).toEqual([]);
});

test('the kubelets get their settings as they move, so the finish restarts none', async () => {
  const { status, ran } = await open.clone().finishAdoption();
  expect([status, matching(ran, /^restart:kubelet/)]).toEqual(['done', []]);
});

test('a cluster with a host that is off is refused', async () => {
  const scenario = original.clone();
  scenario.datacenter.powerOff('w1');
  scenario.datacenter.wait(60);
  expect(await expectRefused(scenario, 'cannot-adopt', ADOPT)).toMatch(naming('unhealthy', 'w1'));
});

test.for([
  ['network.services', changed(original, 'network', { services: '10.112.0.0/16' })],
  ['dns.domain', changed(original, 'dns', { domain: 'other.local' })],
  ['etcd.dataDir', changed(original, 'etcd', { dataDir: '/srv/etcd' })],
  ['network.driver', changed(original, 'network', { driver: 'builtin' })],
  ['versions.kubernetes', changed(original, 'versions', { kubernetes: '1.32.5' })],
  ['lacks the Nodes w1', original.clone().edit({ w1: '' })],
])('a site file of another cluster is refused with "%s"', async ([words, scenario]) => {
  expect(await expectRefused(scenario, 'cannot-adopt', ADOPT)).toContain(words);
});

function withTraits(host: string, traits: object) {
  const scenario = original.clone();
  const machine = scenario.datacenter.machine(host);
  machine.kubeadm = { ...machine.kubeadm, traits };
  return scenario;
}

test('a site file that would stop a static pod is refused', async () => {
  const scenario = withTraits('w1', { otherManifests: [{ path: 'nginx-proxy.yml' }] });
  const machine = scenario.datacenter.machine('w1');
  const path = '/etc/kubernetes/kubelet-config.yaml';
  const text = `${machine.files[path].text}staticPodPath: /etc/kubernetes/manifests\n`;
  machine.files = { ...machine.files, [path]: { ...machine.files[path], text } };
  expect(await expectRefused(scenario, 'cannot-adopt', ADOPT)).toMatch(
    naming('w1', 'nginx-proxy.yml', 'staticPodPath'),
  );
});

test('a kube-proxy that was switched off is not started', async () => {
  const scenario = original.clone();
  const { api } = scenario.datacenter;
  api.objects = { ...api.objects, [PROXY]: { ...api.objects[PROXY], status: { desiredNumberScheduled: 0 } } };
  expect(await expectRefused(scenario, 'cannot-adopt', ADOPT)).toContain('network.proxyMode must be none');
});

test("the way back ends with the first of kubeadm's certificates", async () => {
  const scenario = withTraits('cp2', { expires: original.datacenter.clock.now + 3_600_000 });
  await scenario.apply(ADOPT);
  expect((await scenario.plan()).warnings.join()).toContain('adopt --undo works only until');
  expect((await scenario.clone().undoAdoption()).status).toBe('done');
  scenario.datacenter.wait(3600);
  await expectRefusal(scenario.undoAdoption(), 'no-way-back');
});

const ALL = { allow: ['adopt', 'remove-host', 'destroy-cluster', 'restart-pods'] };

test.for([
  ['an upgrade', () => open.clone().pin({ kubernetes: '1.35.0' }).apply(ALL)],
  ['a new host', () => open.clone().edit({ w2: 'w' }).apply(ALL)],
  ['a removal', () => open.clone().edit({ w1: '' }).apply(ALL)],
  ['a host setting', () => changed(open, 'nodes', { sysctls: { 'vm.swappiness': '1' } }).apply(ALL)],
  ['a new encryption key', () => open.clone().rotate('encryption-key', ALL)],
  ['new CAs', () => open.clone().rotate('ca', ALL)],
  ['a reset', () => open.clone().reset(ALL)],
])('while the way back is open, %s is refused', async ([, run]) => {
  await expectRefusal(run(), 'adoption-open');
});

test('an undo needs every host, and a finish gets past one that is gone', async () => {
  const scenario = open.clone();
  scenario.datacenter.powerOff('w1');
  scenario.datacenter.wait(60);
  await expectRefusal(scenario.undoAdoption(), 'hosts-missing');
  await scenario.finishAdoption();
  expect((await scenario.edit({ w1: '' }).apply(ALL)).status).toBe('done');
  await expectRefusal(scenario.undoAdoption(), 'no-way-back');
});

test("kube-proxy's DaemonSet keeps running through the finish, until the site file names a mode", async () => {
  const kept = changed(original, 'network', { proxyMode: 'none' });
  for (const run of [() => kept.apply(ADOPT), () => kept.finishAdoption()]) expect((await run()).status).toBe('done');
  expect(proxyNodesOf(kept.datacenter.api)).toHaveLength(4);

  const own = changed(kept, 'network', { proxyMode: 'nftables' });
  const { status, ran } = await own.apply(ADOPT);
  expect([status, matching(ran, /^adopt:kube-proxy/).length]).toEqual(['done', 4]);
  expect(own.datacenter.api.objects[PROXY]).toBeUndefined();
});

test("the plan of the finish names the copies of etcd's data that stay", async () => {
  const { shown } = await open.clone().finishAdoption();
  expect(shown[0].warnings.join('\n')).toMatch(
    naming('cp1, cp2, cp3 stay', 'unencrypted', 'tmp/kubeadm-backup-etcd-*'),
  );
});

test("on IPv6, each API server that uses kubeadm's loopback address is named with its cure", async () => {
  const scenario = original.clone();
  for (const name of ['cp1', 'cp2']) {
    const machine = scenario.datacenter.machine(name);
    const unit = machine.units['kube-apiserver'];
    const text = unit.process.text.replace(/--etcd-servers=\S+/, '--etcd-servers=https://[::1]:2379');
    machine.units = { ...machine.units, 'kube-apiserver': { ...unit, process: { ...unit.process, text } } };
  }
  const cureOn = (name: string) =>
    expect.stringContaining(`on ${name}, set --etcd-servers=https://${scenario.datacenter.machine(name).ip}:2379.`);
  expect((await scenario.plan(ADOPT)).refusals.map(({ fix }) => fix)).toEqual([cureOn('cp1'), cureOn('cp2')]);
});
