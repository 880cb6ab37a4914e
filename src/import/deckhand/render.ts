import { quoted } from '../../util/words.ts';
import { MAX_DEPTH } from '../../yaml/limits.ts';
import { badSource } from '../core/bad-source.ts';
import {
  collectionData,
  type Data,
  dataAt,
  isScalar,
  listOf,
  mapChildren,
  mapOf,
  scalarData,
  stepsToRead,
  tooDeep,
} from '../core/data.ts';
import type { Budget } from '../core/limits.ts';
import type { Origin } from '../core/setting.ts';
import type { Reading } from '../read/files.ts';
import { type Document, identity, titleOf } from './documents.ts';
import { type Lineage, lineageOf } from './lineage.ts';
import { parsePath, withValueAt } from './paths.ts';
import { Patterns } from './patterns.ts';

/** Deckhand's rendering, of the documents that are asked for and those that they need. */
export class Renderer {
  readonly #lineage: Lineage;
  readonly #reading: Reading;
  readonly #rendered = new Map<Document, Data>();
  readonly #patterns = new Patterns();

  constructor(documents: Document[], reading: Reading) {
    this.#lineage = lineageOf(documents, reading.budget);
    this.#reading = reading;
    const depths = new Map<Document, number>();
    for (const document of documents) this.#measure(document, [], depths);
  }

  get concrete(): Document[] {
    return [...this.#lineage.concrete.values()];
  }

  isRendered(document: Document): boolean {
    return this.#rendered.has(document);
  }

  render(document: Document): Data {
    const data = this.#render(document);
    this.#reading.budget.spend('steps', stepsToRead(data), document.place);
    return data;
  }

  #render(document: Document): Data {
    const known = this.#rendered.get(document);
    if (known) return known;
    const parent = this.#lineage.parents.get(document);
    if (!parent && document.selector.length > 0)
      this.#reading.report.add(
        'changed',
        originOf(document),
        'its parent is not among these files, so it has only its own data',
      );
    const { budget } = this.#reading;
    let data = parent ? this.#render(parent) : document.data;
    for (const action of parent ? document.actions : []) data = act(data, action, document, budget);
    for (const substitution of document.substitutions) data = this.#substitute(data, substitution, document);
    this.#rendered.set(document, data);
    return data;
  }

  #sourceOf(substitution: Data): Document | undefined {
    const [schema = '', name = ''] = ['schema', 'name'].map((key) => dataAt(substitution, 'src', key)?.text);
    return this.#lineage.concrete.get(identity(schema, name));
  }

  /** Refuses a cycle anywhere, as Deckhand does. Returns the length of the longest chain that starts here. */
  #measure(document: Document, trail: Document[], depths: Map<Document, number>): number {
    const known = depths.get(document);
    if (known !== undefined) return known;
    if (trail.includes(document)) {
      const cycle = [...trail.slice(trail.indexOf(document)), document].map(titleOf).join(', ');
      const fix = 'Remove one of the substitutions or parents.';
      throw badSource(document.place, `the documents form a cycle, each depending on the next: ${cycle}`, fix);
    }
    if (trail.length > MAX_DEPTH) throw tooDeep(document.place, 'document dependencies form a cycle or');
    let depth = 0;
    for (const needed of [
      this.#lineage.parents.get(document),
      ...document.substitutions.map((each) => this.#sourceOf(each)),
    ])
      if (needed) depth = Math.max(depth, this.#measure(needed, [...trail, document], depths) + 1);
    if (depth > MAX_DEPTH) throw tooDeep(document.place, 'document dependencies');
    depths.set(document, depth);
    return depth;
  }

  #substitute(data: Data, substitution: Data, document: Document): Data {
    const { place } = substitution;
    const [src, dest] = [dataAt(substitution, 'src'), dataAt(substitution, 'dest')];
    if (!mapOf(src) || !dest) throw badSource(place, 'a substitution needs src and dest', 'Add what is missing.');
    const value = this.#valueOf(substitution);
    if (!value) {
      // Secrets are often kept apart, and Deckhand's lenient mode goes on without them too.
      const wanted = ['schema', 'name', 'path'].map((key) => dataAt(src, key)?.text).join(' ');
      this.#reading.report.add(
        'dropped',
        { path: originOf(document).path, place },
        `a substitution finds no value at ${wanted}`,
      );
      return data;
    }
    return (listOf(dest) ?? [dest]).reduce((result, target) => this.#put(result, target, value), data);
  }

  #valueOf(substitution: Data): Data | undefined {
    const source = this.#sourceOf(substitution);
    if (!source) return undefined;
    const [src, whole] = [dataAt(substitution, 'src'), this.#render(source)];
    const value = mapOf(whole) ? dataAt(whole, ...parsePath(dataAt(src, 'path'), substitution.place)) : whole;
    const pattern = dataAt(src, 'pattern');
    if (!value || value.value === null) return undefined;
    if (!pattern?.text) return value;
    this.#reading.budget.spend('bytes', value.size, pattern.place);
    if (!isScalar(value))
      throw badSource(pattern.place, 'a pattern needs text, but the source value is not text', 'Check src.path.');
    const match = this.#patterns.search(pattern, value.text);
    return match ? scalarData(value.place, match[Number(dataAt(src, 'match_group')?.text ?? 0)] ?? '') : value;
  }

  #put(data: Data, target: Data, value: Data): Data {
    const { budget } = this.#reading;
    const path = parsePath(dataAt(target, 'path'), target.place);
    const [pattern, recurse] = [dataAt(target, 'pattern'), dataAt(target, 'recurse', 'depth')];
    if (!pattern?.text) return withValueAt(data, path, value, target.place, budget);

    const replaced = (inner: Data, depth: number): Data => {
      budget.spend('steps', 1, target.place);
      if (!isScalar(inner)) return depth === 0 ? inner : mapChildren(inner, (child) => replaced(child, depth - 1));
      budget.spend('bytes', inner.size, target.place);
      if (typeof inner.value !== 'string' || (recurse && !inner.text.includes(pattern.text))) return inner;
      return scalarData(inner.place, this.#patterns.replace(pattern, inner.text, value.text));
    };
    const old = dataAt(data, ...path);
    if (!old || !isScalar(value) || (!recurse && typeof old.value !== 'string'))
      throw badSource(target.place, 'a pattern needs text in both the source and the destination', 'Check both paths.');
    return withValueAt(data, path, replaced(old, Number(recurse?.text ?? 0)), target.place, budget);
  }
}

const originOf = (document: Document): Origin => ({
  path: titleOf(document),
  place: document.place,
});

function act(result: Data, action: Data, child: Document, budget: Budget): Data {
  const { place } = action;
  const method = dataAt(action, 'method')?.text;
  const steps = parsePath(dataAt(action, 'path'), place);
  // Deckhand cuts these letters even from `.database`.
  const path = steps[0] === 'data' ? steps.slice(1) : steps;
  const refuse = (why: string): Error =>
    badSource(
      place,
      `${titleOf(child)} cannot ${method} ${quoted(dataAt(action, 'path')?.text ?? '')}: ${why}`,
      'Check the path.',
    );
  const [old, own] = [dataAt(result, ...path), dataAt(child.data, ...path)];
  if (method === 'delete') {
    if (!old) throw refuse('the inherited data has no value at that path');
    return withValueAt(result, path, undefined, place, budget);
  }
  if (method !== 'merge' && method !== 'replace')
    throw badSource(place, `${quoted(method ?? '')} is not a layering method`, 'Use merge, replace or delete.');
  if (!own || own.value === null) throw refuse('its own data has no value at that path');
  return withValueAt(result, path, method === 'merge' ? merged(old, own, budget) : own, place, budget);
}

/** Maps merge at every depth. Anything else, a list too, is the child's. */
function merged(parent: Data | undefined, child: Data, budget: Budget): Data {
  const [under, over] = [mapOf(parent), mapOf(child)];
  if (!under || !over) return child;
  budget.spend('values', under.size + over.size, child.place);
  const map = new Map(under);
  for (const [key, value] of over) map.set(key, merged(under.get(key), value, budget));
  return collectionData(child.place, map);
}
