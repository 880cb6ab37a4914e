import type { Observed } from '../../cluster/observed.ts';
import type { Action, ActionOf } from '../core/step.ts';

/**
 * Changes `next`, the observation that is expected after the round, by one action on the host of that name. Only its
 * top level, its map of hosts, `etcd`, and the API's two maps are copies, so an effect replaces what lies deeper.
 */
export type Effect<Kind extends Action['kind']> = (action: ActionOf<Kind>, name: string, next: Observed) => void;

/** Stands for an ID that etcd has yet to choose. */
export const UNKNOWN = 'unknown';

/** Not spread: Node 20 would give each result a shape of its own, which slows every later round for every host. */
export const changed = <Value extends object>(value: Value, change: Partial<Value>): Value =>
  Object.assign({}, value, change);

export function without<Value>(map: Partial<Record<string, Value>>, keys: string[]): Record<string, Value> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key))) as Record<string, Value>;
}
