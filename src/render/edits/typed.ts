import { isMap } from '../../util/json.ts';
import { nearest } from '../../util/suggest.ts';
import { BadEdit, shown } from './bad-edit.ts';
import { type Data } from './data.ts';
import { keyOf } from './key.ts';
import { inside, NOUNS, type Place } from './locate.ts';
import { milliseconds, type Scalar } from './scalars.ts';

const MAX_LENGTH = 4096;

/** What the user wrote, in the types and spellings that the kubelet expects at `place`. */
export function typed(written: unknown, place: Place): unknown {
  const { type } = place;
  const key = keyOf(place.path);
  if (written === undefined || written === null)
    throw new BadEdit(`${key} has no value`, 'Give it one. To delete it, use an edit with state: absent.');
  if (type.kind === 'scalar') {
    if (typeof written === 'string' || typeof written === 'number' || typeof written === 'boolean')
      return typedScalar(String(written), type, key);
    throw new BadEdit(`${key} must be ${NOUNS.scalar}`, `Write ${type.expects}.`);
  }
  if (type.kind === 'list') {
    if (Array.isArray(written)) return written.map((item, index) => typed(item, inside(place, index)));
    throw new BadEdit(`${key} must be ${NOUNS.list}`, 'Write [a, b], or add one item with action: append.');
  }
  if (isMap(written)) return typedMap(written, place);
  throw new BadEdit(`${key} must be ${NOUNS[type.kind]}`, `Write { name: value }, or use the key ${key}.NAME.`);
}

function typedMap(written: Data, place: Place): Data {
  const entries = new Map<string, unknown>();
  for (const [name, value] of Object.entries(written)) {
    const child = inside(place, name);
    const spelled = String(child.path.at(-1));
    if (entries.has(spelled)) throw new BadEdit(`the value sets ${keyOf(child.path)} twice`, 'Keep one.');
    entries.set(spelled, typed(value, child));
  }
  return Object.fromEntries(entries);
}

function typedScalar(text: string, type: Scalar, key: string): unknown {
  if (text.length > MAX_LENGTH)
    throw new BadEdit(`the value of ${key} is too long`, `Use at most ${MAX_LENGTH} characters.`);
  const value = type.read(text.trim());
  if (value === undefined) {
    const near = type.choices && nearest(text, type.choices);
    throw new BadEdit(`${key} cannot be ${shown(text)}`, near ? `Did you mean ${near}?` : `Write ${type.expects}.`);
  }
  if (type.zeroIsUnset && milliseconds(String(value)) === 0) {
    const fix = 'Write a value above zero, or ask for the default with state: absent.';
    throw new BadEdit(`the kubelet would ignore a zero in ${key} and use its default`, fix);
  }
  return value;
}
