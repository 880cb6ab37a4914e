import { expect, test, vi } from 'vitest';
import { withPods } from '../../../src/observe/pods.ts';

const DRAIN = { host: 'w1', action: { kind: 'drain-node', consent: 'all' } };
const POD = { name: 'db' };

test.each([
  ['nothing is evicted', [], undefined, [POD], 0, 1],
  ['no pod has data', [DRAIN], undefined, [], 1, 1],
  ['a pod has data', [DRAIN], undefined, [POD], 1, 2],
  ['the pod that had data is gone', [DRAIN], [POD], [], 1, 2],
])('the planner runs again only if the pods can change the plan: %s', async (_, steps, before, after, reads, plans) => {
  const observed = { api: { podsWithData: before } };
  const readPods = vi.fn<() => Promise<unknown>>(async () => (observed.api.podsWithData = after));
  let number = 0;
  const planned = await withPods({ readPods }, observed, () => ({ steps, number: ++number }));
  expect([readPods.mock.calls.length, planned.number]).toEqual([reads, plans]);
});
