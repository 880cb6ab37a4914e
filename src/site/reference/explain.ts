import { usageError } from '../../errors/error.ts';
import { type Shape, siteShape } from '../../schema/shape.ts';
import { nearest } from '../../util/suggest.ts';
import { quoted } from '../../util/words.ts';
import { defaultOf, innerOf, kindOf } from './shape-words.ts';

export interface Explanation {
  /** As the reference spells it: `hosts[].ssh.user`. Empty for the file itself. */
  key: string;
  value: string;
  required: boolean;
  default?: string;
  meaning: string;
  keys: Omit<Explanation, 'keys'>[];
}

/** The path may be written as in a message, with any index or name for an item, or with none. */
export function explainKey(path: string): Explanation {
  let [key, shape, parent] = ['', siteShape(), {} as Shape];
  let mayNameItem = false;
  for (const word of path.split(/[.[\]\s]+/).filter(Boolean)) {
    const { properties = {} } = innerOf(shape);
    const name = Object.keys(properties).find((each) => each.toLowerCase() === word.toLowerCase());
    const isItem = mayNameItem && (!shape.items || /^(\d+|\*)$/.test(word));
    if (name === undefined && !isItem) throw noSuchKey(word, key, Object.keys(properties));
    if (name !== undefined) [key, parent, shape] = [childKey(key, shape, name), innerOf(shape), properties[name] ?? {}];
    mayNameItem = name !== undefined && innerOf(shape) !== shape;
  }
  const inner = innerOf(shape);
  const keys = Object.entries(inner.properties ?? {}).map(([name, child]) => describe(name, child, inner));
  return { ...describe(key, shape, parent), keys };
}

const childKey = (key: string, shape: Shape, name: string): string =>
  key ? `${key}${shape.items ? '[]' : shape.additionalProperties ? '.*' : ''}.${name}` : name;

const describe = (key: string, shape: Shape, { required = [] }: Shape): Omit<Explanation, 'keys'> => ({
  key,
  value: shape.properties ? 'map' : kindOf(shape).replaceAll('`', ''),
  required: required.includes(key.replace(/.*\./, '')),
  default: defaultOf(shape),
  meaning: shape.description ?? '',
});

function noSuchKey(word: string, parent: string, known: string[]): Error {
  const meant = nearest(word, known);
  const fix = meant ? `Did you mean ${meant}?` : `To see what it has, run: ${`garboard explain ${parent}`.trim()}`;
  return usageError(`${parent || 'a site file'} has no key ${quoted(word)}`, fix);
}
