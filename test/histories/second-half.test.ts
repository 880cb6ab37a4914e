import { expect, test } from 'vitest';
import { runHistories } from '../model/history.ts';

// Two files, so that two cores share the work.
test('histories 5000 to 9999 keep the invariants, and converge or refuse for a true reason', async () => {
  const endings = await runHistories(5000, 5000);
  expect(endings.done).toBeGreaterThan(4000);
  expect(endings['refused: quorum']).toBeGreaterThan(50);
});
