import { describe, expect, test } from 'vitest';
import { UNREADABLE } from '../../../../src/cluster/observed.ts';
import type { UnitName } from '../../../../src/cluster/units.ts';
import { Datacenter } from '../../../model/datacenter.ts';
import {
  expectConverges,
  expectDegraded,
  expectRefusal,
  expectRefused,
  LOCAL_BACKUPS,
  matching,
  restartsIn,
} from '../../../model/expectations.ts';
import {
  alterData,
  changeFile,
  damageData,
  deleteNode,
  hangUnit,
  raiseAlarm,
  rollBackData,
  stopUnit,
} from '../../../model/histories/drift.ts';
import { faultsAfterKills } from '../../../model/histories/journeys.ts';
import { changeNode } from '../../../model/kubernetes.ts';
import { unitPath } from '../../../model/machine.ts';
import { surprises } from '../../../model/rules/verdicts.ts';
import { type Result, Scenario } from '../../../model/scenario.ts';
import { type Layout, ONE_HOST, SEPARATE, STACKED, THREE, withArgs } from '../../../model/sites.ts';
import { CRASH } from '../../../model/unit-text.ts';

const membershipIn = ({ ran }: Result) => matching(ran, /^(remove-member|set-aside|promote|disarm)/);
const rejoining = (name: string) => [`remove-member:${name}`, `set-aside:${name}`, `promote:${name}`];

async function after(layout: Layout, fault: (datacenter: Datacenter) => void) {
  const scenario = await Scenario.installed(layout);
  scenario.datacenter.etcd.write(10);
  fault(scenario.datacenter);
  scenario.datacenter.wait(10);
  return scenario;
}

describe("a member's data", () => {
  test.each([
    ['damaged', damageData],
    ['rolled back', rollBackData],
    ['altered', alterData],
  ])('that is %s is moved aside as forecast, and the member joins again', async (_, fault) => {
    const scenario = await after(STACKED, (datacenter) => fault(datacenter, 'cp2'));
    expect((await scenario.status()).etcd.members.map(({ state }) => state)).toEqual(['up', 'damaged', 'up']);
    const result = await expectConverges(scenario, { allow: [] });
    expect(membershipIn(result)).toEqual(rejoining('cp2'));
    expect([surprises(result.shown[0], result), result.apiOutages]).toEqual([[], []]);
    expect(scenario.datacenter.machine('cp2').aside).toHaveLength(1);
  });

  test('whose damage shows only at its start is replaced by the same apply, which asks again', async () => {
    const scenario = await after(THREE, (datacenter) => [
      stopUnit(datacenter, 'cp3', 'etcd'),
      damageData(datacenter, 'cp3'),
    ]);
    const result = await expectConverges(scenario);
    expect([membershipIn(result), result.shown.length]).toEqual([rejoining('cp3'), 2]);
  });

  test('with a log whose head cannot be read needs no waiver', async () => {
    const scenario = await after(THREE, (datacenter) => {
      stopUnit(datacenter, 'cp3', 'etcd');
      datacenter.tamper('cp3', { data: { clusterId: UNREADABLE, memberId: UNREADABLE, writes: 0 } });
    });
    expect(membershipIn(await expectConverges(scenario, { allow: [] }))).toEqual(rejoining('cp3'));
  });

  test('that the leader has altered reaches no new member, and API servers elsewhere forget it', async () => {
    const scenario = await after(SEPARATE, (datacenter) => alterData(datacenter, 'e1'));
    expect(scenario.datacenter.etcd.state().leaderId).toBe(scenario.datacenter.machine('e1').data?.memberId);
    const result = await expectConverges(scenario);
    expect(scenario.datacenter.machines.map(({ data }) => data?.altered).filter(Boolean)).toEqual([]);
    expect(restartsIn(result)).toEqual(
      expect.arrayContaining(['cp1: restart kube-apiserver', 'cp2: restart kube-apiserver']),
    );
  });

  test('that differs is replaced before the alarm is cleared, and the alarm before the join', async () => {
    const scenario = await after(THREE, (datacenter) => [
      alterData(datacenter, 'cp2'),
      raiseAlarm(datacenter, 'CORRUPT'),
    ]);
    const [removal, ...join] = rejoining('cp2');
    expect(membershipIn(await expectConverges(scenario))).toEqual([removal, 'disarm:CORRUPT', ...join]);
  });

  test('is not taken for damaged when a new flag makes etcd exit', async () => {
    const scenario = await Scenario.installed(THREE);
    scenario.site = withArgs(scenario.site, 'etcd', { tuning: CRASH });
    const result = await scenario.apply();
    expect([result.error?.code, membershipIn(result)]).toEqual(['change-put-back', []]);
  });

  test.each<[string, (datacenter: Datacenter) => unknown]>([
    ['all three differ', (datacenter) => [alterData(datacenter, 'cp1'), alterData(datacenter, 'cp2')]],
    ['two differ and one is off', (datacenter) => [alterData(datacenter, 'cp1'), datacenter.powerOff('cp2')]],
  ])('is left alone when %s', async (_, fault) => {
    const scenario = await after(THREE, fault);
    await expectRefused(scenario, 'members-differ');
    await expectRefusal(scenario.recover({ allow: ['abandon-hosts'] }), 'members-differ');
    await expectRefusal(scenario.recover({ members: ['w9'] }), 'no-such-host');
  });

  test('is hashed once in a run in which no member restarts', async () => {
    const scenario = (await Scenario.installed(THREE)).edit({ w1: 'w' });
    expect((await scenario.apply()).status).toBe('done');
    expect(scenario.datacenter.hashesTaken).toBe(3);
  });

  test('is repaired by a rerun, wherever the first run is killed', async () => {
    const start = await after(THREE, (datacenter) => [alterData(datacenter, 'cp1'), raiseAlarm(datacenter, 'CORRUPT')]);
    expect(
      await faultsAfterKills({ start, run: (scenario, options) => scenario.apply(options), faults: () => [] }),
    ).toEqual([]);
  });
});

test('recover keeps the data of a lone member with the alarm CORRUPT only when it is named', async () => {
  const scenario = await after(ONE_HOST, (datacenter) => raiseAlarm(datacenter, 'CORRUPT'));
  expect((await scenario.recover()).outcome?.plan.refusals).toMatchObject([
    { code: 'has-quorum', fix: expect.stringContaining('recover --member HOST') },
  ]);
  expect((await scenario.recover({ members: ['cp1'] })).status).toBe('done');
});

describe('a unit that is hung', () => {
  test.each<[UnitName, string]>([
    ['kubelet', 'w1'],
    ['containerd', 'w1'],
    ['kube-proxy', 'cp1'],
    ['etcd', 'cp2'],
    ['kube-apiserver', 'cp3'],
  ])('is restarted, and nothing else: %s', async (unit, host) => {
    const scenario = await after(STACKED, (datacenter) => hangUnit(datacenter, host, unit));
    expect((await scenario.status()).healthy).toBe(false);
    expect(restartsIn(await expectConverges(scenario))).toEqual([`${host}: restart ${unit}`]);
  });

  test('is restarted also where it has cost the quorum', async () => {
    await expectConverges(
      await after(THREE, (datacenter) => ['cp1', 'cp2'].map((name) => hangUnit(datacenter, name, 'etcd'))),
    );
  });
});

test.each([
  ['free', ['10.244.3.0/24']],
  ['taken', undefined],
])('a deleted Node comes back with its kubelet, and with its pod addresses if they are %s', async (_, expected) => {
  const podRanges = ['10.244.3.0/24'];
  const scenario = await after(STACKED, (datacenter) => {
    datacenter.tamper('w1', { podRanges });
    deleteNode(datacenter, 'w1');
    if (!expected) changeNode(datacenter.api, 'w2', { podRanges });
  });
  expect(restartsIn(await expectConverges(scenario))).toEqual(['w1: restart kubelet']);
  expect(scenario.datacenter.api.nodes.w1.podRanges).toEqual(expected);
});

test('a run in which several hosts fail names them all', async () => {
  const scenario = (await Scenario.installed(THREE)).edit({ w1: 'w', w2: 'w' });
  const { error } = await scenario.apply({ saboteur: (call) => call.endsWith('pushArtifacts') && 'lose-request' });
  expect(error?.message.match(/artifacts:w\d/g)).toEqual(['artifacts:w1', 'artifacts:w2']);
});

describe("etcd's quota", () => {
  const withQuota = (scenario: Scenario, mebibytes?: number) =>
    Object.assign(scenario, {
      site: { ...scenario.site, etcd: { ...scenario.site.etcd, quota: mebibytes && mebibytes * 2 ** 20 } },
    });

  test('cannot be lowered to what the database has, also by deleting the key', async () => {
    const scenario = withQuota(await Scenario.installed(THREE), 8192);
    await expectConverges(scenario);
    scenario.datacenter.etcd.dbBytes = 3000 * 2 ** 20;
    await expectRefused(withQuota(scenario, 3000), 'quota-too-small');
    await expectRefused(withQuota(scenario), 'quota-too-small');
    await expectConverges(withQuota(scenario, 4096));
  });

  test('that a database has grown into holds up no other change', async () => {
    const scenario = withQuota(await Scenario.installed(THREE), 16);
    await expectConverges(scenario);
    scenario.datacenter.etcd.dbBytes = 15 * 2 ** 20;
    await expectConverges(scenario.edit({ w1: 'w' }));
  });

  test('keeps apply and plan from reporting health while its alarm is up, until it is raised', async () => {
    const scenario = await after(THREE, (datacenter) => raiseAlarm(datacenter, 'NOSPACE'));
    expect((await expectDegraded(scenario)).calls).toEqual([]);
    await expectConverges(withQuota(scenario, 4096));
  });
});

test('--limit narrows the work, and not what counts as healthy', async () => {
  const scenario = await after(STACKED, (datacenter) => stopUnit(datacenter, 'w2', 'kubelet'));
  expect((await scenario.apply({ limit: ['w1'] })).status).toBe('incomplete');
  expect((await scenario.apply({ limit: ['w2'] })).status).toBe('done');
});

describe("a cluster without etcd's corruption checks", () => {
  /** As an earlier release left it. */
  async function unchecked() {
    const scenario = await Scenario.installed(STACKED);
    const { datacenter } = scenario;
    const withoutChecks = (name: string) => {
      const { text } = datacenter.machine(name).files[unitPath('etcd')];
      changeFile(datacenter, name, unitPath('etcd'), { text: text?.replace(/.*CorruptCheck.*\n/, '') });
      stopUnit(datacenter, name, 'etcd');
    };
    // While a member is down the checks wait, so this apply writes and starts the units without them.
    for (const name of ['cp1', 'cp2', 'cp3']) withoutChecks(name);
    let rounds = 0;
    await scenario.apply({ onEvent: ({ type }, session) => type === 'observing' && ++rounds === 2 && session.kill() });
    datacenter.wait(60);
    return scenario;
  }

  test('is healthy with a note, and apply turns them on', async () => {
    const scenario = await unchecked();
    expect(await scenario.status()).toMatchObject({
      healthy: true,
      notes: [expect.stringMatching(/corruption checks.*cp1/), LOCAL_BACKUPS],
    });
    expect(matching(restartsIn(await expectConverges(scenario)), /etcd/)).toHaveLength(3);
    expect((await scenario.status()).notes).toEqual([LOCAL_BACKUPS]);
  });

  test('is repaired without them while a member is down', async () => {
    const scenario = await unchecked();
    scenario.datacenter.powerOff('cp3');
    hangUnit(scenario.datacenter, 'w1', 'kubelet');
    const result = await scenario.apply();
    expect([result.status, restartsIn(result)]).toEqual(['incomplete', ['w1: restart kubelet']]);
  });
});
