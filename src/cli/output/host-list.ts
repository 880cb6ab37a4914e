import { naturalOrder } from '../../util/compare.ts';
import { unique } from '../../util/lists.ts';
import { listed } from '../../util/words.ts';

const MAX_PARTS = 6;

const successorOf = (name: string): string =>
  name.replace(/\d+(?=\D*$)/, (digits) => String(Number(digits) + 1).padStart(digits.length, '0'));

/** Short enough for a line, however many they are: `cp1, w1 to w500`. */
export function hostList(names: Iterable<string>): string {
  const runs: string[][] = [];
  for (const name of unique(names).sort(naturalOrder)) {
    const run = runs.at(-1);
    if (run && successorOf(run.at(-1) ?? '') === name) run.push(name);
    else runs.push([name]);
  }
  const parts = runs.flatMap((run) => (run.length > 3 ? [run] : run.map((name) => [name])));
  const shown = parts.slice(0, MAX_PARTS).map((run) => (run.length > 1 ? `${run[0]} to ${run.at(-1)}` : run.join()));
  const more = parts.slice(MAX_PARTS).flat().length;
  return more > 0 ? listed([...shown, `${more} more`], 'and') : shown.join(', ');
}
