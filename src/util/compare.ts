/** Whether `live` has everything in `wanted`. Maps in `live` may hold more keys; lists must match item by item. */
export function contains(live: unknown, wanted: unknown): boolean {
  if (live === wanted) return true;
  if (wanted === null || live === null || typeof wanted !== 'object' || typeof live !== 'object') return false;
  if (Array.isArray(wanted) && !(Array.isArray(live) && live.length === wanted.length)) return false;
  for (const key in wanted) {
    if (!contains((live as Record<string, unknown>)[key], (wanted as Record<string, unknown>)[key])) return false;
  }
  return true;
}

/** Equality of JSON values, whatever the order of keys. */
export const same = (a: unknown, b: unknown): boolean => contains(a, b) && contains(b, a);

/** Whether two lists hold the very same items, in the same order. */
export const sameItems = (a: readonly unknown[], b: readonly unknown[]): boolean =>
  a === b || (a.length === b.length && a.every((item, index) => item === b[index]));

export const byName = (a: { name: string }, b: { name: string }): number =>
  a.name < b.name ? -1 : Number(a.name > b.name);

// Made when it is first needed, which spares the start of every command.
let collator: Intl.Collator | undefined;

/** Numbers in the texts count by their value, so w9 comes before w10. */
export const naturalOrder = (a: string, b: string): number =>
  (collator ??= new Intl.Collator('en', { numeric: true })).compare(a, b);

/** For the entries of a map. */
export const byKey = ([a]: [string, unknown], [b]: [string, unknown]): number => (a < b ? -1 : 1);

export const namesOf = (items: readonly { name: string }[]): string => items.map(({ name }) => name).join(', ');
