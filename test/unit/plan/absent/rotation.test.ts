import { describe, expect, test } from 'vitest';
import { ROTATIONS } from '../../../../src/cluster/key-changes.ts';
import { DAY_MS } from '../../../../src/util/time.ts';
import { expectConverges, expectRefusal, expectSettled, LOCAL_BACKUPS, matching } from '../../../model/expectations.ts';
import { inUse } from '../../../model/histories/journeys.ts';
import { withArgs } from '../../../model/sites.ts';
import { CRASH } from '../../../model/unit-text.ts';
import {
  BOTH,
  callsOn,
  expectCatchesUp,
  expectPasses,
  LAYOUT,
  NEW,
  OLD,
  podOf,
  PODS,
  power,
  recordOf,
  SKIP,
  withOneOff,
} from './helpers.ts';

describe('a rotation', () => {
  test.each(ROTATIONS)('of the %s passes a worker that is off, which then catches up', async (what) => {
    const scenario = await withOneOff();
    await expectPasses(scenario, scenario.rotate(what, BOTH));
    expect(podOf(scenario, 'agent')?.generation).toBeUndefined();
    expect(recordOf(scenario)?.behind?.[0].rotations).toEqual(what === 'encryption-key' ? undefined : [what]);
    const { ran } = await expectCatchesUp(power(scenario, 'powerOn'));
    const restartsPods = what === 'ca' || what === 'service-account-key';
    expect(matching(ran, /^restart-pods/)).toEqual(restartsPods ? ['restart-pods:w3'] : []);
    expect(podOf(scenario, 'agent')?.generation).toBe(restartsPods ? 1 : undefined);
    expect(podOf(scenario, 'web-a')?.generation).toBe(restartsPods ? 1 : undefined);
  });

  test('of the CAs shuts out a worker that still runs, and moves the pods that can move', async () => {
    const scenario = await inUse(LAYOUT);
    const { datacenter } = scenario;
    datacenter.tamper('w1', { cutFromOperator: true });
    const { shown } = await expectPasses(scenario, scenario.rotate('ca', { allow: ['skip-host=w1', 'restart-pods'] }));
    expect(matching(shown[0].warnings, /kubectl drain w1/)).toHaveLength(1);
    datacenter.tamper('w1', { cutFromOperator: false });
    expect(await scenario.status()).toMatchObject({
      healthy: false,
      notes: [expect.stringMatching(/^w1 .* ca\b/), LOCAL_BACKUPS],
    });
    expect(datacenter.api.nodes.w1.ready).toBe(false);
    await expectCatchesUp(scenario);
  });

  test('waits for no replica that needs the absent worker', async () => {
    const scenario = await inUse(LAYOUT);
    const { api } = scenario.datacenter;
    const db = { owner: { kind: 'ReplicaSet', uid: 'db' }, usesApi: true };
    const agent = { name: 'agent-1', node: 'w1', owner: { kind: 'DaemonSet', uid: 'agent' }, usesApi: true };
    api.pods = [...api.pods, agent, { ...db, name: 'db-1', needsNode: 'w1' }, { ...db, name: 'db-3', needsNode: 'w3' }];
    scenario.datacenter.wait(10);
    await expectPasses(scenario, power(scenario, 'powerOff').rotate('ca', BOTH));
    expect(['agent-1', 'db-1'].map((name) => podOf(scenario, name)?.generation)).toEqual([1, 1]);
    await expectCatchesUp(power(scenario, 'powerOn'));
    expect(podOf(scenario, 'agent-1')?.generation).toBe(1);
  });

  test('passes a held worker, whose release gives it the new CAs and restarts its pods', async () => {
    const scenario = await inUse(LAYOUT);
    await scenario.maintain({ hosts: ['w3'], hold: true });
    const result = await expectPasses(scenario, scenario.rotate('ca', PODS));
    expect([result.status, callsOn(result, 'w3')]).toEqual(['done', []]);
    await expectSettled(scenario, scenario.maintain({ hosts: ['w3'], release: true }));
    expect([podOf(scenario, 'agent')?.generation, recordOf(scenario)?.behind]).toEqual([1, undefined]);
  });

  test('replaces an expired CA without it', async () => {
    const scenario = await withOneOff();
    scenario.datacenter.wait((3660 * DAY_MS) / 1000);
    expect((await scenario.rotate('ca', BOTH)).status).toBe('incomplete');
    await expectCatchesUp(power(scenario, 'powerOn'));
  });

  test.each(['trust', 'switch', 'drop'])('takes in a worker that returns in the phase %s', async (phase) => {
    const scenario = await withOneOff();
    const saboteur = () => recordOf(scenario)?.rotation?.phase === phase && 'kill-before';
    expect((await scenario.rotate('ca', { ...BOTH, saboteur })).status).toBe('killed');
    await expectSettled(scenario, power(scenario, 'powerOn').rotate('ca', PODS));
    expect([podOf(scenario, 'agent')?.generation, recordOf(scenario)?.behind]).toEqual([1, undefined]);
  });

  test('a worker may miss an upgrade and two rotations of the CAs, and lose its record too', async () => {
    const scenario = (await withOneOff(OLD)).pin(NEW);
    await scenario.apply(SKIP);
    for (const _ of [1, 2]) await expectPasses(scenario, scenario.rotate('ca', BOTH));
    scenario.datacenter.tamper('w3', { record: undefined });
    await expectCatchesUp(power(scenario, 'powerOn'));
  });

  test('a unit that fails in the catch-up is not rolled back to the old CA', async () => {
    const scenario = await withOneOff();
    await scenario.rotate('ca', BOTH);
    const { site } = power(scenario, 'powerOn');
    scenario.site = withArgs(site, 'kubelet', { tuning: CRASH });
    const { status, calls } = await scenario.apply({ limit: ['w3'] });
    expect([status, matching(calls, /rollBack/)]).toEqual(['failed', []]);
    scenario.site = site;
    await expectCatchesUp(scenario);
  });

  test("the catch-up asks before it deletes a pod's data", async () => {
    const scenario = await withOneOff();
    const { api } = scenario.datacenter;
    await scenario.rotate('service-account-key', BOTH);
    const cache = { name: 'cache', node: 'w3', owner: { kind: 'ReplicaSet', uid: 'cache' }, usesApi: true };
    api.pods = [...api.pods, { ...cache, localVolumes: ['data'] }];
    await expectRefusal(power(scenario, 'powerOn').apply(), 'delete-pod-data');
    await expectConverges(scenario, { allow: ['delete-pod-data'] });
  });
});

test("a worker's identity stops counting in the same record that brings in the new CA", async () => {
  const scenario = await withOneOff();
  const seen = new Set<string>();
  const onEvent = () => seen.add(`${recordOf(scenario)?.keys.cluster} ${recordOf(scenario)?.certificateSerial}`);
  await scenario.rotate('ca', { ...BOTH, onEvent });
  const [before, after, ...more] = [...seen].map((pair) => pair.split(' '));
  expect([before[0] === after[0], before[1] === after[1], more]).toEqual([false, false, []]);
});
