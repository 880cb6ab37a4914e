import type { Place } from '../../errors/site-error.ts';
import { MAX_DEPTH } from '../../yaml/limits.ts';
import { collectionData, type Data, type Scalar, scalarData, tooDeep } from '../core/data.ts';
import type { Budget } from '../core/limits.ts';

const DIGITS = String.raw`\d[\d_]*`;
const FLOAT = String.raw`(?:${DIGITS}\.(?:${DIGITS})?|\.${DIGITS})(?:e[-+]?${DIGITS})?|${DIGITS}e[-+]?${DIGITS}`;
const NUMBER = new RegExp(String.raw`(?:[-+]\s*)?(?:0x[\da-f_]+|0o[0-7_]+|0b[01_]+|${FLOAT}|[1-9][\d_]*|0[0_]*)`, 'iy');
const WORD = /[A-Za-z]\w*/y;
const STRING_START = /([ur]?)('''|"""|'|")/iy;
const SPACE = /\s*(?:#.*)?/y;
const ESCAPE = /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U000[\da-fA-F]{5}|[0-7]{1,3}|[\\'"abfnrtv])/g;
const ESCAPED: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
const PYTHON_WORDS: [string, Scalar][] = [
  ['True', true],
  ['False', false],
  ['None', null],
];
const WORDS = {
  python: new Map(PYTHON_WORDS),
  either: new Map([...PYTHON_WORDS, ['true', true], ['false', false], ['null', null]]),
};

/** What Python's `ast.literal_eval` makes of the text, if anything. `either` takes JSON's three words too. */
export function parseLiteral(
  text: string,
  place: Place,
  budget: Budget,
  dialect: keyof typeof WORDS,
): Data | undefined {
  let at = 0;

  function take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    at += match?.[0].length ?? 0;
    return match;
  }

  /** An empty token is the end of the text. */
  function takeToken(token: string): boolean {
    take(SPACE);
    if (text.charAt(at) !== token) return false;
    at += token.length;
    return true;
  }

  function value(depth: number): Data | undefined {
    if (depth > MAX_DEPTH) throw tooDeep(place);
    budget.spend('values', 1, place);
    if (takeToken('[')) return sequence(']', depth + 1);
    if (takeToken('(')) return sequence(')', depth + 1);
    if (takeToken('{')) return dictionary(depth + 1);
    const start = take(STRING_START);
    if (start) return strings(start);
    const [number] = take(NUMBER) ?? [];
    if (number !== undefined) {
      if (/_(?![\da-f])/i.test(number)) return undefined;
      const size = Number(number.replace(/^[-+]\s*|_/g, ''));
      return scalarData(place, number.startsWith('-') ? 0 - size : size, number);
    }
    const known = WORDS[dialect].get(take(WORD)?.[0] ?? '');
    return known === undefined ? undefined : scalarData(place, known);
  }

  function sequence(end: string, depth: number): Data | undefined {
    const items: Data[] = [];
    while (!takeToken(end)) {
      const item = value(depth);
      if (!item) return undefined;
      items.push(item);
      if (takeToken(',')) continue;
      if (!takeToken(end)) return undefined;
      // It is the comma that makes a tuple.
      if (items.length === 1 && end !== ']') return item;
      break;
    }
    return items.length === 0 && end === '' ? undefined : collectionData(place, items);
  }

  function dictionary(depth: number): Data | undefined {
    const map = new Map<string, Data>();
    while (!takeToken('}')) {
      const key = value(depth);
      const item = key?.depth === 0 && takeToken(':') ? value(depth) : undefined;
      if (!key || !item) return undefined;
      map.set(key.text, item);
      if (takeToken(',')) continue;
      if (!takeToken('}')) return undefined;
      break;
    }
    return collectionData(place, map);
  }

  /** Strings that follow each other are one. */
  function strings(first: RegExpExecArray): Data | undefined {
    let joined = '';
    for (let start: RegExpExecArray | null = first; start; start = take(STRING_START)) {
      const [, prefix = '', quote = ''] = start;
      const from = at;
      while (at < text.length && !text.startsWith(quote, at)) at += text[at] === '\\' ? 2 : 1;
      if (at >= text.length) return undefined;
      const body = text.slice(from, at);
      const isRaw = /r/i.test(prefix);
      // Python refuses an escape that is cut short, as in C:\users.
      if (!isRaw && /\\[xuUN]/.test(body.replace(ESCAPE, ''))) return undefined;
      joined += isRaw ? body : body.replace(ESCAPE, (_, code: string) => unescaped(code));
      at += quote.length;
      take(SPACE);
    }
    return scalarData(place, joined);
  }

  return sequence('', 0);
}

function unescaped(code: string): string {
  if (/^[xuU]/.test(code)) return String.fromCodePoint(Number.parseInt(code.slice(1), 16));
  return /^\d/.test(code) ? String.fromCodePoint(Number.parseInt(code, 8)) : (ESCAPED[code] ?? code);
}
