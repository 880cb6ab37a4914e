import { describe, expect, test } from 'vitest';
import { expectConverges, expectRefused, matching, once } from '../../../model/expectations.ts';
import { Scenario } from '../../../model/scenario.ts';
import { hostOf, ipOf, ONE_HOST, SEPARATE, STACKED, siteOf } from '../../../model/sites.ts';

const CORE = ['cp1', 'cp2', 'cp3'];

describe('bootstrap', () => {
  test('keys and a bootstrap record reach every core host before etcd starts, and bootstrapped comes before the API', async () => {
    const scenario = Scenario.blank(STACKED);
    const seen = new Set<string>();
    const look = () =>
      CORE.map((name) => scenario.datacenter.machine(name))
        .map(({ keys, record }) => (keys && record ? (record.cluster?.operation?.kind ?? 'bootstrapped') : 'blank'))
        .join();
    await expectConverges(scenario, {
      saboteur(call) {
        const unit = /restart (etcd|kube-apiserver)/.exec(call)?.[1];
        if (unit) seen.add(`${unit}: ${look()}`);
        return undefined;
      },
    });
    expect([...seen]).toEqual([
      'etcd: founding,founding,founding',
      'kube-apiserver: bootstrapped,bootstrapped,bootstrapped',
    ]);
    expect(scenario.datacenter.machine('w1').keys).toBeUndefined();
  });

  test('it needs every core host, but no worker', async () => {
    const scenario = Scenario.blank(STACKED);
    scenario.datacenter.powerOff('cp2');
    expect(await expectRefused(scenario, 'founding-needs-all')).toMatch(/no cluster.*\bcp2\b/);
    scenario.datacenter.powerOn('cp2');
    scenario.datacenter.powerOff('w2');
    expect((await scenario.apply()).status).toBe('incomplete');
  });

  test('it resumes with the same keys and token, and only with the same members', async () => {
    const scenario = Scenario.blank(STACKED);
    await scenario.apply({ saboteur: once(/restart etcd/, 'kill-after') });
    const { keys, data } = scenario.datacenter.machine('cp1');
    await expectRefused(scenario.clone().edit({ cp3: '', cp4: 'ce' }), 'founders-changed');
    await expectConverges(scenario);
    expect(scenario.datacenter.machine('cp3')).toMatchObject({ keys, data: { clusterId: data?.clusterId } });
  });

  test('a bootstrapped cluster with no etcd data is refused, naming restore', async () => {
    const scenario = await Scenario.installed(STACKED);
    for (const name of CORE) scenario.datacenter.tamper(name, { data: undefined });
    expect(await expectRefused(scenario, 'data-lost', { allow: ['new-cluster'] })).toMatch('restore');
  });

  test('a cluster that only local state remembers needs new-cluster', async () => {
    const scenario = await Scenario.installed(ONE_HOST);
    scenario.datacenter.wipe('cp1');
    expect(await expectRefused(scenario, 'new-cluster')).toMatch(/restore.*--allow new-cluster/);
    scenario.datacenter.forgetCluster();
    await expectConverges(scenario, { allow: ['new-cluster'] });
    expect(scenario.datacenter.localState.map(({ keys }) => keys.uid)).toEqual([
      scenario.datacenter.machine('cp1').record?.uid,
    ]);
  });

  test('a file that replaces every core host at once is told to keep one', async () => {
    const withWorker = (await Scenario.installed({ cp1: 'ce', w1: 'w' })).edit({ cp1: '', cp2: 'ce' });
    expect(await expectRefused(withWorker, 'data-lost')).toMatch(/replaces every etcd/);
    const alone = (await Scenario.installed(ONE_HOST)).edit({ cp1: '', cp2: 'cew' });
    expect(await expectRefused(alone, 'new-cluster')).toMatch(/replaces every etcd/);
  });

  test('foreign etcd data is refused, and moved aside under foreign-data', async () => {
    const scenario = Scenario.blank(STACKED);
    const data = { clusterId: 'theirs', memberId: '1', writes: 7 };
    scenario.datacenter.tamper('cp2', { data });
    await expectRefused(scenario, 'foreign-data');
    await expectConverges(scenario, { allow: ['foreign-data'] });
    expect(scenario.datacenter.machine('cp2').aside).toEqual([data]);
  });

  test('lost local state is rebuilt from the hosts, with no step and no new CA', async () => {
    const scenario = await Scenario.installed(STACKED);
    const localState = scenario.datacenter.localState.map(({ site, keys }) => ({ site, keys }));
    scenario.datacenter.localState = [];
    expect((await expectConverges(scenario)).calls).toEqual(['local: remember']);
    expect(scenario.datacenter).toMatchObject({ localState, authoritiesMade: 1 });
  });

  test('with every copy of the keys gone, no new ones are made', async () => {
    const scenario = await Scenario.installed(SEPARATE);
    for (const name of ['cp1', 'cp2']) scenario.datacenter.wipe(name);
    await expectConverges(scenario.clone());
    scenario.datacenter.localState = [];
    await expectRefused(scenario, 'keys-lost');
  });

  test('the order of hosts means nothing', async () => {
    const hosts = Object.entries(STACKED).map(([name, roles]) => hostOf(name, roles));
    const [forward, backward] = [Scenario.blank(STACKED), Scenario.blank(STACKED)];
    backward.site = siteOf(hosts.toReversed());
    expect((await backward.apply()).calls).toEqual((await forward.apply()).calls);
  });
});

describe('identity', () => {
  test("another cluster's host is refused, as a worker and as a core host", async () => {
    for (const roles of ['w', 'c']) {
      const scenario = (await Scenario.installed(STACKED)).edit({ h1: roles });
      const { record } = scenario.datacenter.machine('cp1');
      scenario.datacenter.tamper('h1', { record: record && { ...record, uid: 'theirs', site: 'staging' } });
      expect(await expectRefused(scenario, 'other-cluster')).toMatch(/^h1 .*\bstaging\b/);
    }
  });

  test('another site name needs rename-site, and then changes only records', async () => {
    const scenario = await Scenario.installed(STACKED);
    scenario.site = { ...scenario.site, name: 'live' };
    await expectRefused(scenario, 'rename-site');
    const { ran } = await expectConverges(scenario, { allow: ['rename-site'] });
    expect(ran).toEqual(Object.keys(STACKED).map((name) => `record:${name}`));
    expect(scenario.datacenter.localState.map(({ site }) => site)).toEqual(['live']);
  });

  test('a record from a later release is refused, by its format or by its writer', async () => {
    const scenario = await Scenario.installed(ONE_HOST);
    const record = structuredClone(scenario.datacenter.machine('cp1').record);
    Object.assign(record?.cluster ?? {}, { garboard: '99.0.0' });
    scenario.datacenter.tamper('cp1', { record });
    await expectRefused(scenario, 'newer-record');
    scenario.datacenter.tamper('cp1', { record: undefined, unreadableRecord: { kind: 'newer' } });
    await expectRefused(scenario, 'newer-record');
  });

  test('a clone is refused', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ w3: 'w' });
    scenario.datacenter.tamper('w3', { machineId: scenario.datacenter.machine('w1').machineId });
    await expectRefused(scenario, 'cloned-machine');
  });

  test('one machine under two addresses is refused, and does not lock itself out', async () => {
    const scenario = await Scenario.installed(STACKED);
    scenario.datacenter.tamper('cp1', { otherIp: ipOf('cp4') });
    scenario.site = siteOf([...scenario.site.hosts, hostOf('cp4', 'c')]);
    await expectRefused(scenario, 'same-machine');
  });

  test('a renamed host is refused, even with remove-host', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ w2: '' });
    scenario.site = siteOf([...scenario.site.hosts, hostOf('w9', 'w', ipOf('w2'))]);
    expect(await expectRefused(scenario, 'renamed-host', { allow: ['remove-host'] })).toMatch(/\bas w2\b/);
  });

  test('a changed address is followed, unless the old machine still runs', async () => {
    const scenario = await Scenario.installed(STACKED);
    const twice = scenario.clone();
    twice.datacenter.machine('h1');
    twice.site = siteOf(twice.site.hosts.map((host) => (host.name === 'cp2' ? { ...host, ip: ipOf('h1') } : host)));
    await expectRefused(twice, 'host-still-there');

    scenario.move('cp2', '192.0.2.99');
    const { calls } = await expectConverges(scenario, { allow: [] });
    expect(matching(calls, /etcd (add|remove)/).map((call) => call.split(': ')[1])).toEqual([
      'etcd remove',
      'etcd add',
    ]);
  });

  test('a changed host key stops the run', async () => {
    const scenario = await Scenario.installed(STACKED);
    scenario.datacenter.tamper('w1', { hostKeyChanged: true });
    await expectRefused(scenario, 'host-key-changed');
  });
});

describe('reset', () => {
  test('it needs destroy-cluster, and abandon-hosts while a host is unreachable', async () => {
    const scenario = await Scenario.installed(STACKED);
    expect(await scenario.reset({})).toMatchObject({ refusals: ['destroy-cluster'], calls: [] });
    scenario.datacenter.powerOff('w2');
    expect(await scenario.reset()).toMatchObject({ refusals: ['abandon-hosts'], calls: [] });
    await scenario.reset({ allow: ['destroy-cluster', 'abandon-hosts'] });
    expect(scenario.datacenter.machines.filter(({ record }) => record).map(({ label }) => label)).toEqual(['w2']);
  });

  test("it refuses another site's file, and leaves another cluster's host alone", async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ h1: 'w' });
    const { record } = scenario.datacenter.machine('w1');
    scenario.datacenter.tamper('h1', { record: record && { ...record, uid: 'theirs', site: 'staging' } });
    const wrongFile = new Scenario(scenario.datacenter, { ...scenario.site, name: 'other' });
    expect(await wrongFile.reset()).toMatchObject({ refusals: ['other-cluster'], calls: [] });
    const { status, calls } = await scenario.reset();
    expect([status, matching(calls, /^h1/)]).toEqual(['done', []]);
  });

  test('it finds hosts that the file has dropped, keeps snapshots unless delete-data, and apply works after it', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ w2: '' });
    scenario.datacenter.tamper('cp1', { snapshots: ['monday'] });
    const thorough = scenario.clone();
    await scenario.reset();
    await thorough.reset({ allow: ['destroy-cluster', 'delete-data'] });
    expect(scenario.datacenter.machine('w2').record).toBeUndefined();
    expect([scenario, thorough].map(({ datacenter }) => datacenter.machine('cp1').snapshots)).toEqual([['monday'], []]);
    scenario.datacenter.forgetCluster();
    await expectConverges(scenario);
  });
});
