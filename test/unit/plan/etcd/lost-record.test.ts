import { describe, expect, test } from 'vitest';
import { expectConverges, expectRefused, expectSettled } from '../../../model/expectations.ts';
import { inUse } from '../../../model/histories/journeys.ts';
import { REMOVALS, Scenario } from '../../../model/scenario.ts';
import { ONE_HOST, SEPARATE, STACKED, THREE, withArgs } from '../../../model/sites.ts';

const ROTATING = { allow: ['restart-pods'] };
const keysOn = ({ datacenter }: Scenario) => datacenter.machine('cp1').keys;

function emptyRecords(scenario: Scenario, pattern = /./, kind = 'damaged') {
  for (const { label } of scenario.datacenter.machines)
    if (pattern.test(label))
      scenario.datacenter.tamper(label, { record: undefined, unreadableRecord: { kind, reason: kind } });
  return scenario;
}

describe('a record that cannot be read', () => {
  test('keeps a host of some other cluster from being taken for a blank one', async () => {
    const scenario = (await Scenario.installed(THREE)).edit({ w1: 'w' });
    await expectRefused(emptyRecords(scenario, /w1/), 'record-lost');
  });

  test('is rebuilt only with a waiver if it is invalid, since it may be corrected with nothing lost', async () => {
    const scenario = emptyRecords(await Scenario.installed(THREE), /./, 'invalid');
    await expectRefused(scenario.clone(), 'rebuild-record', { allow: [] });
    await expectConverges(scenario, { allow: ['rebuild-record'] });
  });
});

describe('with the record lost', () => {
  test.each([
    ['the core hosts', STACKED, /^cp/],
    ['every host', SEPARATE, /./],
    ['the only host', ONE_HOST, /./],
  ])('on %s, apply writes it again and does nothing else', async (_, layout, pattern) => {
    const scenario = await Scenario.installed(layout, { kubernetes: '1.33.1', etcd: '3.5.19' });
    const { epoch: _epoch, serial: _serial, ...before } = scenario.datacenter.machine('cp1').record.cluster;
    emptyRecords(scenario, pattern).datacenter.localState = [];
    expect((await scenario.status()).healthy).toBe(false);
    const { ran } = await expectConverges(scenario, { allow: [] });
    expect(ran.filter((id) => !id.startsWith('record:'))).toEqual([]);
    const record = scenario.datacenter.machine('cp1').record.cluster;
    expect({ ...record, revisionBumps: undefined }).toMatchObject({ ...before, revisionBumps: undefined });
  });

  test('and the keys too, local state supplies them', async () => {
    const scenario = emptyRecords(await Scenario.installed(THREE));
    const keys = keysOn(scenario);
    for (const { label } of scenario.datacenter.machines) scenario.datacenter.tamper(label, { keys: undefined });
    await expectConverges(scenario, { allow: [] });
    expect(keysOn(scenario)).toEqual(keys);
  });

  test('the versions are those that run, so an upgrade still goes step by step and none goes back', async () => {
    const scenario = emptyRecords(await Scenario.installed(THREE, { kubernetes: '1.33.1' }));
    await expectRefused(scenario.clone().pin({ kubernetes: '1.32.3' }), 'minor-downgrade');
    expect((await expectConverges(scenario.pin({ kubernetes: '1.34.3' }))).ran).toContain('backup:cp1');
  });

  test.each<[string, (scenario: Scenario) => unknown]>([
    ['another range', ({ site }) => (site.network = { ...site.network, pods: '10.9.0.0/16' })],
    ['another flag', (scenario) => (scenario.site = withArgs(scenario.site, 'apiServer', { 'etcd-prefix': '/k8s' }))],
  ])('a site file with %s is refused', async (_, change) => {
    const scenario = emptyRecords(await Scenario.installed(STACKED));
    scenario.site = { ...scenario.site };
    change(scenario);
    await expectRefused(scenario, 'rebuild-record');
  });

  test.each([
    ['a Node', STACKED, { w2: '' }],
    ['members', SEPARATE, { e2: '', e3: '' }],
  ])('a site file that lacks %s is refused, whatever is allowed', async (_, layout, changes) => {
    const scenario = emptyRecords(await Scenario.installed(layout)).edit(changes);
    await expectRefused(scenario, 'record-lost', { allow: ['rebuild-record', ...REMOVALS] });
  });

  test.each(['encryption-key', 'service-account-key'])(
    'keys from before a rotation of the %s are never used',
    async (what) => {
      const scenario = await inUse(THREE);
      const { datacenter } = scenario;
      const [stale, { localState }] = [keysOn(scenario), datacenter];
      await scenario.rotate(what, ROTATING);
      const current = keysOn(scenario);
      emptyRecords(scenario).datacenter.tamper('cp1', { keys: stale });
      datacenter.localState = localState;

      const withoutKeys = scenario.clone();
      for (const name of ['cp2', 'cp3']) withoutKeys.datacenter.tamper(name, { keys: undefined });
      await expectRefused(withoutKeys, 'record-lost', { allow: ['rebuild-record', 'new-cluster'] });
      await expectConverges(scenario);
      expect(keysOn(scenario)).toEqual(current);
    },
  );

  test('on a host that leaves, that host is still cleaned of its keys', async () => {
    const scenario = emptyRecords(await Scenario.installed(THREE), /cp3/).edit({ cp3: '', cp4: 'cew' });
    expect((await expectConverges(scenario)).ran).toContain('clean:cp3');
  });

  test('a restore saves a snapshot first, and keeps the live keys', async () => {
    const scenario = await inUse(THREE);
    const backup = scenario.backup();
    await scenario.rotate('encryption-key');
    const live = keysOn(scenario).encryption[0];
    const { ran } = await expectSettled(scenario, emptyRecords(scenario).restore(backup));
    expect([ran[0], keysOn(scenario).encryption[0]]).toEqual(['snapshot:cp1', live]);
  });
});

describe('a restore onto blank hosts', () => {
  const wipeAll = ({ datacenter }: Scenario) => datacenter.machines.forEach(({ label }) => datacenter.wipe(label));

  test.each(['ca', 'service-account-key', 'encryption-key'])(
    'keeps the %s that local state got after the backup',
    async (what) => {
      const scenario = await inUse(THREE);
      const backup = scenario.backup();
      await scenario.rotate(what, ROTATING);
      const { authorities, serviceAccount, encryption } = keysOn(scenario);
      wipeAll(scenario);
      await expectSettled(scenario, scenario.restore(backup));
      expect(keysOn(scenario)).toMatchObject({ authorities, serviceAccount });
      expect(keysOn(scenario).encryption[0]).toEqual(encryption[0]);
    },
  );

  test.each([false, true])(
    "takes the backup's keys where local state is older, also as a copy with no date: %s",
    async (isCopy) => {
      const scenario = await inUse(THREE);
      const { localState } = scenario.datacenter;
      await scenario.rotate('ca', ROTATING);
      const backup = scenario.backup();
      wipeAll(scenario);
      scenario.datacenter.localState = localState.map((each) =>
        isCopy ? { ...each, since: backup.created + 1, isSinceGuessed: true } : each,
      );
      await expectSettled(scenario, scenario.restore(backup));
      expect(keysOn(scenario).authorities).toEqual(backup.keys.authorities);
    },
  );
});
