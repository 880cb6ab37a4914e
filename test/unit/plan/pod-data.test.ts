import { expect, test } from 'vitest';
import { isEvictedBy } from '../../../src/cluster/pods.ts';
import { podStateOf } from '../../../src/kube/pods.ts';
import { lossesOf } from '../../../src/plan/core/pod-data.ts';
import { batchSizeOf } from '../../../src/plan/hosts/batches.ts';
import { expectConverges, expectRefusal, expectRefused, expectSettled, warningsOf } from '../../model/expectations.ts';
import { stopUnit } from '../../model/histories/drift.ts';
import type { Pod } from '../../model/pods.ts';
import { REMOVALS, type Result, type RunOptions, Scenario } from '../../model/scenario.ts';
import { hostOf, STACKED, siteOf } from '../../model/sites.ts';

const CONSENT = 'delete-pod-data';
const OWNER = { kind: 'ReplicaSet', uid: 'cache' };
const BARE = { name: 'bare', node: 'w1' };
const CACHE = { name: 'cache', node: 'w1', owner: OWNER, usesApi: true, localVolumes: ['scratch'] };
const namedIn = (text: string) => [...new Set(text.match(/(?<=default\/)\w+/g))];

async function running(...pods: Pod[]) {
  const scenario = await Scenario.installed(STACKED, { kubernetes: '1.33.1' });
  scenario.datacenter.api.pods = pods;
  scenario.datacenter.wait(10);
  return scenario;
}

const EVICTIONS: Record<string, (scenario: Scenario, options: RunOptions) => Promise<Result>> = {
  maintenance: (scenario, options) => scenario.maintain({ hosts: ['w1'], reboot: true }, options),
  'an upgrade': (scenario, options) => scenario.pin({ kubernetes: '1.34.3' }).apply(options),
  'a removal': (scenario, options) => scenario.edit({ w1: '' }).apply(options),
  'the removal of a Node that is not Ready': (scenario, options) => {
    stopUnit(scenario.datacenter, 'w1', 'kubelet');
    return scenario.edit({ w1: '' }).apply(options);
  },
  'the removal of a Node that is Ready, and whose host is unreachable': (scenario, options) => {
    scenario.datacenter.tamper('w1', { cutFromOperator: true });
    return scenario.edit({ w1: '' }).apply(options);
  },
  'a NoExecute taint': (scenario, options) => {
    scenario.site = { ...scenario.site, nodes: { ...scenario.site.nodes, taints: ['reserved:NoExecute'] } };
    return scenario.apply(options);
  },
};

test.each(Object.entries(EVICTIONS))('%s names the pods with data, and needs consent', async (_, evict) => {
  const scenario = await running(BARE, CACHE, { name: 'web', node: 'w1', owner: OWNER });
  expect(namedIn(await expectRefusal(evict(scenario, { allow: REMOVALS }), CONSENT))).toEqual(['bare', 'cache']);
  const result = await evict(scenario, { allow: [...REMOVALS, CONSENT] });
  expect([result.status, namedIn(warningsOf(result))]).toEqual(['done', ['bare', 'cache']]);
  expect(result.shown[0].steps.some(({ allow }) => allow.includes(CONSENT))).toBe(true);
});

test.each(Object.entries(EVICTIONS))('%s looks again just before it evicts', async (_, evict) => {
  const scenario = await running();
  const onEvent = ({ type, step }) => {
    if (type === 'step-started' && /^(drain|delete-node|mark-node):w1/.test(step.id))
      scenario.datacenter.api.pods = [BARE];
  };
  const { error } = await evict(scenario, { allow: REMOVALS, onEvent });
  expect([error?.code, error?.exitCode, scenario.datacenter.api.pods.length]).toEqual([CONSENT, 4, 1]);
});

test('a rotation needs consent for the pods that it restarts', async () => {
  const scenario = await running(BARE, CACHE);
  expect(namedIn(await expectRefusal(scenario.rotate('ca', { allow: ['restart-pods'] }), CONSENT))).toEqual(['cache']);
  await expectSettled(scenario, scenario.rotate('ca', { allow: ['restart-pods', CONSENT] }));
});

test('the pods of every Node are named at once', async () => {
  const scenario = await running(BARE, { ...CACHE, node: 'w2' });
  expect(namedIn(await expectRefused(scenario.pin({ kubernetes: '1.34.3' }), CONSENT))).toEqual(['bare', 'cache']);
});

test("the site's standing consent covers emptyDir, and no pod without a controller", async () => {
  const scenario = await running(BARE, CACHE);
  scenario.site = { ...scenario.site, upgrade: { ...scenario.site.upgrade, deleteEmptyDirData: true } };
  expect(namedIn(await expectRefusal(EVICTIONS.maintenance(scenario, {}), CONSENT))).toEqual(['bare']);
  scenario.datacenter.api.pods = [CACHE];
  await expectSettled(scenario, EVICTIONS.maintenance(scenario, {}));
});

test('the pods of a dead host are named, and do not hold up its removal', async () => {
  const scenario = await running(BARE);
  scenario.datacenter.powerOff('w1');
  expect(namedIn(warningsOf(await expectConverges(scenario.edit({ w1: '' }))))).toEqual(['bare']);
});

const SAFE = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const owned = (kind: string) => ({ ownerReferences: [{ kind, uid: '1', controller: true }] });
const DISK = [{ name: 'tmp', emptyDir: {} }];

test.each([
  ['no controller', {}, [], 1],
  ['an owner that is no controller', { ownerReferences: [{ kind: 'ConfigMap', uid: '1' }] }, [], 1],
  ['an emptyDir on disk', owned('Job'), DISK, 1],
  ['a claim that goes with it', owned('Job'), [{ name: 'tmp', ephemeral: {} }], 1],
  ['a second emptyDir', { ...owned('Job'), annotations: { [`${SAFE}-local-volumes`]: 'logs' } }, DISK, 1],
  ['safe-to-evict false', { annotations: { [SAFE]: 'false' } }, DISK, 2],
  ['its emptyDir named as safe', { ...owned('Job'), annotations: { [`${SAFE}-local-volumes`]: 'logs, tmp' } }, DISK, 0],
  ['an emptyDir in memory', owned('Job'), [{ name: 'tmp', emptyDir: { medium: 'Memory' } }], 0],
  ['safe-to-evict true', { annotations: { [SAFE]: 'true' } }, DISK, 0],
  ['a DaemonSet', owned('DaemonSet'), DISK, 0],
  ['a file on its Node', { annotations: { 'kubernetes.io/config.mirror': 'a' } }, DISK, 0],
  ['the namespace of verify', { namespace: 'garboard-verify-0a1b2c' }, [], 0],
  ['nothing more to do', { phase: 'Succeeded' }, DISK, 0],
])('a pod with %s', (_, { phase = 'Running', ...metadata }, volumes, losses) => {
  const pod = podStateOf({
    metadata: { name: 'a', namespace: 'default', uid: '1', ...metadata },
    spec: { volumes },
    status: { phase },
  });
  expect(lossesOf(pod)).toHaveLength(losses);
});

test.each([
  [[], true],
  [[{ operator: 'Exists' }], false],
  [[{ key: 'tier', value: 'db' }], false],
  [[{ key: 'tier', value: 'web' }], true],
  [[{ key: 'tier', operator: 'Exists', effect: 'NoSchedule' }], true],
  [[{ key: 'tier', operator: 'Exists', tolerationSeconds: 300 }], true],
])('with the tolerations %j, a pod is evicted by a taint: %s', (tolerations, isEvicted) => {
  expect(isEvictedBy({ key: 'tier', value: 'db', effect: 'NoExecute' }, { tolerations })).toBe(isEvicted);
});

test('a batch leaves one of the Nodes that can run CoreDNS', () => {
  const hosts = [
    hostOf('cp1', 'ce'),
    ...['w1', 'w2', 'w3'].map((name) => ({ ...hostOf(name, 'w'), group: name === 'w3' ? 'compute' : 'infra' })),
  ];
  const site = { ...siteOf(hosts), upgrade: { maxUnavailable: 3, via: [] } };
  expect(batchSizeOf(site, site.hosts)).toBe(3);
  expect(batchSizeOf({ ...site, dns: { ...site.dns, group: 'infra' } }, site.hosts)).toBe(1);
});
