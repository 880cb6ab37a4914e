import type { BrickHealth } from '../../cluster/storage.ts';
import { count } from '../../util/words.ts';
import type { StepSpec } from '../core/round-builder.ts';

/** Why the bricks cannot yet be trusted to hold the same, so that the one at `spared` can go. */
export function whyNotHealed(bricks: BrickHealth[], spared?: string): string | undefined {
  if (bricks.length === 0) return 'GlusterFS reports no status for its bricks';
  const down = bricks.filter(({ pending }) => pending === undefined);
  // Every write reached a majority, so the others have it. They would never finish passing it to this one.
  if (down.length === 1 && down[0]?.ip === spared && bricks.length > 2) return undefined;
  if (down.length > 0) return `its brick on ${down.map(({ ip }) => ip).join(', ')} is down`;
  const pending = Math.max(...bricks.map((brick) => brick.pending ?? 0));
  return pending > 0 ? `${count(pending, 'file or folder', 'files and folders')} still to heal` : undefined;
}

export const awaitHealStep = (host: string, volume: string, spared?: string): StepSpec => ({
  verb: `await-heal:${volume}`,
  host,
  summary: `wait for the bricks of ${volume} to heal`,
  action: { kind: 'await-heal', volume, spared },
});
