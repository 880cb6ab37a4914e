import * as z from 'zod';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { nearest } from '../../util/suggest.ts';
import { listed, quoted } from '../../util/words.ts';

/** The loader hands over every value as the text that was written. Only defaults and a record's values are no text. */
export type Field<Value> = z.ZodType<Value, string | number | boolean>;

/** `looks` is the JSON Schema that editors and the reference page see; `read` is what decides. */
export function verbatimField<Value>(looks: z.GlobalMeta, read: (text: string) => Value | Diagnostic): Field<Value> {
  return z
    .unknown()
    .meta({ type: 'string', ...looks })
    .transform((input, context) => {
      const result = ['string', 'number', 'boolean'].includes(typeof input) ? read(String(input)) : MISSING;
      return result instanceof Diagnostic ? addIssue(context, result) : result;
    }) as Field<Value>;
}

export function addIssue(context: z.RefinementCtx, { message, fix }: Diagnostic): never {
  context.addIssue({ code: 'custom', message, params: { fix } });
  return z.NEVER;
}

export const MISSING = new Diagnostic('this key is required', 'Add it.');
const EMPTY = new Diagnostic('the value is empty', 'Give it a value.');

/** Like `verbatimField`, where spaces around the value mean nothing. */
export function field<Value>(looks: z.GlobalMeta, read: (text: string) => Value | Diagnostic): Field<Value> {
  return verbatimField(looks, (text) => (text.trim() === '' ? EMPTY : read(text.trim())));
}

/** One of `values`, in any letter case. */
export function choice<const Value extends string>(noun: string, values: readonly Value[]): Field<Value> {
  return field({ enum: values }, (text) => {
    const match = values.find((value) => value.toLowerCase() === text.toLowerCase());
    if (match !== undefined) return match;
    const useOne = `Use ${listed(values, 'or')}.`;
    const near = values.length > 1 ? nearest(text, values) : undefined;
    return new Diagnostic(`unknown ${noun} ${quoted(text)}`, near ? `Did you mean ${near}?` : useOne);
  });
}
