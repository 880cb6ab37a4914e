import { nodeLayer } from '../../schema/node-schema.ts';
import { listOf, mapOf } from '../core/data.ts';
import { hasVariable } from '../core/placeholders.ts';
import type { Setting } from '../core/setting.ts';
import type { Draft, Key } from '../write/draft.ts';

export interface Pair {
  key: string;
  value: string;
  from: Setting;
}

/** From a map, a list of `key=value`, or those with commas between them. */
export function pairsOf(setting: Setting, separator = '='): Pair[] {
  if (mapOf(setting.data)) {
    return setting.entries().flatMap(([key, from]) => {
      const value = from.text ?? '';
      return from.trouble ? [] : { key, value, from };
    });
  }
  const words = listOf(setting.data)
    ? setting.items().flatMap((item) => (item.text?.includes(',') ? item.words() : item))
    : setting.words();
  return words.flatMap((from) => {
    const [key, ...value] = from.text?.split(separator) ?? [];
    return key ? { key: key.trim(), value: value.join(separator).trim(), from } : [];
  });
}

/** `at` is `nodes`, a group or a host. */
export function carryLabels(draft: Draft, at: Key[], pairs: Pair[], kind: 'labels' | 'staticLabels' = 'labels'): void {
  for (const { key, value, from } of pairs) {
    const isRestricted = kind === 'staticLabels' && !nodeLayer.shape.staticLabels.safeParse({ [key]: '' }).success;
    const why = isRestricted ? 'a kubelet may not give itself this label, so it is set through the API' : undefined;
    if (hasVariable(key)) draft.report.add('dropped', from, "a label's key cannot be a variable");
    else draft.set([...at, isRestricted ? 'labels' : kind, key], value, from, why);
  }
}
