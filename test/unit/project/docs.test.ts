import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { type Shape, siteShape } from '../../../src/schema/shape.ts';
import { PAGES, ROOT, readPage } from './samples.ts';

const proseOf = (page: string) => readPage(page).replace(/^```[^]*?^```/gm, '');

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function keysOf({ properties = {}, additionalProperties, items }: Shape, path = ''): string[] {
  const children = Object.entries({ ...properties, ...(additionalProperties && { '*': additionalProperties }) });
  return [
    path,
    ...children.flatMap(([key, child]) => keysOf(child, path ? `${path}.${key}` : key)),
    ...(items ? keysOf(items, `${path}[]`) : []),
  ];
}

test('every link between the docs leads to a file and a heading', () => {
  const links = PAGES.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, file, anchor]) => ({
      page,
      target: file ? join(dirname(page), file) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(PAGES.length);
  expect(
    links.filter(
      ({ target, anchor }) => !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)),
    ),
  ).toEqual([]);
});

test('each row of the settings map names keys of the schema, or says why it has none', () => {
  const keys = keysOf(siteShape());
  const rows = [...proseOf('docs/settings-map.md').matchAll(/^\| (?!Setting )([^|]+) \| ([^|]+) \|([^|]*)\|$/gm)];
  expect(rows.length).toBeGreaterThan(100);
  const wrong = rows.flatMap(([, setting, cell, notes]) => {
    if (['obsolete', 'unsafe'].includes(cell)) return notes.trim() ? [] : `${setting}: no reason`;
    // A note may name keys too, among other tools' words.
    const inNotes = [...notes.matchAll(/`((\w+)(?:\[\])?\.[^`]+)`/g)].filter(([, , section]) => keys.includes(section));
    const named = [...cell.replaceAll('`', '').split(', '), ...inNotes.map(([, key]) => key)];
    return named.filter((key) => !keys.includes(key));
  });
  expect(wrong).toEqual([]);
});
