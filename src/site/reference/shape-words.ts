import type { Shape } from '../../schema/shape.ts';
import { listed } from '../../util/words.ts';

/** The shape of each item of a list, or of each value of a map whose keys the user chooses. */
export const innerOf = (shape: Shape): Shape => shape.items ?? (shape.additionalProperties || shape);

export function kindOf(shape: Shape): string {
  if (shape.items) return shape.items.properties ? 'list' : `list, each ${kindOf(shape.items)}`;
  return shape.enum ? listed(shape.enum.map(code), 'or') : (shape.title ?? 'text');
}

export const defaultOf = (shape: Shape): string | undefined =>
  ['string', 'number', 'boolean'].includes(typeof shape.default) ? String(shape.default) : undefined;

export function code(text: string | number): string {
  return `\`${text}\``;
}
