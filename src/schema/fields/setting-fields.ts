import * as z from 'zod';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { unique } from '../../util/lists.ts';
import { quoted } from '../../util/words.ts';
import { type Field, field } from './field.ts';

export const CONTROL_CHARACTER = /[\p{Cc}\p{Zl}\p{Zp}]/u;

export const toggle = field({ title: '`true` or `false`', type: 'boolean' }, (text) => {
  if (/^(true|yes|on)$/i.test(text)) return true;
  if (/^(false|no|off)$/i.test(text)) return false;
  return new Diagnostic(`${quoted(text)} is neither true nor false`, 'Write true or false.');
});

export function wholeNumber(minimum: number, maximum: number): Field<number> {
  return field({ title: `${minimum} to ${maximum}`, type: 'integer', minimum, maximum }, (text) => {
    const fix = `Use a whole number from ${minimum} to ${maximum}.`;
    if (!/^-?\d+$/.test(text)) return new Diagnostic(`${quoted(text)} is not a whole number`, fix);
    return Number(text) >= minimum && Number(text) <= maximum
      ? Number(text)
      : new Diagnostic(`${quoted(text)} is out of range`, fix);
  });
}

export function word(noun: string, pattern: RegExp, fix: string): Field<string> {
  return field({}, (text) => (pattern.test(text) ? text : new Diagnostic(`${quoted(text)} is not ${noun}`, fix)));
}

/** Any text that fits on a line. */
export const line = field({}, (text) =>
  CONTROL_CHARACTER.test(text)
    ? new Diagnostic('the value contains a line break or another control character', 'Write it on one line.')
    : text,
);

const UNITS = ['', 'K', 'M', 'G', 'T'];

/** In bytes. `G` is a power of ten and `Gi` of two, as in Kubernetes. */
export function size(least: string): Field<number> {
  const read = (text: string): number => {
    const [, amount = '0', unit = '', binary] = /^(\d{1,15}(?:\.\d{1,6})?) ?(?:([KMGT])(i)?)?B?$/i.exec(text) ?? [];
    return Math.round(Number(amount) * (binary ? 1024 : 1000) ** UNITS.indexOf(unit.toUpperCase()));
  };
  return field({ title: 'size', type: ['integer', 'string'] }, (text) =>
    read(text) >= read(least) && Number.isSafeInteger(read(text))
      ? read(text)
      : new Diagnostic(`${quoted(text)} is not a size of ${least} or more`, 'Write it as in 512Mi or 4Gi.'),
  );
}

export const cores = field({ title: 'cores', type: ['number', 'string'] }, (text) => {
  const [, amount = '0', milli] = /^(\d{1,6}(?:\.\d{1,3})?)(m)?$/.exec(text) ?? [];
  const number = Number(amount) / (milli ? 1000 : 1);
  return number >= 0.01
    ? number
    : new Diagnostic(`${quoted(text)} is not an amount of CPU`, 'Write it as in 2, 0.5 or 500m. The minimum is 10m.');
});

/** Units, fstab and each program's own flags all read these paths, and no two agree on an escape. */
export const hostPath = field({ title: 'path on the hosts' }, (text) => {
  const parts = text.split('/').filter((part) => part !== '' && part !== '.');
  if (!text.startsWith('/') || parts.length === 0 || parts.includes('..') || text.length > 200)
    return new Diagnostic(`${quoted(text)} is not an absolute path`, 'Write it in full, with no .. in it.');
  return /^[\w/.+@-]+$/.test(text)
    ? `/${parts.join('/')}`
    : new Diagnostic(`${quoted(text)} contains a special character`, 'Use only letters, digits and / . _ + @ -.');
});

/** Empty by default, and with no item twice. */
export function setOf<Item, Input>(item: z.ZodType<Item, Input>): z.ZodPrefault<z.ZodType<Item[], Input[]>> {
  const list: z.ZodType<Item[], Input[]> = z.array(item).transform((items) => unique(items));
  return list.prefault([]);
}

/** A map whose keys the user chooses. With `exactKeys` their letter case counts. */
export function mapOf<Value extends z.ZodType>(
  title: string,
  key: Field<string>,
  value: Value,
  exactKeys = false,
): z.ZodRecord<z.ZodType<string, string>, Value> {
  return z.record(key as z.ZodType<string, string>, value).meta({ title, ...(exactKeys && { exactKeys }) });
}
