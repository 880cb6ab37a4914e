const TIME_AND_EXTENSION = /^\d{8}T\d{6}Z\.tar(\.age)?$/;

/**
 * `unproven`: nothing speaks against it, but it is encrypted, and this host has no digest of it. `unknown`: it could not
 * be read just now, or a later release wrote it.
 */
export type Condition = 'good' | 'unproven' | 'damaged' | 'unknown';

export interface Stored {
  name: string;
  size: number;
  condition: Condition;
}

/**
 * Of all `found` in one location, this host's backups, newest first. `made` is the order in which it made them, which no
 * clock can change. Those that it does not remember are from before.
 */
export function newestFirst<Item extends { name: string }>(
  found: Item[],
  stem: string,
  made: { name: string }[],
): Item[] {
  const ranks = new Map(made.map(({ name }, index) => [name, index]));
  return found
    .filter(({ name }) => name.startsWith(stem) && TIME_AND_EXTENSION.test(name.slice(stem.length)))
    .sort(({ name: a }, { name: b }) => (ranks.get(b) ?? -1) - (ranks.get(a) ?? -1) || (a < b ? 1 : -1));
}

const counts = ({ condition }: Stored): boolean => condition === 'good' || condition === 'unproven';

/** All that is older than the newest `keep` that count. The newest good one stays in any case. */
export function expired(backups: Stored[], keep: number): Stored[] {
  const last = backups.filter(counts)[keep - 1];
  return last ? spare(backups).filter((each) => backups.indexOf(each) > backups.indexOf(last)) : [];
}

/** What may go to make room, in that order: damaged ones, and then the oldest. Never the best one that is left. */
export function spare(backups: Stored[]): Stored[] {
  const best = backups.find(({ condition }) => condition === 'good');
  // With none that is known to be good, any might be the one that still restores.
  if (!best) return [];
  const others = backups.filter((each) => each !== best).reverse();
  return [...others.filter(({ condition }) => condition === 'damaged'), ...others.filter(counts)];
}
