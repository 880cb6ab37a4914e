import { describe, expect, test } from 'vitest';
import { nodeStateOf } from '../../../src/kube/nodes.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { expectConverges, expectRefused, idsOf, matching, once, restartsIn } from '../../model/expectations.ts';
import { changeFile, stopUnit, tamperWithUnit } from '../../model/histories/drift.ts';
import { unitPath } from '../../model/machine.ts';
import { Scenario } from '../../model/scenario.ts';
import { ONE_HOST, STACKED, withArgs } from '../../model/sites.ts';
import { CRASH } from '../../model/unit-text.ts';

const PKI = '/etc/kubernetes/pki';

describe('drift', () => {
  test('a second apply changes nothing', async () => {
    expect((await expectConverges(await Scenario.installed(STACKED))).calls).toEqual([]);
  });

  test.each([
    ['w1', '/etc/kubernetes/kubelet-config.yaml', 'edited', ['w1: restart kubelet']],
    ['w1', '/etc/garboard/haproxy.cfg', 'edited', ['w1: reload garboard-haproxy']],
    ['w2', '/usr/local/bin/kube-proxy', 'deleted', ['w2: restart kube-proxy']],
    ['cp2', '/usr/local/bin/kubectl', 'deleted', []],
    ['cp2', `${PKI}/apiserver.crt`, 'deleted', ['cp2: restart kube-apiserver']],
    ['cp3', `${PKI}/etcd/ca.crt`, 'edited', ['cp3: restart etcd', 'cp3: restart kube-apiserver']],
  ] as const)('%s: %s was %s, and only what reads it restarts', async (host, path, condition, restarts) => {
    const scenario = await Scenario.installed(STACKED);
    changeFile(scenario.datacenter, host, path, { condition });
    expect((await scenario.plan()).steps[0].summary).toMatch(`drift: ${path} was ${condition}`);
    expect(restartsIn(await expectConverges(scenario))).toEqual(restarts);
    expect(scenario.datacenter.machine(host).files[path].condition).toBe('intact');
  });

  test('certificates are renewed in their last 30 days', async () => {
    const scenario = await Scenario.installed(STACKED);
    scenario.datacenter.wait((334 * DAY_MS) / 1000);
    expect(idsOf(await scenario.plan())).toEqual([]);
    scenario.datacenter.wait((2 * DAY_MS) / 1000);
    expect((await expectConverges(scenario)).apiOutages).toEqual([]);
    const days = (await scenario.status()).hosts.map(({ certificates }) => certificates[0].daysLeft);
    expect(Math.min(...days)).toBeGreaterThan(360);
  });

  test.each([
    ['cp2', { record: undefined }],
    ['w1', { record: undefined }],
    ['cp2', { keys: undefined }],
  ])('%s with %o gets it back, and nothing restarts', async (host, change) => {
    const scenario = await Scenario.installed(STACKED);
    scenario.datacenter.tamper(host, change);
    expect((await expectConverges(scenario)).ran).toEqual([`record:${host}`]);
  });

  test.each([{ process: undefined }, { enabled: false }])(
    'a unit with %o is started, not restarted',
    async (change) => {
      const scenario = await Scenario.installed(STACKED);
      tamperWithUnit(scenario.datacenter, 'cp2', 'kube-scheduler', change);
      expect((await expectConverges(scenario)).ran).toEqual(['start:kube-scheduler:cp2']);
    },
  );

  test('a deleted object is applied again', async () => {
    const scenario = await Scenario.installed(STACKED);
    const { 'ClusterRole/garboard:routes': _deleted, ...objects } = scenario.datacenter.api.objects;
    scenario.datacenter.api.objects = objects;
    expect((await expectConverges(scenario)).ran).toEqual(['objects:access']);
  });

  test('members that were all stopped are all started before any wait', async () => {
    const scenario = await Scenario.installed(STACKED);
    for (const host of ['cp1', 'cp2', 'cp3']) stopUnit(scenario.datacenter, host, 'etcd');
    const { calls } = await expectConverges(scenario);
    expect(matching(calls, /etcd/).slice(0, 3)).toEqual(['cp1: start etcd', 'cp2: start etcd', 'cp3: start etcd']);
  });

  test('after a power cut the cluster returns with no command', async () => {
    const scenario = await Scenario.installed(STACKED);
    for (const host of Object.keys(STACKED)) scenario.datacenter.powerOff(host);
    for (const host of Object.keys(STACKED)) scenario.datacenter.powerOn(host);
    scenario.datacenter.wait(10);
    expect((await expectConverges(scenario)).calls).toEqual([]);
  });
});

describe('changed arguments', () => {
  test.each([0, 1, 2])('etcd restarts one member at a time, with leader %i last and handed over', async (index) => {
    const scenario = await Scenario.installed(STACKED);
    const { etcd } = scenario.datacenter;
    const leader = etcd.members[index];
    etcd.leaderId = leader.id;
    scenario.site = withArgs(scenario.site, 'etcd', { tuning: 'a' });
    const result = await expectConverges(scenario);
    expect(restartsIn(result)).toHaveLength(3);
    expect(matching(result.calls, /restart|moveLeader/).slice(-2)).toEqual([
      `${leader.name}: etcd moveLeader`,
      `${leader.name}: restart etcd`,
    ]);
    expect(result.apiOutages).toEqual([]);
  });

  test('a single member restarts, with a warning', async () => {
    const scenario = await Scenario.installed(ONE_HOST);
    scenario.site = withArgs(scenario.site, 'etcd', { tuning: 'a' });
    expect((await expectConverges(scenario)).shown[0].warnings.join()).toMatch(/API.*pause.*cp1/);
  });

  test('no member restarts while the others cannot spare it', async () => {
    const scenario = await Scenario.installed(STACKED);
    scenario.datacenter.powerOff('cp3');
    scenario.site = withArgs(scenario.site, 'etcd', { tuning: 'a' });
    expect(await expectRefused(scenario, 'quorum')).toMatch(/\b1 of 3\b.*\b2\b/);
  });

  describe.each([
    ['apiServer', 'kube-apiserver'],
    ['etcd', 'etcd'],
    ['kubelet', 'kubelet'],
  ] as const)('a bad flag for %s', (component, unit) => {
    test.each(['no kill', 'writeFiles', `restart ${unit}`])(
      'stops at the first host, which is rolled back (%s)',
      async (kill) => {
        const scenario = await Scenario.installed(STACKED);
        const { site, datacenter } = scenario;
        scenario.site = withArgs(site, component, { tuning: CRASH });
        const killed =
          kill === 'no kill' ? [] : (await scenario.apply({ saboteur: once(RegExp(kill), 'kill-after') })).calls;
        const { error, calls } = await scenario.apply();
        expect(error).toMatchObject({
          code: 'change-put-back',
          evidence: expect.stringContaining(`--tuning=${CRASH}`),
        });
        expect(
          new Set(matching([...killed, ...calls], /writeFiles|start/).map((call) => call.split(':')[0])).size,
        ).toBe(1);
        expect(datacenter.machines.filter(({ files }) => files[unitPath(unit)]?.text?.includes(CRASH))).toEqual([]);
        scenario.site = site;
        datacenter.wait(1);
        // The killed run had stopped the API server beside the member.
        const resumed = unit === 'etcd' && killed.length > 0 ? ['start:kube-apiserver:cp2'] : [];
        expect((await expectConverges(scenario)).ran).toEqual(['record:cp1', 'record:cp2', 'record:cp3', ...resumed]);
      },
    );
  });
});

test('a Ready Node that evicts its pods makes the cluster degraded, until its disk has room again', async () => {
  const scenario = await Scenario.installed(STACKED);
  scenario.datacenter.tamper('w1', { isShortOfDisk: true });
  expect((await scenario.status()).problems).toEqual([expect.stringMatching(/w1.*DiskPressure/)]);
  expect((await scenario.apply()).status).not.toBe('done');
  scenario.datacenter.tamper('w1', { isShortOfDisk: false });
  expect((await expectConverges(scenario)).calls).toEqual([]);
});

test("only the API's conditions of pressure that hold are read as that", () => {
  const conditions = Object.entries({
    Ready: 'True',
    DiskPressure: 'False',
    MemoryPressure: 'True',
    PIDPressure: 'Unknown',
  });
  const status = { conditions: conditions.map(([type, status]) => ({ type, status })) };
  expect(nodeStateOf({ metadata: {}, spec: {}, status }).pressures).toEqual(['MemoryPressure']);
});
