import { Document, type Node, Pair, Scalar, YAMLMap, YAMLSeq } from 'yaml';
import { type Shape, siteShape } from '../../schema/shape.ts';
import type { Tree } from '../../site/tree/tree.ts';
import { asSiteText, withReferences } from '../core/placeholders.ts';
import { assemble } from './assemble.ts';
import type { Entry } from './draft.ts';

const WIDTH = 110;
/** Text that is written as a number or a boolean, where the key takes one. */
export const BARE = /^(true|false|-?[1-9]\d{0,8}|0)$/;

/** Keys come in the order of the reference, and what fits on a line takes one. */
export function siteText(entries: Entry[], heading: string[]): string {
  const { root } = assemble(entries, ({ value }) => value);
  const document = new Document(null, { compat: 'yaml-1.1' });
  document.contents = nodeOf(root, siteShape(), 0).node;
  const text = document.toString({ lineWidth: 0, blockQuote: false, flowCollectionPadding: true });
  return `${heading.map(commentOf).join('')}${text}`;
}

/** A line may hold the source's text, in which any kind of line break would end the comment. */
const commentOf = (line: string): string => `# ${line.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, ' ')}\n`;

/** `width` is about what it takes on one line. */
function nodeOf(tree: Tree, shape: Shape, depth: number): { node: Node; width: number } {
  if (tree.kind !== 'map' && tree.kind !== 'list') {
    const text = asSiteText(tree.kind === 'text' ? tree.text : '');
    // Labels and flags are text, whatever they look like.
    const isFreeText = Array.isArray(shape.type) && shape.type.includes('boolean');
    // The loader reads every value as text, so this only spares the quotes.
    const isBare = shape.type !== 'string' && !isFreeText && BARE.test(text);
    return { node: new Scalar(isBare ? JSON.parse(text) : text), width: text.length + 2 };
  }
  const node = tree.kind === 'map' ? new YAMLMap() : new YAMLSeq();
  let width = 4;
  if (tree.kind === 'list' && node instanceof YAMLSeq) {
    for (const item of tree.items) {
      const child = nodeOf(item, shape.items ?? {}, depth + 1);
      node.items.push(child.node);
      width += child.width;
    }
  } else if (tree.kind === 'map') {
    const order = Object.keys(shape.properties ?? {});
    for (const [key, value] of [...tree.entries].sort(([a], [b]) => order.indexOf(a) - order.indexOf(b))) {
      const child = nodeOf(value, shape.properties?.[key] ?? (shape.additionalProperties || {}), depth + 1);
      node.items.push(new Pair(new Scalar(withReferences(key)), child.node));
      width += key.length + 2 + child.width;
    }
  }
  const isListOfMaps = tree.kind === 'list' && tree.items[0]?.kind === 'map';
  node.flow = depth > 0 && !isListOfMaps && width + depth * 6 <= WIDTH;
  return { node, width: isListOfMaps ? WIDTH : width };
}
