import { describe, expect, test } from 'vitest';
import type { HistoryEntry } from '../../../src/run/history.ts';
import { after, expectConverges, idsOf, matching, once } from '../../model/expectations.ts';
import { stopUnit } from '../../model/histories/drift.ts';
import { REMOVALS, type Result, type RunOptions, Scenario } from '../../model/scenario.ts';
import { ONE_HOST, STACKED, withArgs } from '../../model/sites.ts';

/** Acts once the step is past the check of the locks that every step begins with. */
const during =
  (id: RegExp, act: () => void): RunOptions['onEvent'] =>
  (event) =>
    event.type === 'step-started' && id.test(event.step.id) && queueMicrotask(act);

const historyOn = ({ datacenter }: Scenario, host: string): HistoryEntry[] =>
  JSON.parse(datacenter.machine(host).history).runs;

describe('approval', () => {
  test('a declined plan changes nothing', async () => {
    expect(await Scenario.blank(STACKED).apply({ approve: () => false })).toMatchObject({
      status: 'declined',
      calls: [],
    });
  });

  test('a later round that goes beyond the approved plan asks again', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ w3: 'w' });
    const { status, shown, calls } = await scenario.apply({
      approve: (plan) => idsOf(plan).includes('record:w3'),
      onEvent: after('await-node:w3', () => stopUnit(scenario.datacenter, 'w1', 'kube-proxy')),
    });
    expect([status, idsOf(shown[1]), matching(calls, /^w1/)]).toEqual(['declined', ['start:kube-proxy:w1'], []]);
  });
});

test('two rounds without progress fail the run', async () => {
  const scenario = await Scenario.installed(STACKED);
  const undo = () => stopUnit(scenario.datacenter, 'w1', 'kube-proxy');
  undo();
  const { error, ran } = await scenario.apply({ onEvent: after('start:kube-proxy:w1', undo) });
  expect([error?.code, error?.exitCode, ran.length]).toEqual(['no-progress', 1, 2]);
});

test('a member that is lost after planning stops the next restart', async () => {
  const scenario = await Scenario.installed(STACKED);
  scenario.site = withArgs(scenario.site, 'etcd', { tuning: 'a' });
  const cut = () => scenario.datacenter.tamper('cp2', { cutFromPeers: true });
  const { error, calls } = await scenario.apply({ onEvent: after('restart:etcd:cp2', cut) });
  expect(error).toMatchObject({ code: 'timeout', message: expect.stringMatching(/^restart:etcd:cp\d: .*quorum/) });
  expect(matching(calls, /restart/)).toEqual(['cp2: restart etcd']);
});

describe('the lock', () => {
  test('a second run exits 5 and names the holder, and the first goes on', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ w3: 'w' });
    let second: Result | undefined;
    await expectConverges(scenario, { approve: async () => Boolean((second = await scenario.apply())) });
    expect(second).toMatchObject({ calls: [], error: { code: 'locked', exitCode: 5 } });
    expect(second?.error?.message).toMatch(/cp1.*ops@laptop.*apply/);
    expect(scenario.datacenter.machines.filter(({ lock }) => lock)).toEqual([]);
  });

  test('a run that lost it changes no member', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ cp3: '', cp4: 'ce' });
    const lose = () => scenario.datacenter.tamper('cp2', { lock: undefined });
    const { error, ran } = await scenario.apply({ allow: REMOVALS, onEvent: after('check-peers:cp4', lose) });
    expect([error?.code, ran.at(-1), scenario.datacenter.etcd.members.length]).toEqual([
      'lock-lost',
      'check-peers:cp4',
      3,
    ]);
  });

  test('a run that loses it while a learner catches up stops at once, and waits for no voter to return', async () => {
    const scenario = (await Scenario.installed(ONE_HOST)).edit({ cp2: 'ce', cp3: 'ce' });
    const { datacenter } = scenario;
    let lostAt = 0;
    const lose = () => {
      lostAt = datacenter.clock.now;
      datacenter.powerOff('cp2');
    };
    const { error } = await scenario.apply({ onEvent: during(/^promote:cp3/, lose) });
    expect(error?.code).toBe('lock-lost');
    expect(datacenter.clock.now - lostAt).toBeLessThan(10_000);
  });

  test('no quorum is assumed when every host with the keys is unreachable', async () => {
    const scenario = Scenario.blank(ONE_HOST);
    const lose = () => scenario.datacenter.powerOff('cp1');
    const { error, ran } = await scenario.apply({ onEvent: during(/^await-etcd/, lose) });
    expect([error?.code, matching(ran, /^await-etcd/)]).toEqual(['lock-lost', []]);
  });
});

describe('history', () => {
  test('it has each run that changed something, and reaches a new core host', async () => {
    const scenario = await Scenario.installed(ONE_HOST);
    await scenario.apply();
    await scenario.edit({ cp2: 'ce', cp3: 'ce' }).apply({ saboteur: once(/etcd add/, 'kill-after') });
    scenario.datacenter.wait(1);
    await scenario.apply({ saboteur: once(/setEtcdBootstrap/, 'lose-request') });
    scenario.datacenter.wait(1);
    await expectConverges(scenario);
    expect(historyOn(scenario, 'cp3').map(({ result }) => result)).toEqual(['done', 'unfinished', 'failed', 'done']);
  });

  test('it keeps the latest 200 runs', async () => {
    const scenario = await Scenario.installed(ONE_HOST);
    const [install] = historyOn(scenario, 'cp1');
    const runs = Array.from({ length: 200 }, (_, index) => ({ ...install, runId: `old-${index}` }));
    scenario.datacenter.tamper('cp1', { history: JSON.stringify({ version: 1, runs }) });
    await expectConverges(scenario.edit({ w1: 'w' }));
    const kept = historyOn(scenario, 'cp1').map(({ runId }) => runId);
    expect([kept.length, kept[0], kept[199]]).toEqual([200, 'old-1', expect.stringMatching(/^run-/)]);
  });
});
