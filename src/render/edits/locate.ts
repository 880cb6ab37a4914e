import { nearest } from '../../util/suggest.ts';
import { BadEdit, shown } from './bad-edit.ts';
import type { Dictionary, FieldType, Owned, Struct } from './field-type.ts';
import { KUBELET_FIELDS } from './fields.ts';
import { keyOf, type Step } from './key.ts';

/** A place in the configuration of one minor's kubelet, in the kubelet's spelling. */
export interface Place {
  path: Step[];
  type: FieldType;
  minor: number;
}

export const NOUNS: Record<FieldType['kind'], string> = {
  scalar: 'a single value',
  list: 'a list',
  struct: 'a map',
  dictionary: 'a map',
};

export function locate(steps: readonly Step[], minor: number): Place {
  let place: Place = { path: [], type: KUBELET_FIELDS, minor };
  for (let at = 0; at < steps.length; ) {
    const length = holdsDottedNames(place.type) ? Math.max(1, leadingNames(steps.slice(at))) : 1;
    place = inside(place, length > 1 ? steps.slice(at, at + length).join('.') : (steps[at] ?? ''));
    at += length;
  }
  return place;
}

/** None of these holds further names, so the names that follow can only be one key. */
const holdsDottedNames = (type: FieldType): boolean =>
  type.kind === 'dictionary' || (type.kind === 'struct' && Object.keys(type.fields).some((name) => name.includes('.')));

function leadingNames(steps: readonly Step[]): number {
  const index = steps.findIndex((step) => typeof step === 'number');
  return index < 0 ? steps.length : index;
}

export function inside(place: Place, step: Step): Place {
  const { path, type, minor } = place;
  const key = keyOf(path);
  if (typeof step === 'number') {
    if (type.kind === 'list') return { path: [...path, step], type: type.item, minor };
    throw new BadEdit(`${key} is ${NOUNS[type.kind]}, not a list`, `Remove [${step}] from the key.`);
  }
  if (type.kind === 'struct') return fieldOf(place, type, step);
  if (type.kind === 'dictionary') return entryOf(place, type, step);
  const fix = type.kind === 'list' ? `Name an item as in ${key}[0].` : `End the key at ${key}.`;
  throw new BadEdit(`${key} is ${NOUNS[type.kind]}, so it has no ${shown(step)}`, fix);
}

function entryOf({ path, minor }: Place, { name, value }: Dictionary, written: string): Place {
  if (name.read(written) !== undefined) return { path: [...path, written], type: value, minor };
  throw new BadEdit(`${shown(written)} cannot be a key of ${keyOf(path)}`, `Write ${name.expects}.`);
}

function fieldOf(parent: Place, { fields }: Struct, written: string): Place {
  const found = Object.entries(fields).find(([name]) => name.toLowerCase() === written.toLowerCase());
  if (!found) throw unknownField(parent, Object.keys(fields), written);
  const [name, field] = found;
  const path = [...parent.path, name];
  if (field.kind === 'owned') throw ownedField(path, field);
  if (field.since !== undefined && parent.minor < field.since) {
    const fix = `Remove the edit until the cluster runs Kubernetes 1.${field.since}.`;
    throw new BadEdit(`the kubelet of Kubernetes 1.${parent.minor} does not have ${keyOf(path)}`, fix);
  }
  return { path, type: field, minor: parent.minor };
}

function unknownField({ path }: Place, known: string[], written: string): BadEdit {
  const message = `the kubelet has no field ${shown(written)}${path.length > 0 ? ` in ${keyOf(path)}` : ''}`;
  if (path.length === 0 && written.toLowerCase() === 'kubeletarguments')
    return new BadEdit(message, "That is OpenShift's list of flags. Put flags in components.kubelet.args.");
  const near = nearest(written, known);
  if (near) return new BadEdit(message, `Did you mean ${near}?`);
  if (path.length > 0) return new BadEdit(message, `Use one of ${known.join(', ')}.`);
  return new BadEdit(message, 'Name a field of KubeletConfiguration, or put a flag in components.kubelet.args.');
}

function ownedField(path: Step[], { because, instead }: Owned): BadEdit {
  const fix = instead ? `Remove the edit, and set ${instead}.` : 'Remove the edit.';
  return new BadEdit(`garboard owns ${keyOf(path)}: ${because}`, fix);
}

/** To replace or delete a map is to do so to all that it holds. */
export function refuseIfHoldsOwned({ path, type }: Place): void {
  const [held] = ownedWithin(path, type);
  if (!held) return;
  const fix = `Name one field within ${keyOf(path)}, or merge into it with action: update.`;
  throw new BadEdit(`${keyOf(path)} contains a field that cannot be changed, because ${held.message}`, fix);
}

function ownedWithin(path: Step[], type: FieldType | Owned): BadEdit[] {
  if (type.kind === 'owned') return [ownedField(path, type)];
  if (type.kind !== 'struct') return [];
  return Object.entries(type.fields).flatMap(([name, field]) => ownedWithin([...path, name], field));
}
