import { isMap } from '../../cluster/json.ts';

export type Values = Record<string, unknown>;

/** As Helm merges files of values: maps by key, and anything else is replaced. */
export function mergeValues(...layers: (Values | undefined)[]): Values {
  const merged = new Map<string, unknown>();
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    const under = merged.get(key);
    merged.set(key, isMap(under) && isMap(value) ? mergeValues(under, value) : value);
  }
  return Object.fromEntries(merged);
}

/** A dot within a key is written `\.`. */
export const keysOf = (path: string): string[] => path.split(/(?<!\\)\./).map((key) => key.replaceAll('\\.', '.'));

export const valuesAt = (path: string, value: unknown): Values =>
  keysOf(path).reduceRight((inner, key) => ({ [key]: inner }), value) as Values;
