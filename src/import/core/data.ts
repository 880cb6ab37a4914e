import type { Place } from '../../errors/site-error.ts';
import { isMap } from '../../util/json.ts';
import { MAX_DEPTH } from '../../yaml/limits.ts';
import { badSource } from './bad-source.ts';
import { MAX_VALUE_SIZE } from './limits.ts';

export type Scalar = string | number | boolean | null;

/** A value of another tool's file. It never changes, so aliases and substitutions share it and copy nothing. */
export interface Data {
  readonly place: Place;
  readonly value: Scalar | Data[] | Map<string, Data>;
  /** A scalar as it was written, so that 1.30 keeps its zero. */
  readonly text: string;
  /** Why its value cannot be known from the files. */
  readonly open?: string;
  /** It holds nothing but nulls, empty text, and empty maps and lists. */
  readonly isEmpty: boolean;
  /** Whether `{{`, `{%` or `{#` is anywhere in it. */
  readonly hasTemplate: boolean;
  readonly size: number;
  readonly depth: number;
}

const NODE_SIZE = 8;
const MAX_NAME_LENGTH = 1024;

export function scalarData(place: Place, value: Scalar, text = String(value ?? '')): Data {
  const size = checkedSize(NODE_SIZE + text.length, place);
  return { place, value, text, isEmpty: text.trim() === '', hasTemplate: /\{[{%#]/.test(text), size, depth: 0 };
}

export const openData = (place: Place, open: string): Data => ({ ...scalarData(place, null), open, isEmpty: false });

export function collectionData(place: Place, value: Data[] | Map<string, Data>): Data {
  let [size, depth, isEmpty, hasTemplate] = [NODE_SIZE, 1, true, false];
  for (const [key, child] of value.entries()) {
    size += child.size + (typeof key === 'string' ? checkedName(key, child.place).length : 0);
    depth = Math.max(depth, child.depth + 1);
    isEmpty &&= child.isEmpty;
    hasTemplate ||= child.hasTemplate;
  }
  if (depth > MAX_DEPTH) throw tooDeep(place);
  return { place, value, text: '', isEmpty, hasTemplate, size: checkedSize(size, place), depth };
}

export const tooDeep = (place: Place, what = 'maps and lists'): Error =>
  badSource(place, `${what} nest deeper than the limit of ${MAX_DEPTH} levels`, 'Use fewer levels.');

/** A name is repeated in the path of all that lies under it. */
export function checkedName(name: string, place: Place): string {
  if (name.length <= MAX_NAME_LENGTH) return name;
  throw badSource(
    place,
    `a name here is longer than the limit of ${MAX_NAME_LENGTH} characters`,
    'Check that this is the right file.',
  );
}

export function checkedSize(size: number, place: Place): number {
  if (size <= MAX_VALUE_SIZE) return size;
  const message = `with its aliases and references expanded, this value is larger than the limit of ${MAX_VALUE_SIZE / 1e6} MB`;
  throw badSource(place, message, 'Look for aliases, references or substitutions that multiply each other.');
}

/** What it costs a format to go through a value, which it may do once for each host. */
export const stepsToRead = ({ size }: Data): number => Math.floor(size / 4);

export const mapOf = (data: Data | undefined): Map<string, Data> | undefined =>
  data?.value instanceof Map ? data.value : undefined;

export const listOf = (data: Data | undefined): Data[] | undefined =>
  Array.isArray(data?.value) ? data.value : undefined;

export const isScalar = (data: Data): boolean => data.depth === 0;

export const dataAt = (data: Data | undefined, ...keys: (string | number)[]): Data | undefined =>
  keys.reduce<Data | undefined>((at, key) => (typeof key === 'number' ? listOf(at)?.[key] : mapOf(at)?.get(key)), data);

/** Gives a map or list the results of `change` for its children. */
export function mapChildren(data: Data, change: (child: Data) => Data): Data {
  const { place, value } = data;
  if (Array.isArray(value)) return collectionData(place, value.map(change));
  if (!(value instanceof Map)) return data;
  return collectionData(place, new Map([...value].map(([key, child]) => [key, change(child)])));
}

/** With `asText`, each scalar is the text that was written. */
export function plainOf(data: Data, asText = false): unknown {
  const { value, text } = data;
  if (Array.isArray(value)) return value.map((item) => plainOf(item, asText));
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, item]) => [key, plainOf(item, asText)]));
  return asText ? text : value;
}

/** The reason of the first part of it that is open. */
export function whyOpen(data: Data): string | undefined {
  if (!(Array.isArray(data.value) || data.value instanceof Map)) return data.open;
  for (const child of data.value.values()) {
    const why = whyOpen(child);
    if (why) return why;
  }
  return undefined;
}

/** A value that was read from no file of this machine. */
export function dataOf(value: unknown, place: Place): Data {
  if (Array.isArray(value))
    return collectionData(
      place,
      value.map((item) => dataOf(item, place)),
    );
  if (!isMap(value)) return scalarData(place, (value ?? null) as Scalar);
  return collectionData(place, new Map(Object.entries(value).map(([key, item]) => [key, dataOf(item, place)])));
}
