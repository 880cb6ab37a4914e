type Falsy = false | 0 | '' | null | undefined;

/** Keeps the first of each, in order. */
export const unique = <Item>(items: Iterable<Item> | null | undefined): Item[] => [...new Set(items)];

/** Like `filter(Boolean)`, and it narrows the type too. */
export const compact = <Item>(items: readonly (Item | Falsy)[]): Item[] =>
  items.filter((item): item is Item => Boolean(item));
