import type { Place } from '../../errors/site-error.ts';
import { quoted } from '../../util/words.ts';
import { MAX_DEPTH } from '../../yaml/limits.ts';
import { badSource } from '../core/bad-source.ts';
import { collectionData, type Data, listOf, mapOf } from '../core/data.ts';
import type { Budget } from '../core/limits.ts';

export type Path = (string | number)[];

const STEP = /\.?\[(\d{1,9})\]|\.?\['([^']*)'\]|\.?\["([^"]*)"\]|\.'([^']*)'|\."([^"]*)"|\.([^.[\]*'"\s]+)/gy;

/** The part of JSONPath that names one value: `.`, `.a.b`, `.a[0]` and `.a['b.c']`. */
export function parsePath(written: Data | undefined, owner: Place): Path {
  const text =
    written?.text
      .trim()
      .replace(/^\$(?=[.[]|$)/, '.')
      .replace(/^\.\./, '.') ?? '';
  if (text === '.') return [];
  const dotted = /^[.[]/.test(text) ? text : `.${text}`;
  const steps = [...dotted.matchAll(STEP)];
  if (steps.length > MAX_DEPTH || steps.map(([whole]) => whole).join('') !== dotted)
    throw badSource(
      written?.place ?? owner,
      `${quoted(text)} is not a path to one value`,
      'Write it as in . or .a.b[0].',
    );
  return steps.map(([, index, ...names]) => (index ? Number(index) : (names.find((name) => name !== undefined) ?? '')));
}

/**
 * A copy with `value` at the path, or without that key or item if there is no value. Missing maps are created, and
 * lists are padded with empty maps.
 */
export function withValueAt(
  data: Data | undefined,
  path: Path,
  value: Data | undefined,
  at: Place,
  budget: Budget,
): Data {
  const [step, ...rest] = path;
  if (step === undefined) return value ?? collectionData(at, new Map());
  const inner = (child: Data | undefined): Data | undefined =>
    rest.length > 0 ? withValueAt(child, rest, value, at, budget) : value;
  const place = data?.place ?? at;
  if (data && !data.isEmpty && !(typeof step === 'number' ? listOf(data) : mapOf(data)))
    throw badSource(
      at,
      `the path goes through a value that is not a ${typeof step === 'number' ? 'list' : 'map'}`,
      'Check the path.',
    );

  if (typeof step === 'string') {
    const map = new Map(mapOf(data));
    budget.spend('steps', map.size + 1, at);
    const child = inner(map.get(step));
    if (child) map.set(step, child);
    else map.delete(step);
    return collectionData(place, map);
  }
  const list = [...(listOf(data) ?? [])];
  budget.spend('steps', list.length + 1, at);
  budget.spend('values', Math.max(step - list.length, 0), at);
  const padding = collectionData(at, new Map());
  while (list.length < step) list.push(padding);
  const child = inner(list[step]);
  return collectionData(place, list.toSpliced(step, 1, ...(child ? [child] : [])));
}
