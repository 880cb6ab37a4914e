import { describe, expect, test } from 'vitest';
import { DAY_MS } from '../../../../src/util/time.ts';
import {
  expectConverges,
  expectRefusal,
  expectRefused,
  expectSettled,
  matching,
  once,
  warningsOf,
} from '../../../model/expectations.ts';
import { stopUnit } from '../../../model/histories/drift.ts';
import { ABANDON, inUse, wipeAll, write } from '../../../model/histories/journeys.ts';
import { waysToReplaced } from '../../../model/rules/restore-rules.ts';
import { REMOVALS, Scenario } from '../../../model/scenario.ts';
import { type Layout, ONE_HOST, SEPARATE, THREE, withArgs } from '../../../model/sites.ts';
import { PATHS } from '../../../model/tls.ts';
import { CRASH } from '../../../model/unit-text.ts';

const FOUR = { ...THREE, w1: 'w' };

const secretsOf = ({ datacenter }: Scenario) => Object.keys(datacenter.api.secrets);
const trustOn = ({ datacenter }: Scenario, host: string) =>
  [PATHS.ca, PATHS.etcdCa].flatMap((path) => datacenter.machine(host).files[path].accepts);

async function backedUp(layout: Layout = FOUR) {
  const scenario = await inUse(layout);
  return { scenario, datacenter: scenario.datacenter, backup: scenario.backup() };
}

describe('restore', () => {
  test('each restore of one backup has a new cluster ID and a revision above all before', async () => {
    const { scenario, datacenter, backup } = await backedUp(ONE_HOST);
    for (const laterWrites of [1000, 0, 5e8]) {
      datacenter.etcd.write(laterWrites);
      const { id, acknowledged } = datacenter.etcd;
      await expectSettled(scenario, scenario.restore(backup));
      expect(datacenter.etcd.id).not.toBe(id);
      expect(datacenter.etcd.acknowledged).toBeGreaterThan(acknowledged);
    }
    expect(datacenter.machine('cp1').aside).toHaveLength(3);
  });

  test("onto a cluster that lives it keeps today's CAs, and no pod starts on the former ones", async () => {
    const { scenario, backup } = await backedUp(ONE_HOST);
    await expectSettled(scenario, scenario.rotate('ca', { allow: ['restart-pods'] }));
    await expectSettled(scenario, scenario.restore(backup));
    expect(trustOn(scenario, 'cp1')).toEqual(['cluster CA of uid-2', 'etcd CA of uid-2']);
  });

  test('onto blank hosts of other names and with no local state, it brings back Secrets and pods', async () => {
    const { scenario, datacenter, backup } = await backedUp();
    wipeAll(scenario);
    for (const name of Object.keys(FOUR)) datacenter.powerOff(name);
    scenario.edit({ cp1: '', cp2: '', cp3: '', w1: '', h1: 'cew', h2: 'cew', h3: 'cew' });
    await expectSettled(scenario, scenario.restore(backup, { allow: [...ABANDON.allow, ...REMOVALS] }));
    datacenter.wait(10);
    expect(secretsOf(scenario)).toContain('shop/card');
    expect(datacenter.api.pods.map(({ name, node }) => [name, node?.[0]])).toEqual([
      ['web-a', 'h'],
      ['web-b', 'h'],
    ]);
    expect(datacenter.localState.map(({ keys }) => keys.uid)).toEqual([backup.keys.uid]);
  });

  test('hosts that came and went since the backup are Nodes as the site file says', async () => {
    const { scenario, datacenter, backup } = await backedUp();
    await expectConverges(scenario.edit({ w1: '', w2: 'w' }));
    await expectSettled(scenario, scenario.restore(backup));
    expect(Object.keys(datacenter.api.nodes).sort()).toEqual(['cp1', 'cp2', 'cp3', 'w2']);
  });

  test('a unit that does not start is not given back the files from before', async () => {
    const { scenario, backup } = await backedUp(ONE_HOST);
    scenario.site = withArgs(scenario.site, 'apiServer', { tuning: CRASH });
    const { error, calls } = await scenario.restore(backup);
    expect([error?.evidence, matching(calls, /putBack/)]).toEqual([expect.stringContaining(CRASH), []]);
    scenario.site = withArgs(scenario.site, 'apiServer', {});
    await expectSettled(scenario, scenario.restore(backup));
  });

  test('it works with every leaf expired', async () => {
    const { scenario, datacenter, backup } = await backedUp();
    datacenter.wait((400 * DAY_MS) / 1000);
    await expectSettled(scenario, scenario.restore(backup));
  });

  test('the backup of another cluster is refused before any change', async () => {
    const { scenario, backup } = await backedUp(ONE_HOST);
    await scenario.reset();
    scenario.datacenter.forgetCluster();
    await expectConverges(scenario);
    expect(await expectRefusal(scenario.restore(backup, ABANDON), 'foreign-backup')).toMatch(/uid-1.*uid-2/);
  });

  test('on blank hosts, so is the backup of another site', async () => {
    const { backup } = await backedUp(ONE_HOST);
    const scenario = Scenario.blank(ONE_HOST);
    scenario.site = { ...scenario.site, name: 'staging' };
    expect(await expectRefusal(scenario.restore(backup), 'foreign-backup')).toMatch(/site file.*\bstaging\b/);
  });

  test('apply refuses until the data is in place, and can finish from then on', async () => {
    const { scenario, backup } = await backedUp();
    await scenario.restore(backup, { saboteur: once(/setAsideEtcdData/, 'kill-after') });
    expect(await expectRefused(scenario, 'unfinished')).toMatch('garboard restore');
    await scenario.restore(backup, { saboteur: once(/etcd add/, 'kill-after') });
    await expectConverges(scenario);
  });

  test.each([/setAsideEtcdData/, /restoreEtcd/, /etcd promote/])(
    'one that was killed at %s gives way to another backup',
    async (call) => {
      const { scenario, backup } = await backedUp();
      write(scenario, 'later');
      const later = scenario.backup();
      await scenario.restore(backup, { saboteur: once(call, 'kill-after') });
      await expectSettled(scenario, scenario.restore(later));
      expect(secretsOf(scenario)).toContain('later');
    },
  );
});

describe('a host that is absent from a restore', () => {
  test('a core host is a refusal without abandon-hosts', async () => {
    const { scenario, datacenter, backup } = await backedUp();
    datacenter.powerOff('cp3');
    expect(await expectRefusal(scenario.restore(backup), 'abandon-hosts')).toMatch(/\bcp3\b/);
  });

  test.each([
    ['stacked', ['cp3'], FOUR],
    ['stacked', ['cp1', 'cp2'], FOUR],
    ['separate', ['cp2'], SEPARATE],
    ['separate', ['cp2', 'e1', 'e2'], SEPARATE],
  ])('%s without %j: it is shut out while it runs on, and apply joins it again', async (_kind, absent, layout) => {
    const { scenario, datacenter, backup } = await backedUp(layout);
    for (const name of absent) datacenter.tamper(name, { cutFromOperator: true });
    const result = await expectSettled(scenario, scenario.restore(backup, ABANDON));
    expect(warningsOf(result)).toMatch(new RegExp(`new CA.*${absent.join(', ')}`));
    expect(
      [...datacenter.apiServers].filter(
        ([{ label }, cluster]) => absent.includes(label) && cluster === datacenter.etcd,
      ),
    ).toEqual([]);
    for (const name of absent) datacenter.tamper(name, { cutFromOperator: false });
    await expectConverges(scenario);
    expect(datacenter.clusters.map(({ connected }) => connected.size)).toEqual([0, 3]);
    expect(waysToReplaced(datacenter)).toEqual([]);
  });

  test('a worker needs no waiver, and apply brings it up to date', async () => {
    const { scenario, datacenter, backup } = await backedUp();
    datacenter.powerOff('w1');
    await expectSettled(scenario, scenario.restore(backup));
    datacenter.powerOn('w1');
    await expectConverges(scenario);
  });
});

describe('recover', () => {
  async function withOneSurvivor() {
    const scenario = await inUse(FOUR);
    scenario.datacenter.powerOff('cp1');
    write(scenario, 'last');
    scenario.datacenter.powerOff('cp2');
    return scenario;
  }

  test('with two of three gone for good it keeps all that the survivor had, and apply grows the cluster', async () => {
    const scenario = await withOneSurvivor();
    expect(await expectRefused(scenario, 'quorum')).toMatch('garboard recover --allow abandon-hosts');
    await expectRefusal(scenario.recover(), 'abandon-hosts');
    await expectSettled(scenario, scenario.recover(ABANDON));
    await expectConverges(scenario.edit({ cp1: '', cp2: '', cp4: 'cew', cp5: 'cew' }));
    expect([secretsOf(scenario).includes('last'), scenario.datacenter.etcd.connected.size]).toEqual([true, 3]);
  });

  test('the two that return with their old quorum are stopped, and join again', async () => {
    const scenario = await withOneSurvivor();
    const { datacenter } = scenario;
    await expectSettled(scenario, scenario.recover(ABANDON));
    write(scenario, 'since');
    for (const name of ['cp1', 'cp2']) datacenter.powerOn(name);
    datacenter.wait(10);
    expect(datacenter.clusters.map(({ connected }) => connected.size)).toEqual([2, 1]);
    await expectConverges(scenario);
    expect(datacenter.clusters.map(({ connected }) => connected.size)).toEqual([0, 3]);
    expect(secretsOf(scenario)).toContain('since');
  });

  test('in the middle of an upgrade, it does not leave the kubelets waiting for the lost API servers', async () => {
    const scenario = (await inUse(FOUR, { kubernetes: '1.33.1' })).pin({ kubernetes: '1.34.3' });
    await scenario.apply({ saboteur: once(/restart kube-apiserver/, 'kill-after') });
    for (const name of ['cp1', 'cp2']) scenario.datacenter.powerOff(name);
    await expectSettled(scenario, scenario.recover(ABANDON));
  });

  test('with the others wiped it needs no waiver, and joins them', async () => {
    const scenario = await inUse(THREE);
    for (const name of ['cp1', 'cp2']) scenario.datacenter.wipe(name);
    await expectSettled(scenario, scenario.recover());
    expect(trustOn(scenario, 'cp1')).toEqual(['cluster CA of uid-1', 'etcd CA of uid-1']);
  });

  test('it is refused while etcd has a quorum, and with no data anywhere', async () => {
    const scenario = await inUse(THREE);
    stopUnit(scenario.datacenter, 'cp1', 'etcd');
    await expectRefusal(scenario.recover(ABANDON), 'has-quorum');
    for (const name of Object.keys(THREE)) scenario.datacenter.tamper(name, { data: undefined });
    expect(await expectRefusal(scenario.recover(ABANDON), 'data-lost')).toMatch('garboard restore');
  });
});
