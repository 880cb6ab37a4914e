import { merged } from '../../util/json.ts';

export type Values = Record<string, unknown>;

/** As Helm merges files of values: maps by key, and anything else is replaced. */
export const mergeValues = (...layers: (Values | undefined)[]): Values =>
  layers.reduce<Values>((under, over = {}) => merged(under, over) as Values, {});

/** A dot within a key is written `\.`. */
export const keysOf = (path: string): string[] => path.split(/(?<!\\)\./).map((key) => key.replaceAll('\\.', '.'));

export const valuesAt = (path: string, value: unknown): Values =>
  keysOf(path).reduceRight((inner, key) => ({ [key]: inner }), value) as Values;
