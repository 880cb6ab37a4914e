import type { ScalarTag, Tags } from 'yaml';
import { merged } from '../../util/json.ts';

export type Values = Record<string, unknown>;

/** Helm reads YAML 1.1, where `on` is a switch. But to Helm `2030-01-01`, `12:30`, `.` and `e3` are text. */
export const HELM_YAML = {
  version: '1.1',
  uniqueKeys: false,
  customTags: (tags: Tags): Tags =>
    (tags as ScalarTag[])
      .filter(({ tag, format }) => format !== 'TIME' && !tag.endsWith(':timestamp'))
      .map((each) =>
        each.tag.endsWith(':float') ? { ...each, test: new RegExp(`^(?=[-+]?\\.?\\d)${each.test?.source}`) } : each,
      ),
} as const;

/** As Helm merges files of values: maps by key, and anything else is replaced. */
export const mergeValues = (...layers: (Values | undefined)[]): Values =>
  layers.reduce<Values>((under, over = {}) => merged(under, over) as Values, {});

/** A dot within a key is written `\.`. */
export const keysOf = (path: string): string[] => path.split(/(?<!\\)\./).map((key) => key.replaceAll('\\.', '.'));

export const valuesAt = (path: string, value: unknown): Values =>
  keysOf(path).reduceRight((inner, key) => ({ [key]: inner }), value) as Values;
