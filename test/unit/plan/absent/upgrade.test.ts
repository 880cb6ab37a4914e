import { describe, expect, test } from 'vitest';
import type { PodState } from '../../../../src/cluster/pods.ts';
import { batchSizeOf } from '../../../../src/plan/hosts/batches.ts';
import { strandedAmong } from '../../../../src/plan/objects/dns.ts';
import { expectConverges, expectRefusal, matching, naming, once } from '../../../model/expectations.ts';
import { stopUnit } from '../../../model/histories/drift.ts';
import { inUse } from '../../../model/histories/journeys.ts';
import { REMOVALS } from '../../../model/scenario.ts';
import { hostOf, siteOf } from '../../../model/sites.ts';
import {
  callsOn,
  expectCatchesUp,
  expectPasses,
  kubeletOn,
  LAYOUT,
  NEW,
  notesOf,
  OLD,
  power,
  recordOf,
  SKIP,
  withOneOff,
} from './helpers.ts';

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
