import { expect, test } from 'vitest';
import { type Condition, expired, newestFirst, spare } from '../../../src/daemon/backup/expired.ts';

const stem = 'prod_01234567_cp1_';
const of = (year: number, extension = '.tar.age'): string => `${stem}${year}0101T000000Z${extension}`;
const named = (names: string[]) => names.map((name) => ({ name }));
const ordered = (names: string[], made: string[] = []) =>
  newestFirst(named(names), stem, named(made)).map(({ name }) => name);

/** Newest first. Each is named by its position. */
const stored = (...conditions: Condition[]) =>
  conditions.map((condition, index) => ({ name: `${index}`, size: 1, condition }));
const positions = (backups: { name: string }[]) => backups.map(({ name }) => Number(name));

test('the oldest go, encrypted or not, and the new one counts as kept', () => {
  expect(ordered([of(2022), of(2020, '.tar'), of(2023)])).toEqual([of(2023), of(2022), of(2020, '.tar')]);
  expect(positions(expired(stored('good', 'good', 'unproven', 'good'), 2))).toEqual([3, 2]);
  expect(expired(stored('good', 'good', 'unproven', 'good'), 4)).toEqual([]);
});

test('they age in the order in which they were made, however the clock jumped', () => {
  const made = [of(2023), of(2099), of(2024), of(2001)];
  expect(ordered([...made, of(2098)], made)).toEqual([...made.toReversed(), of(2098)]);
});

test('no other name goes', () => {
  const others = [of(2020).replace('cp1', 'cp2'), `${of(2020)}.mine`, `old/${of(2020)}`, `${stem}a/${of(2020)}`, stem];
  expect(ordered(others)).toEqual([]);
});

test('damaged ones push no good one out, and go when they are old', () => {
  expect(expired(stored('good', 'damaged', 'damaged', 'unknown', 'good'), 2)).toEqual([]);
  expect(positions(expired(stored('good', 'damaged', 'good', 'damaged', 'unknown'), 2))).toEqual([3]);
});

test('the last good one stays, whatever is newer', () => {
  expect(positions(expired(stored('unproven', 'unproven', 'good'), 1))).toEqual([1]);
  expect(positions(spare(stored('damaged', 'good', 'good', 'unknown', 'unproven')))).toEqual([0, 4, 2]);
  expect(spare(stored('damaged', 'unproven'))).toEqual([]);
});
