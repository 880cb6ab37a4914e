import * as z from 'zod';
import { nearest } from '../cluster/suggest.ts';

/** What is wrong with a value, before its place is known. */
export class Complaint {
  readonly message: string;
  readonly fix: string;

  constructor(message: string, fix: string) {
    this.message = message;
    this.fix = fix;
  }
}

/** The loader hands over every value as the text that was written. Only defaults and a record's values are no text. */
export type Field<Value> = z.ZodType<Value, string | number | boolean>;

/** `looks` is the JSON Schema that editors and the reference page see; `read` is what decides. */
export function verbatimField<Value>(looks: z.GlobalMeta, read: (text: string) => Value | Complaint): Field<Value> {
  return z
    .unknown()
    .meta({ type: 'string', ...looks })
    .transform((input, context) => {
      const result = ['string', 'number', 'boolean'].includes(typeof input) ? read(String(input)) : MISSING;
      return result instanceof Complaint ? complain(context, result) : result;
    }) as Field<Value>;
}

export function complain(context: z.RefinementCtx, { message, fix }: Complaint): never {
  context.addIssue({ code: 'custom', message, params: { fix } });
  return z.NEVER;
}

export const MISSING = new Complaint('this key is required', 'Add it.');
const EMPTY = new Complaint('the value is empty', 'Give it a value.');

/** Like `verbatimField`, where spaces around the value mean nothing. */
export function field<Value>(looks: z.GlobalMeta, read: (text: string) => Value | Complaint): Field<Value> {
  return verbatimField(looks, (text) => (text.trim() === '' ? EMPTY : read(text.trim())));
}

/** One of `values`, in any letter case. */
export function choice<const Value extends string>(noun: string, values: readonly Value[]): Field<Value> {
  return field({ enum: values }, (text) => {
    const match = values.find((value) => value.toLowerCase() === text.toLowerCase());
    if (match !== undefined) return match;
    const useOne = `Use ${listed(values, 'or')}.`;
    const near = values.length > 1 ? nearest(text, values) : undefined;
    return new Complaint(`unknown ${noun} ${quoted(text)}`, near ? `Did you mean ${near}?` : useOne);
  });
}

/** The user's text, short and printable, with invisible characters spelled out. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text).replace(
    /(?! )[\p{Cc}\p{Cf}\p{Z}]/gu,
    (character) => `\\u${character.codePointAt(0)?.toString(16).padStart(4, '0')}`,
  );
}

export function listed(words: readonly string[], conjunction: 'and' | 'or'): string {
  return words.length > 1 ? `${words.slice(0, -1).join(', ')} ${conjunction} ${words.at(-1)}` : words.join('');
}
