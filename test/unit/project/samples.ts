import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '../../..');
const docs = readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' });
export const PAGES = ['README.md', ...docs.filter((name) => name.endsWith('.md')).map((name) => join('docs', name))];

export const readPage = (page: string) => readFileSync(join(ROOT, page), 'utf8');

/** A piece of code in a page. */
export interface Sample {
  form: 'fenced' | 'indented' | 'inline';
  /** What follows the opening fence. */
  language: string;
  text: string;
  /** The page and line at which it starts. */
  place: string;
}

export function samplesIn(markdown: string, page = 'page.md'): Sample[] {
  const samples: Sample[] = [];
  // Each sample is blanked out once it is taken, so that no later pattern finds it and the line numbers stay.
  const take = (text: string, pattern: RegExp, read: (...groups: string[]) => Omit<Sample, 'place'>) => {
    for (const match of text.matchAll(pattern))
      samples.push({ ...read(...match), place: `${page}:${text.slice(0, match.index).split('\n').length}` });
    return text.replace(pattern, (all) => all.replace(/[^\n]/g, ''));
  };
  const dedent = (text: string, width: number) => text.replace(new RegExp(`^ {0,${width}}`, 'gm'), '');

  let rest = take(
    markdown,
    /^( *)(`{3,}|~{3,}) *([\w-]*).*\n([^]*?)^ *\2 *$/gm,
    (_, indent, _fence, language, text) => ({
      form: 'fenced',
      language: language.toLowerCase(),
      text: dedent(text, indent.length),
    }),
  );
  if (/^[ >]*(```|~~~)/m.test(rest)) throw new Error(`${page} has a fence that is not closed, or is in a quotation`);
  rest = take(rest, /(?<=\n\n|^#.*\n)(?: {4}.*(?:\n|$))+/gm, (text) => ({
    form: 'indented',
    language: '',
    text: dedent(text, text.search(/\S/)),
  }));
  rest = take(rest, /(`+)((?:.|\n(?!\n))+?)\1/g, (_all, _ticks, text) => ({
    form: 'inline',
    language: '',
    text: text
      .replace(/\s*\n\s*/g, ' ')
      .replaceAll('\\|', '|')
      .trim(),
  }));
  if (rest.includes('`')) throw new Error(`${page} has a backtick that is not closed`);
  return samples;
}

export const SAMPLES = PAGES.flatMap((page) => samplesIn(readPage(page), page));
