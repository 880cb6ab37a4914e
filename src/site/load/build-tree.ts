import { isAlias, isMap, isScalar, isSeq, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import { Diagnostic } from '../../errors/diagnostic.ts';
import type { Place, Problem } from '../../errors/site-error.ts';
import { WrittenSecret } from '../../schema/fields/secret-fields.ts';
import type { Shape } from '../../schema/shape.ts';
import { quoted } from '../../util/words.ts';
import { readText } from '../../yaml/read-text.ts';
import {
  type BrokenTree,
  itemPath,
  keyPath,
  type MapTree,
  problemAt,
  type SecretTree,
  type Tree,
} from '../tree/tree.ts';
import { type AliasTargets, unknownAnchor } from './aliases.ts';
import { matchKey } from './keys.ts';
import { type ScalarContext, scalarText } from './scalar-text.ts';
import { MALFORMED, substitute } from './variables.ts';

export interface FileContext extends ScalarContext {
  aliases: AliasTargets;
  placeAt: (offset: number) => Place;
  /** Receives the mistakes that no later file can fix. */
  problems: Problem[];
  readsFiles: boolean;
  /** Receives the reads of the files that this one names. */
  reads: Promise<void>[];
}

/** Where in the site a node stands, and what the schema expects there. */
interface Slot {
  shape: Shape;
  path: string;
  place: Place;
}

const CHART_VALUE = 'chart value';
const isAny = ({ title }: Shape): boolean => title === 'any value' || title === CHART_VALUE;

const NOT_A_MAP = new Diagnostic('this must be a map of keys', 'Write key: value lines, indented alike.');
const NOT_A_LIST = new Diagnostic('this must be a list', 'Write [a, b], or start each item with "- ".');
const NOT_ONE_VALUE = new Diagnostic(
  'this must be a single value',
  'Write one value, quoted if it contains { [ or ": ".',
);
const EMPTY_ITEM = new Diagnostic('this item of the list is empty', 'Remove it.');
const EMPTY_SECRET = new Diagnostic('the secret is empty', 'Give it, or its variable, a value.');
const NOT_A_SECRET = new Diagnostic(
  'a secret is one value, a file or a command',
  'Write ${NAME}, { file: ./path } or { command: "program arguments" }.',
);
const COMPLEX_KEY = new Diagnostic('a key must be a plain word', 'Quote a value that contains {{ }}.');
const MERGE_KEY = new Diagnostic(
  'merge keys (<<) are not supported',
  'Write the keys out, alias a whole value as in ssh: *shared, or layer files with -f.',
);

/** Walks the YAML beside the schema, so it goes no deeper than a site does. */
export function buildTree(written: ParsedNode | null, slot: Slot, file: FileContext): Tree {
  const { shape, path, place } = slot;
  const refuse = (diagnostic: Diagnostic): Tree => broken(diagnostic, slot, file);
  const isValue = shape.title === CHART_VALUE;
  if (written === null) return { kind: 'null', place, blank: true, isValue };
  const node = isAlias(written) ? file.aliases.get(written) : written;
  if (isAlias(written) && !node) return refuse(unknownAnchor(written));
  if (node?.tag && !node.tag.match(/^tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)$/)) {
    const fix = 'Quote a value that starts with !. For a secret, use ${NAME}.';
    return refuse(new Diagnostic('YAML tags are not supported', fix));
  }
  if (isScalar(node) && node.value === null) return { kind: 'null', place, blank: node.source === '', isValue };
  if (isAny(shape) && isMap(node))
    return buildMap(node, { ...slot, shape: { additionalProperties: shape, exactKeys: true } }, file);
  if (isAny(shape) && isSeq(node)) return buildList(node, { ...slot, shape: { items: shape } }, file);
  if (shape.shorthand && isScalar(node)) {
    const value = buildTree(node, { ...slot, shape: shape.properties?.[shape.shorthand] ?? {} }, file);
    return { kind: 'map', place, entries: new Map([[shape.shorthand, value]]), partial: false };
  }
  if (shape.type === 'object') return isMap(node) ? buildMap(node, slot, file) : refuse(NOT_A_MAP);
  if (shape.type === 'array') return isSeq(node) ? buildList(node, slot, file) : refuse(NOT_A_LIST);
  if (shape.title === 'secret' && isMap(node)) return buildSecretSource(node, slot, file);
  if (!isScalar(node)) return refuse(NOT_ONE_VALUE);
  if (shape.title === 'secret') return buildSecret(node.source, slot, file);
  const { value } = node;
  if (isValue && (typeof value === 'boolean' || (typeof value === 'number' && Number.isFinite(value))))
    return { kind: 'text', place, text: node.source, typed: value };
  const text = scalarText(node, shape, file);
  if (typeof text === 'string')
    return shape.title === 'file' ? buildFile(text, slot, file) : { kind: 'text', place, text };
  return { kind: 'broken', place, pending: text.map((diagnostic) => problemAt(place, path, diagnostic)) };
}

/** A secret with no value is no problem yet: it keeps its problems for a command that uses it. */
function buildSecret(source: string, { path, place }: Slot, file: FileContext): Tree {
  const { text, diagnostics } = substitute(source, file.env);
  if (diagnostics.includes(MALFORMED)) return { kind: 'broken', place, pending: [problemAt(place, path, MALFORMED)] };
  if (diagnostics.length === 0 && text.trim() === '') diagnostics.push(EMPTY_SECRET);
  const problems = diagnostics.map((diagnostic) => problemAt(place, path, diagnostic));
  const secret = new WrittenSecret(source, problems.length > 0 ? undefined : text, problems);
  return { kind: 'secret', place, secret };
}

/** `{ file: PATH }` or `{ command: TEXT }`. The shell fills in a command's variables, so that their text stays text. */
function buildSecretSource({ items: [pair, second] }: YAMLMap.Parsed, slot: Slot, file: FileContext): Tree {
  const { path, place } = slot;
  const key = isScalar(pair?.key) ? pair.key.source.trim().toLowerCase() : undefined;
  const node = isAlias(pair?.value) ? file.aliases.get(pair.value) : pair?.value;
  if (second || (key !== 'file' && key !== 'command') || !isScalar(node) || node.value === null || !node.source.trim())
    return broken(NOT_A_SECRET, slot, file);
  const tree: SecretTree = { kind: 'secret', place, secret: new WrittenSecret(undefined, undefined) };
  if (key === 'command') return { ...tree, source: { path, command: node.source, directory: file.directory } };
  const named = scalarText(node, { title: 'path' }, file);
  if (typeof named === 'string') return { ...tree, source: { path, file: named } };
  tree.secret.problems.push(...named.map((diagnostic) => problemAt(place, path, diagnostic)));
  return tree;
}

/** Like a secret with no value, a file that cannot be read matters only to a command that uses it. */
function buildFile(source: string, { path, place }: Slot, file: FileContext): Tree {
  const tree: SecretTree = { kind: 'secret', place, secret: new WrittenSecret(source, undefined) };
  if (!file.readsFiles) return tree;
  const reading = readText(source).then((text) => {
    if (typeof text === 'string') tree.secret = new WrittenSecret(source, text);
    else
      tree.secret.problems.push(
        problemAt(place, path, new Diagnostic(`${source}: ${text.message}`, 'Check the path.')),
      );
  });
  file.reads.push(reading);
  return tree;
}

function buildMap(node: YAMLMap.Parsed, slot: Slot, file: FileContext): MapTree {
  const map: MapTree = { kind: 'map', place: slot.place, entries: new Map(), partial: false };
  const misspelled = new Map<string, Tree>();
  for (const pair of node.items) {
    const place = file.placeAt(pair.key.range[0]);
    const written = isScalar(pair.key) ? pair.key.source : undefined;
    const refuse = (key: string | undefined, diagnostic: Diagnostic): Tree =>
      broken(diagnostic, { place, path: key === undefined ? slot.path : keyPath(slot.path, key) }, file);
    if (written === undefined || written === '<<') {
      refuse(undefined, written ? MERGE_KEY : COMPLEX_KEY);
      map.partial = true;
      continue;
    }
    const match = matchKey(written, slot.shape);
    if ('diagnostic' in match) {
      const tree = refuse(written, match.diagnostic);
      if (match.meant) misspelled.set(match.meant, tree);
      continue;
    }
    const { key, shape } = match;
    const first = map.entries.get(key);
    if (first) {
      refuse(key, new Diagnostic(`the key ${quoted(key)} is already set at line ${first.place.line}`, 'Keep one.'));
    } else {
      map.entries.set(key, buildTree(pair.value, { shape, path: keyPath(slot.path, key), place }, file));
    }
  }
  for (const [key, tree] of misspelled) if (!map.entries.has(key)) map.entries.set(key, tree);
  return map;
}

function buildList(node: YAMLSeq.Parsed, slot: Slot, file: FileContext): Tree {
  const items = node.items.map((item, index) => {
    const path = itemPath(slot.path, index, writtenName(item, file));
    const itemSlot = { shape: slot.shape.items ?? {}, path, place: file.placeAt(item.range[0]) };
    const tree = buildTree(item, itemSlot, file);
    return tree.kind === 'null' ? broken(EMPTY_ITEM, itemSlot, file) : tree;
  });
  return { kind: 'list', place: slot.place, items };
}

function writtenName(item: ParsedNode, file: FileContext): string | undefined {
  const pair = isMap(item) ? item.items.find(({ key }) => isScalar(key) && /^name$/i.test(key.source)) : undefined;
  const name = isScalar(pair?.value) ? scalarText(pair.value, {}, file) : undefined;
  return typeof name === 'string' ? name.trim().toLowerCase() : undefined;
}

function broken(diagnostic: Diagnostic, { place, path }: Omit<Slot, 'shape'>, file: FileContext): BrokenTree {
  file.problems.push(problemAt(place, path, diagnostic));
  return { kind: 'broken', place, pending: [] };
}
