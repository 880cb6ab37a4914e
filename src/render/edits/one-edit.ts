import type { Edit } from '../../schema/node-schema.ts';
import { same } from '../../util/compare.ts';
import { merged } from '../../util/json.ts';
import { count } from '../../util/words.ts';
import { BadEdit } from './bad-edit.ts';
import { asList, asMap, type Data, valueAt, withValue } from './data.ts';
import { ALL_OR_NOTHING_DEFAULTS } from './fields.ts';
import { keyOf, parseKey, type Step } from './key.ts';
import { inside, locate, NOUNS, type Place, refuseIfHoldsOwned } from './locate.ts';
import { typed } from './typed.ts';

/** The configuration after some of the edits. */
export interface ConfigState {
  config: Data;
  /** The keys that edits have deleted. */
  deleted: readonly string[];
}

/** Throws a BadEdit, or returns a new state. */
export function applyEdit(state: ConfigState, edit: Edit, minor: number): ConfigState {
  const place = locate(parseKey(edit.key), minor);
  const { path } = place;
  checkOptions(edit, place);
  if (edit.action === 'set') refuseIfHoldsOwned(place);
  const config = path.length > 1 || edit.action !== 'set' ? withDefaults(state.config, path) : state.config;
  const old = valueAt(config, path);
  if (edit.state === 'absent') {
    const rest = old === undefined ? config : asMap(withValue(config, path, undefined));
    return { config: rest, deleted: [...state.deleted, keyOf(path)] };
  }
  checkIndexes(config, path);
  return { ...state, config: asMap(withValue(config, path, newValue(old, edit, place))) };
}

function checkOptions(edit: Edit, { path, type }: Place): void {
  const { action, state } = edit;
  const key = keyOf(path);
  const [selector, second] = (['index', 'current'] as const).filter((name) => edit[name] !== undefined);
  if (state === 'absent' && edit.value !== undefined)
    throw new BadEdit('state: absent takes no value', 'Remove value, or remove state to set the value.');
  if (state === 'absent' && action !== 'set')
    throw new BadEdit(`state: absent cannot be combined with action: ${action}`, 'Remove one of them.');
  if (action === 'append' && type.kind !== 'list') {
    const fix = type.kind === 'scalar' ? 'Remove action to set it.' : 'Merge into it with action: update.';
    throw new BadEdit(`cannot append to ${key}, which is ${NOUNS[type.kind]}`, fix);
  }
  if (action === 'update' && type.kind === 'scalar')
    throw new BadEdit(`cannot update ${key}, which is ${NOUNS.scalar}`, 'Remove action to set it.');
  if (selector && (action !== 'update' || type.kind !== 'list')) {
    const fix = type.kind === 'list' ? `Remove it. A key can name an item, as in ${key}[0].` : 'Remove it.';
    throw new BadEdit(`${selector} can be used only with action: update on a list`, fix);
  }
  if (second) throw new BadEdit('index and current both choose the item to replace', 'Keep one.');
}

/** Spells out the default of the field that `path` starts in, so that an edit within it keeps the rest. */
function withDefaults(config: Data, path: readonly Step[]): Data {
  const field = path.slice(0, 1);
  const defaults = valueAt(ALL_OR_NOTHING_DEFAULTS, field);
  if (defaults === undefined || valueAt(config, field) !== undefined) return config;
  return asMap(withValue(config, field, structuredClone(defaults)));
}

function checkIndexes(config: Data, path: readonly Step[]): void {
  for (const [at, step] of path.entries()) {
    const list = path.slice(0, at);
    if (typeof step === 'number') checkIndex(asList(valueAt(config, list)), step, list);
  }
}

function checkIndex({ length }: unknown[], index: number, path: readonly Step[]): void {
  if (index >= -length && index < length) return;
  const has = length === 0 ? 'is empty' : `has ${count(length, 'item')}`;
  const fix = `${length > 0 ? `Use an index from ${-length} to ${length - 1}, or add` : 'Add'} an item with action: append.`;
  throw new BadEdit(`index ${index} is out of range: ${keyOf(path)} ${has}`, fix);
}

function newValue(old: unknown, edit: Edit, place: Place): unknown {
  if (edit.action === 'set') return typed(edit.value, place);
  if (place.type.kind !== 'list') return merged(old, typed(edit.value, place));
  const items = asList(old);
  const index = chosenIndex(items, edit, place);
  const item = typed(edit.value, inside(place, index ?? items.length));
  if (index !== undefined) return items.with(index, item);
  return edit.action === 'update' && items.some((each) => same(each, item)) ? items : [...items, item];
}

function chosenIndex(items: unknown[], { index, current }: Edit, place: Place): number | undefined {
  if (index !== undefined) checkIndex(items, index, place.path);
  if (current === undefined) return index;
  const found = indexOfCurrent(items, current, place);
  if (found >= 0) return found;
  const fix = 'Write the whole item as the earlier edits leave it, or choose it with index.';
  throw new BadEdit(`no item of ${keyOf(place.path)} equals current`, fix);
}

function indexOfCurrent(items: unknown[], current: unknown, place: Place): number {
  try {
    const wanted = typed(current, inside(place, 0));
    return items.findIndex((item) => same(item, wanted));
  } catch (error) {
    // Otherwise it would read as a diagnostic about `value`.
    throw error instanceof BadEdit ? new BadEdit(`in current, ${error.message}`, error.diagnostic.fix) : error;
  }
}
