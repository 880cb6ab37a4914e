import { expect, test } from 'vitest';
import { runHistories } from '../model/histories/history.ts';
import { runUpkeepHistory } from '../model/histories/upkeep-history.ts';

test('1000 histories of upkeep keep the invariants, and the advice leads to a whole cluster', async () => {
  const endings = await runHistories(0, 1000, runUpkeepHistory);
  expect(Object.keys(endings).sort()).toEqual(['apply', 'recover', 'release', 'restore', 'rotate']);
});
