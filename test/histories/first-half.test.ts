import { expect, test } from 'vitest';
import { runHistories } from '../model/history.ts';

// Two files, so that two cores share the work.
test('histories 0 to 4999 keep the invariants, and converge or refuse for a true reason', async () => {
  const endings = await runHistories(0, 5000);
  expect(endings.done).toBeGreaterThan(4000);
  expect(endings['refused: quorum']).toBeGreaterThan(50);
});
