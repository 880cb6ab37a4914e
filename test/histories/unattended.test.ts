import { expect, test } from 'vitest';
import { DAY_MS, MINUTE_MS } from '../../src/util/time.ts';
import { ONE_HOST, SEPARATE, STACKED } from '../model/sites.ts';
import { FIVE, ONE_WITH_WORKERS } from '../model/unattended/stories.ts';
import { runYears, YEAR_MS } from '../model/unattended/years.ts';

const LAYOUTS = [ONE_HOST, ONE_WITH_WORKERS, STACKED, SEPARATE, FIVE];
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 0);

/** Each layout has a seed of its own. Returns how often each thing happened in all. */
async function runAll(seed: number, lifetimeMs: number, spanMs: number, episodes: number, layouts = LAYOUTS) {
  const total: Record<string, number> = {};
  for (const [index, layout] of layouts.entries()) {
    const span = { seed: FIRST_SEED + seed + index, layout, lifetimeMs, spanMs, episodes };
    const counts = await runYears({ ...span, rotatesCaEarly: spanMs < YEAR_MS });
    for (const what in counts) total[what] = (total[what] ?? 0) + counts[what];
  }
  return total;
}

const EVENTS = ['power cut', 'power cut of all', 'partition', 'clock jump', 'long outages', 'waits for a daemon'];

test('ten years with certificates of a year keep every rule', async () => {
  const total = await runAll(0, 365 * DAY_MS, 10 * YEAR_MS, 20);
  expect(Object.keys(total)).toEqual(expect.arrayContaining([...EVENTS, 'etcd disarm', 'restart kube-apiserver']));
  expect(total['CA alerts']).toBe(LAYOUTS.length);
});

test('so do ten years with certificates of a day', async () => {
  const total = await runAll(10, DAY_MS, 10 * YEAR_MS, 20, [ONE_HOST]);
  expect(total.renewals).toBeGreaterThan(5000);
});

test('so do two months with certificates of a day', async () => {
  expect(Object.keys(await runAll(20, DAY_MS, 60 * DAY_MS, 12))).toEqual(expect.arrayContaining(EVENTS));
});

test('so does half a day with certificates of five minutes', async () => {
  const total = await runAll(30, 5 * MINUTE_MS, DAY_MS / 2, 20);
  expect(Object.keys(total)).toEqual(expect.arrayContaining([...EVENTS, 'renewals during a run']));
});
