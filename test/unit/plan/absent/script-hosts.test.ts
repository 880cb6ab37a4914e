import { describe, expect, test } from 'vitest';
import { DAY_MS } from '../../../../src/util/time.ts';
import { expectConverges, expectRefusal, expectSettled, matching, naming } from '../../../model/expectations.ts';
import { type Pins, Scenario } from '../../../model/scenario.ts';
import { PATHS } from '../../../model/tls.ts';
import { BOTH, expectCatchesUp, expectPasses, NEW, notesOf, OLD, podOf, PODS, power, SKIP } from './helpers.ts';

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
