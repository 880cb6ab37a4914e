import { expect, test } from 'vitest';
import { Scenario } from '../../../model/scenario.ts';
import { BOTH, expectCatchesUp, NEW, OLD, podOf, power, SKIP, withOneOff } from './helpers.ts';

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
