import { describe, expect, test } from 'vitest';
import { metricsAddressOf } from '../../../src/components/kube-proxy/kube-proxy.ts';
import { missingPackagesOf } from '../../../src/desired/needs.ts';
import { LOCAL_BACKUPS } from '../../model/expectations.ts';
import { stopUnit } from '../../model/histories/drift.ts';
import type { Scenario } from '../../model/scenario.ts';
import { blankWith, installedWith, siteWith } from './settings.ts';

const LAYOUT = { cp1: 'ce', w1: 'w', w2: 'w' };
const CERTIFICATE = '/etc/kubernetes/pki/policy.crt';
const OFF = { network: { policy: false } };

function addPolicy({ datacenter: { etcd } }: Scenario) {
  const policy = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { namespace: 'shop', name: 'deny' },
  };
  etcd.api.objects = { ...etcd.api.objects, 'NetworkPolicy/deny': policy };
}

const enforcing = ({ datacenter }: Scenario) =>
  Object.keys(LAYOUT).filter((name) => datacenter.machine(name).files[CERTIFICATE]);

async function aboutToEnforce() {
  const scenario = await installedWith(LAYOUT, OFF);
  addPolicy(scenario);
  expect((await scenario.status()).notes).toEqual([expect.stringContaining('network.policy'), LOCAL_BACKUPS]);
  scenario.site = await siteWith(LAYOUT);
  return scenario;
}

describe('turning NetworkPolicy on', () => {
  test('needs no waiver where there is no policy, and none later', async () => {
    const scenario = await installedWith(LAYOUT, OFF);
    scenario.site = await siteWith(LAYOUT);
    expect((await scenario.status()).notes).toEqual([expect.stringContaining('cp1, w1, w2'), LOCAL_BACKUPS]);
    expect((await scenario.apply()).status).toBe('done');
    addPolicy(scenario);
    expect(await scenario.plan()).toMatchObject({ steps: [], refusals: [] });
  });

  test('lists the policies that there are, and changes nothing without the waiver', async () => {
    const scenario = await aboutToEnforce();
    expect((await scenario.plan()).refusals).toMatchObject([
      { allow: 'enforce-policies', message: expect.stringContaining('shop/deny') },
    ]);
    expect(await scenario.apply()).toMatchObject({ refusals: ['enforce-policies'], ran: [] });
    expect((await scenario.apply({ allow: ['enforce-policies'] })).status).toBe('done');
    expect(enforcing(scenario)).toEqual(['cp1', 'w1', 'w2']);
  });

  test('is not slipped in by the apply that brings the API back', async () => {
    const scenario = await aboutToEnforce();
    stopUnit(scenario.datacenter, 'cp1', 'kube-apiserver');
    const { refusals, ran } = await scenario.apply();
    expect([refusals, ran.includes('start:kube-apiserver:cp1'), enforcing(scenario)]).toEqual([
      ['enforce-policies'],
      true,
      [],
    ]);
  });

  test('says where it is still on, and asks again although one Node never stopped', async () => {
    const scenario = await installedWith(LAYOUT);
    addPolicy(scenario);
    scenario.site = await siteWith(LAYOUT, OFF);
    await scenario.apply({ limit: ['cp1', 'w1'] });
    expect((await scenario.status()).notes).toContainEqual(expect.stringContaining('still enforced on w2'));
    scenario.site = await siteWith(LAYOUT);
    expect((await scenario.apply()).refusals).toEqual(['enforce-policies']);
  });

  test('asks again after it was turned off', async () => {
    const scenario = await installedWith(LAYOUT);
    addPolicy(scenario);
    scenario.site = await siteWith(LAYOUT, OFF);
    await scenario.apply();
    expect(enforcing(scenario)).toEqual([]);
    expect(Object.keys(scenario.datacenter.api.objects)).not.toContain('ClusterRoleBinding/garboard:policy');
    scenario.site = await siteWith(LAYOUT);
    expect((await scenario.apply()).refusals).toEqual(['enforce-policies']);
  });
});

test.each([
  ['flannel', true],
  ['calico', false],
])('with %s, whether the daemon enforces policies is %s', async (driver, enforces) => {
  const { steps } = await (await blankWith(LAYOUT, { network: { driver } })).plan();
  const files = steps.flatMap(({ host, action }) =>
    host === 'w1' && action.kind === 'write-files' ? action.changes : [],
  );
  expect(files.some(({ file }) => file.path === CERTIFICATE)).toBe(enforces);
  expect(steps.map(({ id }) => id)).toContain('start:garboard-rules:w1');
});

test('with a network of your own, status cannot tell whether policies are enforced', async () => {
  const scenario = await installedWith(LAYOUT);
  scenario.site = await siteWith(LAYOUT, { network: { driver: 'none' } });
  expect((await scenario.status()).notes).toContainEqual(expect.stringContaining('cannot tell'));
});

test.each([
  [undefined, ['conntrack']],
  [{ release: '0.3.0' }, ['conntrack']],
  [{ release: '0.2.1' }, []],
])('with the bundle %j, a Node that lacks conntrack gets %j', async (bundled, packages) => {
  const site = await siteWith(LAYOUT);
  const state = { facts: {}, missingTools: ['conntrack'] };
  expect(missingPackagesOf(site, site.hosts[1], state, bundled).map(({ apt }) => apt)).toEqual(packages);
});

test.each([
  [undefined, '127.0.0.1:10249'],
  ['0.0.0.0', '127.0.0.1:10249'],
  ['0.0.0.0:9249', '127.0.0.1:9249'],
  ['[::]:9249', '127.0.0.1:9249'],
  ['::1', '[::1]:10249'],
])("with metrics-bind-address %s, the daemon reads kube-proxy's metrics at %s", (bound, address) => {
  expect(metricsAddressOf({ components: { kubeProxy: { args: { 'metrics-bind-address': bound } } } })).toBe(address);
});
