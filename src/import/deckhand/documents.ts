import type { Place } from '../../errors/site-error.ts';
import { quoted } from '../../util/words.ts';
import { badSource } from '../core/bad-source.ts';
import { type Data, dataAt, listOf, mapOf, scalarData } from '../core/data.ts';

export interface Document {
  schema: string;
  name: string;
  place: Place;
  /** Control documents have none. */
  layer?: string;
  isAbstract: boolean;
  isReplacement: boolean;
  /** Each as the JSON of its key and value. */
  labels: string[];
  selector: string[];
  actions: Data[];
  substitutions: Data[];
  data: Data;
}

export const identity = (schema: string, name: string): string => `${schema}\n${name}`;

export const titleOf = ({ schema, name }: Document): string => `${schema} ${quoted(name)}`;

/** Undefined if it is some other YAML. */
export function documentOf(root: Data): Document | undefined {
  const { text: schema = '', place = root.place } = dataAt(root, 'schema') ?? {};
  if (!schema) return undefined;
  const metadata = dataAt(root, 'metadata');
  const name = dataAt(metadata, 'name')?.text;
  if (!name) throw badSource(place, `this ${schema} has no metadata.name`, 'Give it one.');
  const layering = dataAt(metadata, 'layeringDefinition');
  const document: Document = {
    schema,
    name,
    place,
    layer: dataAt(metadata, 'schema')?.text.startsWith('metadata/Control')
      ? undefined
      : dataAt(layering, 'layer')?.text,
    isAbstract: dataAt(layering, 'abstract')?.value === true,
    isReplacement: dataAt(metadata, 'replacement')?.value === true,
    labels: pairs(dataAt(metadata, 'labels')),
    selector: pairs(dataAt(layering, 'parentSelector')),
    actions: listIn(layering, 'actions'),
    substitutions: listIn(metadata, 'substitutions'),
    data: dataAt(root, 'data') ?? scalarData(place, null),
  };
  if (document.selector.length > 0 !== document.actions.length > 0)
    throw badSource(
      place,
      `${titleOf(document)} needs both parentSelector and actions`,
      'Add the other, or remove both.',
    );
  return document;
}

const pairs = (map: Data | undefined): string[] =>
  [...(mapOf(map) ?? [])].map(([key, { text }]) => JSON.stringify([key, text]));

function listIn(map: Data | undefined, key: string): Data[] {
  const data = dataAt(map, key);
  if (data && !data.isEmpty && !listOf(data))
    throw badSource(data.place, `${key} is not a list`, 'Start each item with "- ".');
  return listOf(data) ?? [];
}
