import { expect, test } from 'vitest';
import { runHistories } from '../../model/history.ts';

test('random histories keep the invariants, and converge or refuse for a true reason', async () => {
  const endings = await runHistories(10_000, 200);
  expect(endings.done).toBeGreaterThan(150);
  expect(endings['refused: quorum']).toBeGreaterThan(0);
});
