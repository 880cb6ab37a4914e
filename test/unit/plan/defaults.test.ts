import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { coversDns, memoryClassOf } from '../../../src/components/index.ts';
import { expectConverges, idsOf } from '../../model/expectations.ts';
import type { Scenario } from '../../model/scenario.ts';
import { blankWith, type Keys } from './settings.ts';

const GIB = 2 ** 30;
const LAYOUT = { cp1: 'ce', w1: 'w', w2: 'w' };

const surveyWith = (mtu: number) => ({
  cpus: 2,
  memory: 7.7 * GIB,
  freeSpace: {},
  controllers: ['cpu', 'cpuset', 'memory', 'pids'],
  listening: [],
  leftovers: [],
  usedFolders: [],
  mounts: {},
  routes: [
    { range: '0.0.0.0/0', device: 'eth0', hasGateway: true },
    { range: '192.0.2.0/24', device: 'eth0', hasGateway: false },
  ],
  mtus: { eth0: mtu },
  nameservers: [],
});

async function installed(keys?: Keys, mtus = {}) {
  const scenario = await blankWith(LAYOUT, keys);
  for (const name of Object.keys(LAYOUT)) scenario.datacenter.tamper(name, { survey: surveyWith(mtus[name] ?? 1500) });
  await expectConverges(scenario);
  return scenario;
}

const textOn = ({ datacenter }: Scenario, host: string, path: string) =>
  datacenter.machine(host).files[path]?.text ?? '';
const kubeletOn = (scenario: Scenario, host: string) =>
  parse(textOn(scenario, host, '/etc/kubernetes/kubelet-config.yaml'));
const apiFlags = (scenario: Scenario) => textOn(scenario, 'cp1', '/etc/systemd/system/kube-apiserver.service');
const loseRecords = ({ datacenter }: Scenario) =>
  Object.keys(LAYOUT).forEach((name) => datacenter.tamper(name, { record: undefined }));

test('a new cluster has every default, and keeps them when its record is lost', async () => {
  const scenario = await installed();
  loseRecords(scenario);
  await expectConverges(scenario, { allow: [] });
  expect(kubeletOn(scenario, 'w1')).toMatchObject({
    shutdownGracePeriod: '120s',
    kubeReserved: { cpu: '100m', memory: '1024Mi' },
    systemReserved: { cpu: '100m', memory: '512Mi' },
  });
  expect(kubeletOn(scenario, 'cp1').kubeReserved).toEqual({ cpu: '400m', memory: '3072Mi' });
  expect(apiFlags(scenario)).toMatch(/audit-log-maxsize=100.*extend-token-expiration=false/s);
});

test('a cluster of an earlier release gets none that could disturb its pods, also when its record is lost', async () => {
  const scenario = await installed();
  const { record } = scenario.datacenter.machine('cp1');
  scenario.datacenter.tamper('cp1', {
    record: { ...record, cluster: { ...record.cluster, bootstrappedBy: undefined } },
  });
  await expectConverges(scenario);
  loseRecords(scenario);
  await expectConverges(scenario, { allow: [] });
  expect(Object.keys(kubeletOn(scenario, 'w1')).join()).not.toMatch(/Reserved|shutdown/);
  expect(apiFlags(scenario)).toContain('audit-log-path');
  expect(apiFlags(scenario)).not.toContain('extend-token-expiration');
  expect(textOn(scenario, 'cp1', '/etc/systemd/system/etcd.service')).toContain('User=etcd');
});

test("the site's own figures win, one by one", async () => {
  const edits = [
    { key: 'shutdownGracePeriod', value: '10s' },
    { key: 'systemReserved', state: 'absent' },
  ];
  const scenario = await installed({
    nodes: { reserved: { kube: { memory: '2Gi' } }, edits, sysctls: { 'fs.inotify.max_user_watches': 9000 } },
  });
  const { kubeReserved, systemReserved, shutdownGracePeriodCriticalPods } = kubeletOn(scenario, 'w1');
  expect([kubeReserved, systemReserved, shutdownGracePeriodCriticalPods]).toEqual([
    { cpu: '100m', memory: String(2 * GIB) },
    undefined,
    undefined,
  ]);
  expect(textOn(scenario, 'w1', '/etc/systemd/logind.conf.d/zz-garboard.conf')).toContain('InhibitDelayMaxSec=10\n');
  expect(textOn(scenario, 'w1', '/etc/systemd/system/kubelet.service.d/garboard.conf')).toMatch(
    /\.sh fs\.inotify\.max_user_instances=8192\n/,
  );
});

test.each([
  [{ apiServer: { audit: { enabled: false } } }, []],
  [{ components: { apiServer: { args: { 'audit-log-path': '-' } } } }, ['--audit-log-path=-']],
])('with %j the audit flags are %j', async (keys, flags) => {
  expect(apiFlags(await installed(keys)).match(/--audit\S+/g) ?? []).toEqual(flags);
});

test('the default audit log is that of an empty key', async () => {
  expect(apiFlags(await installed())).toBe(apiFlags(await installed({ apiServer: { audit: {} } })));
});

test('with the feature gate off, the kubelet gets no shutdown period, with which it would not start', async () => {
  const scenario = await installed({ featureGates: { GracefulNodeShutdown: false } });
  expect(kubeletOn(scenario, 'w1').shutdownGracePeriod).toBeUndefined();
});

test('machines of the usual sizes are of that size', () => {
  expect([0.45, 0.93, 1.8, 1.95, 3.7, 5.8, 7.5, 15.3].map((size) => memoryClassOf(size * GIB) / GIB)).toEqual([
    0.5, 1, 2, 2, 4, 4, 8, 16,
  ]);
});

test.each([
  [undefined, false],
  [{}, true],
  [{ matchLabels: { 'k8s-app': 'kube-dns' } }, true],
  [{ matchLabels: { 'k8s-app': 'other' } }, false],
  [{ matchExpressions: [{ key: 'k8s-app', operator: 'In', values: ['kube-dns'] }] }, true],
  [{ matchExpressions: [{ key: 'k8s-app', operator: 'NotIn', values: ['kube-dns'] }] }, false],
  [{ matchExpressions: [{ key: 'app', operator: 'Exists' }] }, false],
  [{ matchExpressions: [{ key: 'app', operator: 'DoesNotExist' }] }, true],
])('a budget with the selector %j covers DNS: %s', (selector, covers) => {
  expect(
    coversDns({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: { name: 'a' }, spec: { selector } }),
  ).toBe(covers);
});

test('pods fit the narrowest link, also while its Node is unreachable', async () => {
  const scenario = await installed({}, { w2: 1400 });
  const mtuOn = (host: string) => JSON.parse(textOn(scenario, host, '/etc/garboard/daemon/network.json')).routes.mtu;
  expect(['cp1', 'w1', 'w2'].map(mtuOn)).toEqual([1350, 1350, undefined]);
  scenario.datacenter.powerOff('w2');
  expect(idsOf(await scenario.plan()).filter((id) => id.includes('garboard-routes'))).toEqual([]);
});

test("DNS keeps another Node's resolvers while the Node that needs them is unreachable", async () => {
  const scenario = await installed();
  scenario.datacenter.tamper('cp1', { survey: { ...surveyWith(1500), nameservers: ['192.0.2.53'] } });
  scenario.datacenter.tamper('w2', { survey: { ...surveyWith(1500), nameservers: ['127.0.0.1'] } });
  await expectConverges(scenario);
  expect(scenario.datacenter.api.objects['ConfigMap/coredns'].data.Corefile).toContain('forward . 192.0.2.53\n');
  scenario.datacenter.powerOff('w2');
  expect(idsOf(await scenario.plan())).not.toContain('objects:dns');
});

test('the kubelet of a Node that cannot be drained is stopped before its reboot, so its pods stay', async () => {
  const scenario = await blankWith({ cp1: 'cew' });
  await expectConverges(scenario);
  const { status, shown } = await scenario.maintain({ hosts: ['cp1'], reboot: true });
  expect([status, idsOf(shown[0]).join()]).toEqual(['done', expect.stringMatching('stop:kubelet:cp1,reboot:cp1')]);
});

test.for([
  [[], '8760h'],
  [[{ key: 'nodeStatusReportFrequency', value: '5m' }], '5m'],
  [[{ key: 'nodeStatusUpdateFrequency', value: '4s' }], undefined],
  [[{ key: 'nodeLeaseDurationSeconds', value: 400 }], undefined],
] as const)('with the edits %j, an idle kubelet reports its status every %s', async ([edits, period]) => {
  const scenario = await installed({ nodes: { edits } });
  expect(kubeletOn(scenario, 'w1').nodeStatusReportFrequency).toBe(period);
});
