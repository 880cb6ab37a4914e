import { describe, expect, test } from 'vitest';
import { ROTATIONS } from '../../../../src/cluster/key-changes.ts';
import type { PodState } from '../../../../src/cluster/pods.ts';
import { batchSizeOf } from '../../../../src/plan/hosts/batches.ts';
import { strandedAmong } from '../../../../src/plan/objects/dns.ts';
import { DAY_MS } from '../../../../src/util/time.ts';
import {
  expectConverges,
  expectRefusal,
  expectSettled,
  LOCAL_BACKUPS,
  matching,
  naming,
  once,
} from '../../../model/expectations.ts';
import { stopUnit } from '../../../model/histories/drift.ts';
import { inUse } from '../../../model/histories/journeys.ts';
import { surprises } from '../../../model/rules/verdicts.ts';
import { type Pins, REMOVALS, type Result, Scenario } from '../../../model/scenario.ts';
import { hostOf, type Layout, siteOf, withArgs } from '../../../model/sites.ts';
import { PATHS } from '../../../model/tls.ts';
import { CRASH } from '../../../model/unit-text.ts';

// w3 has the pod of a DaemonSet.
const LAYOUT = { cp1: 'ce', w1: 'w', w2: 'w', w3: 'w' };
const [OLD, NEW] = [{ kubernetes: '1.32.3' }, { kubernetes: '1.34.3' }];
const SKIP = { allow: ['skip-host=w3'] };
const PODS = { allow: ['restart-pods'] };
const BOTH = { allow: [...SKIP.allow, ...PODS.allow] };

const recordOf = ({ datacenter }: Scenario) => datacenter.machine('cp1').record?.cluster;
const kubeletOn = ({ datacenter }: Scenario, name: string) => datacenter.machine(name).units.kubelet?.ran;
const podOf = ({ datacenter }: Scenario, name: string) => datacenter.api.pods.find((pod) => pod.name === name);
const callsOn = ({ calls }: Result, name: string) => calls.filter((call) => call.startsWith(`${name}: `));
const notesOf = async (scenario: Scenario) => (await scenario.status()).notes.join('\n');

function power(scenario: Scenario, state: 'powerOn' | 'powerOff', name = 'w3'): Scenario {
  scenario.datacenter[state](name);
  scenario.datacenter.wait(10);
  return scenario;
}

const withOneOff = async (versions?: Pins, layout: Layout = LAYOUT) => power(await inUse(layout, versions), 'powerOff');

/** The run did all that it had forecast, and left no operation unfinished. */
async function expectPasses(scenario: Scenario, run: Promise<Result>): Promise<Result> {
  const result = await run;
  expect(result.error?.message ?? result.outcome?.plan.refusals).toEqual([]);
  expect(surprises(result.shown[0], result)).toEqual([]);
  expect([recordOf(scenario)?.upgrade, recordOf(scenario)?.rotation]).toEqual([undefined, undefined]);
  return result;
}

async function expectCatchesUp(scenario: Scenario): Promise<Result> {
  const result = await expectConverges(scenario);
  expect(recordOf(scenario)?.behind).toBeUndefined();
  expect(await scenario.status()).toMatchObject({ healthy: true, notes: [LOCAL_BACKUPS] });
  return result;
}

describe('who may be absent', () => {
  test('an unreachable worker needs a waiver with its own name', async () => {
    const scenario = (await withOneOff(OLD)).pin(NEW);
    expect(await expectRefusal(scenario.apply({ allow: ['skip-host=w2'] }), 'skip-host')).toMatch('skip-host=w3');
    await expectRefusal(scenario.rotate('ca', PODS), 'skip-host');
  });

  test('no waiver skips a core host, or a host outside --limit', async () => {
    const allow = ['skip-host', 'restart-pods'];
    const scenario = (await inUse({ cp1: 'cew', cp2: 'cew', cp3: 'cew', w1: 'w' }, OLD)).pin(NEW);
    await expectRefusal(scenario.apply({ allow, limit: ['cp1', 'cp2', 'cp3'] }), 'hosts-missing');
    power(scenario, 'powerOff', 'cp3');
    await expectRefusal(scenario.apply({ allow }), 'hosts-missing');
    await expectRefusal(scenario.rotate('ca', { allow }), 'hosts-missing');
  });

  test('a host that is no Node is skipped too, and sets no limit to an upgrade', async () => {
    const scenario = power(await Scenario.installed({ cp1: 'cew', h1: 'n' }, OLD), 'powerOff', 'h1');
    await expectRefusal(scenario.pin({ kubernetes: '1.36.4' }).apply(), 'skip-host');
    await expectPasses(scenario, scenario.apply({ allow: ['skip-host'] }));
    expect(recordOf(scenario)?.behind).toBeUndefined();
    await expectPasses(scenario, scenario.rotate('ca', { allow: ['skip-host', 'restart-pods'] }));
    await expectCatchesUp(power(scenario, 'powerOn', 'h1'));
  });

  test('the plan warns of a worker that also serves volumes', async () => {
    const scenario = (await withOneOff(OLD, { ...LAYOUT, w3: 'wn' })).pin(NEW);
    expect(matching((await scenario.plan(SKIP)).warnings, /^w3 .*volumes/)).toHaveLength(1);
  });

  test('a host that was never installed is not recorded as behind', async () => {
    const scenario = power((await inUse(LAYOUT, OLD)).edit({ w4: 'w' }), 'powerOff', 'w4').pin(NEW);
    await expectPasses(scenario, scenario.apply({ allow: ['skip-host'] }));
    expect(recordOf(scenario)?.behind).toBeUndefined();
  });
});

describe('an upgrade', () => {
  test('passes a worker that is off, which then crosses both minors with one drain', async () => {
    const scenario = (await withOneOff(OLD)).pin(NEW);
    expect((await expectPasses(scenario, scenario.apply(SKIP))).status).toBe('incomplete');
    expect(await notesOf(scenario)).toMatch(naming('w3 is behind', 'kubernetes 1.32.3', 'return'));
    expect((await scenario.status()).hosts.at(-1)?.behind).toMatchObject({ versions: OLD });
    const { steps, refusals, warnings } = await scenario.plan();
    expect([steps, refusals, matching(warnings, /^w3 is behind/).length]).toEqual([[], [], 1]);

    const { ran } = await expectCatchesUp(power(scenario, 'powerOn'));
    expect(matching(ran, /^(drain|restart:kubelet|restart-pods|prune)/)).toEqual([
      'drain:w3',
      'restart:kubelet:w3',
      'prune:w3',
    ]);
  });

  test('a worker that is back gets the images that it lacks', async () => {
    const scenario = (await withOneOff({ coredns: '1.12.0' })).pin({ coredns: '1.14.6' });
    await expectPasses(scenario, scenario.apply(SKIP));
    expect(matching((await expectCatchesUp(power(scenario, 'powerOn'))).ran, /^(drain|images)/)).toEqual(['images:w3']);
  });

  test('of etcd alone leaves no worker behind', async () => {
    const scenario = (await withOneOff({ etcd: '3.5.33' })).pin({ etcd: '3.6.14' });
    await expectPasses(scenario, scenario.apply(SKIP));
    expect(recordOf(scenario)?.behind).toBeUndefined();
  });

  test('passes a held worker with no waiver and no touch, and its release brings it up to date', async () => {
    const scenario = await inUse(LAYOUT, OLD);
    await scenario.maintain({ hosts: ['w3'], hold: true });
    const result = await expectPasses(scenario, scenario.pin(NEW).apply());
    expect([result.status, callsOn(result, 'w3'), kubeletOn(scenario, 'w3')]).toEqual(['done', [], '1.32.3']);
    await scenario.maintain({ hosts: ['w3'], release: true });
    expect([kubeletOn(scenario, 'w3'), recordOf(scenario)?.behind]).toEqual(['1.34.3', undefined]);
    await expectCatchesUp(scenario);
  });

  test('stops at three minors, over several runs, until the worker is back or removed', async () => {
    const scenario = await withOneOff(OLD);
    await expectRefusal(scenario.pin({ kubernetes: '1.36.4' }).apply(SKIP), 'version-skew');
    for (const kubernetes of ['1.33.5', '1.35.9'])
      await expectPasses(scenario, scenario.pin({ kubernetes }).apply(SKIP));
    expect(await expectRefusal(scenario.pin({ kubernetes: '1.36.4' }).apply(SKIP), 'version-skew')).toMatch(
      naming('w3', '1.32.3', '1.36.4', 'versions.kubernetes at 1.35'),
    );
    const without = scenario.clone().edit({ w3: '' });
    await expectPasses(without, without.apply({ allow: REMOVALS }));
    expect(recordOf(without)?.behind).toBeUndefined();
    await expectCatchesUp(power(scenario, 'powerOn'));
  });

  test('keeps to that limit where the record has forgotten the worker', async () => {
    const scenario = (await withOneOff(OLD)).pin({ kubernetes: '1.35.9' });
    await scenario.apply(SKIP);
    const { record } = scenario.datacenter.machine('cp1');
    scenario.datacenter.tamper('cp1', { record: { ...record, cluster: { ...record?.cluster, behind: undefined } } });
    await expectRefusal(scenario.pin({ kubernetes: '1.36.4' }).apply(SKIP), 'version-skew');
  });

  test('leaves containerd no more than one upgrade step behind', async () => {
    const scenario = await withOneOff({ containerd: '1.7.24' });
    const longTerm = scenario.clone().pin({ containerd: '2.3.4' });
    await expectPasses(longTerm, longTerm.apply(SKIP));
    expect((await expectCatchesUp(power(longTerm, 'powerOn'))).ran).toContain('drain:w3');
    expect(await expectRefusal(scenario.pin({ containerd: '2.1.9' }).apply(SKIP), 'version-skew')).toMatch('1.7.24');
  });

  test('whose last step loses a worker waits for it, or for the waiver', async () => {
    const scenario = (await inUse(LAYOUT, { kubernetes: '1.33.1' })).pin(NEW);
    await scenario.apply({ saboteur: once(/keepInputs kube-apiserver/, 'kill-after') });
    const { outcome } = await power(scenario, 'powerOff').apply();
    expect(outcome?.plan.warnings.join()).toMatch(naming('unfinished', '--allow skip-host=w3'));
    await expectPasses(scenario, scenario.apply(SKIP));
    expect(recordOf(scenario)?.behind).toMatchObject([{ name: 'w3', versions: { kubernetes: '1.33.1' } }]);
    await expectCatchesUp(power(scenario, 'powerOn'));
  });

  test('a worker that returns in the middle of a step, with its units stopped, overtakes no API server', async () => {
    const scenario = (await withOneOff(OLD)).pin(NEW);
    const saboteur = () => recordOf(scenario)?.versions.kubernetes === NEW.kubernetes && 'kill-before';
    expect((await scenario.apply({ ...SKIP, saboteur })).status).toBe('killed');
    power(scenario, 'powerOn');
    for (const unit of ['kubelet', 'kube-proxy'] as const) stopUnit(scenario.datacenter, 'w3', unit);
    await expectConverges(scenario, { slowHost: 'cp1' });
  });

  test('a batch leaves a Node for CoreDNS, which cannot count on an absent one', () => {
    const hosts = ['w1', 'w2', 'w3'].map((name) => ({ ...hostOf(name, 'w'), group: 'infra' }));
    const base = siteOf([hostOf('cp1', 'ce'), ...hosts]);
    const site = { ...base, dns: { ...base.dns, group: 'infra' }, upgrade: { ...base.upgrade, maxUnavailable: 2 } };
    expect([[], ['w3']].map((absent) => batchSizeOf(site, hosts.slice(0, 2), absent))).toEqual([2, 1]);
  });

  test('a drain does not wait for the replica of CoreDNS on a Node that is down', () => {
    const pods = [{ node: 'w1' }, { node: 'w2' }, { node: 'w2', terminating: true }, {}] as PodState[];
    expect(strandedAmong(pods, { w1: { ready: true }, w2: { ready: false } })).toEqual([pods[1]]);
  });
});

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

describe('a worker that joined by script', () => {
  async function joined(versions?: Pins): Promise<Scenario> {
    const scenario = await Scenario.installed({ cp1: 'cew', w3: 'ws' }, versions);
    await scenario.join('w3');
    await expectConverges(scenario);
    const { api } = scenario.datacenter;
    api.pods = [{ name: 'db', node: 'w3', localVolumes: ['data'] }];
    return scenario;
  }

  async function lockedOut(): Promise<Scenario> {
    const scenario = power(await joined(OLD), 'powerOff').pin(NEW);
    await scenario.apply(SKIP);
    await expectPasses(scenario, scenario.rotate('ca', BOTH));
    return power(scenario, 'powerOn');
  }

  test('and missed a new CA is told to get a new script, which brings back its Node', async () => {
    const scenario = await lockedOut();
    const { unreachable, warnings } = await scenario.plan();
    expect([unreachable, matching(warnings, /garboard join-script w3$/).length]).toEqual([['w3'], 1]);
    expect(await notesOf(scenario)).toMatch('garboard join-script w3');
    const { status, calls } = await scenario.join('w3');
    expect([status, matching(calls, /deleteNode|createNode|evict|clean/)]).toEqual(['done', []]);
    expect(scenario.datacenter.api.nodes.w3).toMatchObject({ ready: true, kubeletVersion: '1.34.3' });
    await expectCatchesUp(scenario);
    expect(podOf(scenario, 'db')).toMatchObject({ node: 'w3' });
  });

  test('a script that is killed at any call is finished by the next, and by apply', async () => {
    const start = await lockedOut();
    for (const index of (await start.clone().join('w3')).calls.keys()) {
      const scenario = start.clone();
      await scenario.join('w3', { saboteur: (_call, each) => each === index && 'kill-after' });
      expect((await scenario.join('w3')).status).toBe('done');
      await expectCatchesUp(scenario);
    }
  });

  test('and was off past the end of its certificates comes back the same way', async () => {
    const scenario = power(await joined(), 'powerOff');
    scenario.datacenter.wait((400 * DAY_MS) / 1000);
    await scenario.apply();
    expect(await notesOf(power(scenario, 'powerOn'))).toMatch(naming('expired', 'garboard join-script w3'));
    await scenario.join('w3');
    expect(scenario.datacenter.api.nodes.w3.ready).toBe(true);
    await expectCatchesUp(scenario);
  });

  test("and is held gets only its agent's credentials, so that it can be released", async () => {
    const scenario = await joined();
    await scenario.maintain({ hosts: ['w3'], hold: true }, { allow: ['delete-pod-data'] });
    await expectPasses(scenario, scenario.rotate('ca', PODS));
    expect((await scenario.join('w3')).calls).toEqual(['w3: writeFiles']);
    expect(scenario.datacenter.machine('w3').files[PATHS.agent].presents).toBe('cluster CA of uid-2');
    await expectSettled(scenario, scenario.maintain({ hosts: ['w3'], release: true }));
  });

  test('is not replaced by another machine', async () => {
    const scenario = await joined();
    scenario.datacenter.wipe('w3');
    expect(await expectRefusal(scenario.join('w3'), 'conflict')).toMatch('kubectl delete node w3');
  });
});

describe('kills', () => {
  const runs = {
    upgrade: (scenario: Scenario, options = {}) => scenario.pin(NEW).apply({ ...SKIP, ...options }),
    rotation: (scenario: Scenario, options = {}) => scenario.rotate('ca', { ...BOTH, ...options }),
  };
  const killAt = (index: number) => ({ saboteur: (_call: string, at: number) => at === index && 'kill-after' });

  test.each(['upgrade', 'rotation'] as const)('a rerun finishes the %s, whenever the worker returns', async (what) => {
    const start = await withOneOff({ kubernetes: '1.33.1' });
    const { calls } = await runs[what](start.clone());
    for (const [index, call] of calls.entries()) {
      if (index % 7 !== 0 && !call.endsWith('writeRecord')) continue;
      for (const returnsFirst of [true, false]) {
        const scenario = start.clone();
        await runs[what](scenario, killAt(index));
        if (returnsFirst) power(scenario, 'powerOn');
        const { error, refusals } = await runs[what](scenario);
        expect([error, refusals], call).toEqual([undefined, []]);
        await expectCatchesUp(power(scenario, 'powerOn'));
      }
    }
  });

  test('a rerun finishes the catch-up', async () => {
    const start = await withOneOff(OLD);
    await runs.upgrade(start);
    await runs.rotation(start);
    for (const index of (await power(start, 'powerOn').clone().apply()).calls.keys()) {
      const scenario = start.clone();
      await scenario.apply(killAt(index));
      await expectCatchesUp(scenario);
      expect(podOf(scenario, 'agent')?.generation).toBeGreaterThan(0);
    }
  });
});
