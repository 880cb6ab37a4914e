import type { BrickHealth } from '../../cluster/storage.ts';
import { count } from '../../util/words.ts';
import type { StepSpec } from '../core/round-builder.ts';

/** Why the copies cannot yet be trusted to hold the same, so that the one at `spared` can go. */
export function whyNotHealed(copies: BrickHealth[], spared?: string): string | undefined {
  if (copies.length === 0) return 'GlusterFS does not report on its copies';
  const down = copies.filter(({ pending }) => pending === undefined);
  // Every write reached a majority, so the others have it. They would never finish passing it to this one.
  if (down.length === 1 && down[0]?.ip === spared && copies.length > 2) return undefined;
  if (down.length > 0) return `its copy on ${down.map(({ ip }) => ip).join(', ')} is down`;
  const pending = Math.max(...copies.map((copy) => copy.pending ?? 0));
  return pending > 0 ? `${count(pending, 'file or folder', 'files and folders')} to pass on` : undefined;
}

export const awaitHealStep = (host: string, volume: string, spared?: string): StepSpec => ({
  verb: `await-heal:${volume}`,
  host,
  summary: `wait for the copies of ${volume} to agree`,
  action: { kind: 'await-heal', volume, spared },
});
