import { perObject } from './memo.ts';

type Falsy = false | 0 | '' | null | undefined;

/** Keeps the first of each, in order. */
export const unique = <Item>(items: Iterable<Item> | null | undefined): Item[] => [...new Set(items)];

/** Like `filter(Boolean)`, and it narrows the type too. */
export const compact = <Item>(items: readonly (Item | Falsy)[]): Item[] =>
  items.filter((item): item is Item => Boolean(item));

const indexOf = perObject((items: readonly { name: string }[]) => new Map(items.map((item) => [item.name, item])));

/** For a list that is never changed and has no name twice, such as a site's hosts. The index is made once. */
export const indexByName = <Item extends { name: string }>(items: readonly Item[]): ReadonlyMap<string, Item> =>
  indexOf(items) as Map<string, Item>;
