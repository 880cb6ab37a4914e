import { expect, test } from 'vitest';
import { runHistories } from '../../model/histories/history.ts';
import { runUpkeepHistory } from '../../model/histories/upkeep-history.ts';

test('random histories keep the invariants, and converge or refuse for a true reason', async () => {
  const endings = await runHistories(10_000, 200);
  expect(endings.done).toBeGreaterThan(150);
  expect(endings['refused: quorum']).toBeGreaterThan(0);
});

test('random upkeep keeps the invariants, and the advice leads to a whole cluster', async () => {
  expect((await runHistories(10_000, 20, runUpkeepHistory)).apply).toBeGreaterThan(5);
});
