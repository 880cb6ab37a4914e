import { isAlias, isScalar, isSeq, type ParsedNode, type YAMLMap, type Scalar as YamlScalar } from 'yaml';
import type { Place } from '../../errors/site-error.ts';
import { unknownAnchor } from '../../site/load/aliases.ts';
import { EXCEEDED_LIMITS, parseDocuments } from '../../yaml/parse-yaml.ts';
import { placeFinder } from '../../yaml/places.ts';
import { badSource } from '../core/bad-source.ts';
import { collectionData, type Data, listOf, mapOf, openData, type Scalar, scalarData } from '../core/data.ts';
import { type Reading, requireText } from './files.ts';

interface Context extends Reading {
  placeAt: (offset: number) => Place;
  anchors: Map<string, Data>;
}

/** Every document of a file, with aliases and merge keys followed. */
export function readYaml(file: string, text: string, { budget, report }: Reading): Data[] {
  const placeAt = placeFinder(file, text);
  requireText(text, placeAt);
  return parseDocuments(text).map((document) => {
    if (!Array.isArray(document)) return convert(document.contents, { budget, report, placeAt, anchors: new Map() });
    const [offset = 0, diagnostic] = document[0] ?? [];
    const fix =
      diagnostic && !EXCEEDED_LIMITS.includes(diagnostic) ? diagnostic.fix : 'Check that this is the right file.';
    throw badSource(placeAt(offset), diagnostic?.message ?? 'this is not valid YAML', fix);
  });
}

/** `place` is that of its key, where it has one. */
function convert(node: ParsedNode, context: Context, place = context.placeAt(node.range[0])): Data {
  context.budget.spend('values', 1, place);
  if (isAlias(node)) {
    const target = context.anchors.get(node.source);
    if (target) return target;
    const { message, fix } = unknownAnchor(node);
    throw badSource(place, message, fix);
  }
  if (/:(omap|pairs)$/.test(node.tag ?? ''))
    throw badSource(place, 'this YAML tag is not supported', 'Write a plain map.');
  if (node.anchor) context.anchors.delete(node.anchor);
  const data = isScalar(node)
    ? convertScalar(node, place)
    : collectionData(place, isSeq(node) ? node.items.map((item) => convert(item, context)) : convertMap(node, context));
  const tagged = node.tag === '!unsafe' ? { ...data, hasTemplate: false } : data;
  if (node.anchor) context.anchors.set(node.anchor, tagged);
  return tagged;
}

function convertMap(node: YAMLMap.Parsed, context: Context): Map<string, Data> {
  const merged = new Map<string, Data>();
  const own = new Map<string, Data>();
  for (const pair of node.items) {
    const key = convert(pair.key, context);
    const value = pair.value ? convert(pair.value, context, key.place) : scalarData(key.place, null);
    if (key.depth > 0) throw badSource(key.place, 'a key must be a plain word', 'Quote a value that starts with {{.');
    if (key.text === '<<') {
      merge(merged, value, context);
      continue;
    }
    const earlier = own.get(key.text);
    if (earlier) context.report.add('dropped', { path: key.text, place: earlier.place }, 'the key is set again below');
    own.set(key.text, value);
  }
  return merged.size === 0 ? own : new Map([...merged, ...own]);
}

function merge(merged: Map<string, Data>, value: Data, { budget }: Context): void {
  for (const source of listOf(value) ?? [value]) {
    const map = mapOf(source);
    if (!map) throw badSource(value.place, '<< takes a map, or a list of maps', 'Point the alias at a map.');
    budget.spend('values', map.size, value.place);
    for (const [key, child] of map) if (!merged.has(key)) merged.set(key, child);
  }
}

function convertScalar({ source, tag, type }: YamlScalar.Parsed, place: Place): Data {
  if (tag?.startsWith('!vault')) return openData(place, 'it is encrypted with Ansible Vault');
  if (type === 'PLAIN' && source.includes(':\u00a0'))
    throw badSource(place, 'a no-break space (U+00A0) follows a colon', 'Replace it with a plain space.');
  const value = type === 'PLAIN' && !tag?.endsWith(':str') ? typed(source) : source;
  return scalarData(place, value, value === null ? '' : source);
}

/** As PyYAML reads a plain scalar. The library's YAML 1.1 differs: it takes `y` and `1e3` too. */
function typed(text: string): Scalar {
  if (/^(~|null|Null|NULL|)$/.test(text)) return null;
  if (/^(yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return true;
  if (/^(no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return false;
  const digits = text.replace(/^[-+]/, '');
  const signed = (number: string): number => (text.startsWith('-') ? 0 - Number(number) : Number(number));
  if (/^0[0-7_]+$/.test(digits)) return signed(`0o${digits.replaceAll('_', '')}`);
  const isNumber = /^(0|[1-9][\d_]*|0x[\da-fA-F_]+|0b[01_]+|(\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?)$/.test(digits);
  return isNumber ? signed(digits.replaceAll('_', '')) : text;
}
