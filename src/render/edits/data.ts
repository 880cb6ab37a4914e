import { isMap } from '../../util/json.ts';
import type { Step } from './key.ts';

export type Data = Record<string, unknown>;

export const asMap = (value: unknown): Data => (isMap(value) ? value : {});

export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** Own keys only, so that `constructor` is a name like any other. */
export function valueAt(root: unknown, path: readonly Step[]): unknown {
  return path.reduce<unknown>((value, step) => {
    if (typeof step === 'number') return asList(value).at(step);
    return isMap(value) && Object.hasOwn(value, step) ? value[step] : undefined;
  }, root);
}

/** A copy with `value` at `path`, where `undefined` deletes. Missing maps are made; an index must be in range. */
export function withValue(root: unknown, [step, ...rest]: readonly Step[], value: unknown): unknown {
  if (step === undefined) return value;
  const child = withValue(valueAt(root, [step]), rest, value);
  if (typeof step === 'number')
    return child === undefined ? asList(root).toSpliced(step, 1) : asList(root).with(step, child);
  if (child !== undefined) return { ...asMap(root), [step]: child };
  return Object.fromEntries(Object.entries(asMap(root)).filter(([name]) => name !== step));
}
