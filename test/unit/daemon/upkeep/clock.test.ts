import { expect, test } from 'vitest';
import { agreedTime, toleranceOf } from '../../../../src/daemon/upkeep/core-host/clock.ts';
import { BACKDATE_MS } from '../../../../src/pki/origin.ts';
import { DAY_MS, MINUTE_MS } from '../../../../src/util/time.ts';

/** A number is a host's clock, `!` marks one that has jumped, and `-` is a host that was not heard. */
function agree(core: string, others = '') {
  const [coreWords, otherWords] = [core, others].map((text) => text.split(' ').filter(Boolean));
  const heard = (words: string[]) => words.filter((word) => word !== '-');
  const agreed = agreedTime(
    {
      core: heard(coreWords).map((word) => ({ clock: Number.parseInt(word), isSteady: !word.endsWith('!') })),
      others: heard(otherWords).map(Number),
      listed: { core: coreWords.length, all: coreWords.length + otherWords.length },
    },
    10,
  );
  return agreed ? `${agreed.now}${agreed.isCertain ? '' : '?'}` : 'none';
}

test.each([
  ["near clocks give this host's own", '3 0 9', '', '3'],
  ['one that has jumped is outvoted', '500! 0 1', '', '0'],
  ['so is one that was wrong at boot', '500 0 1', '', '0'],
  ['all may be corrected at once', '500! 500! 500!', '', '500'],
  ['workers cannot outvote most core hosts', '0 0 500', '500 500 500', '0'],
  ['workers break a tie', '500 0 -', '0 0', '0'],
  ['without them the steady one counts', '500! 0 -', '', '0?'],
  ['two steady ones that differ give no time', '500 0 -', '', 'none'],
  ['nor do two that have both jumped', '500! 0! -', '', 'none'],
  ['the only host is always right', '500!', '', '500'],
  ['the only core host yields to its workers', '500', '0 0', 'none'],
  ["and never takes a worker's time", '500!', '0 0 0', 'none'],
  ['one wrong worker does not stop it', '0', '500', '0?'],
  ['it goes on while its workers are off', '0', '- -', '0?'],
  ['unless its clock has jumped', '500!', '- -', 'none'],
  ['or then if all that it hears agree', '500!', '500 - - -', '500?'],
  ['two of five that jumped are no majority while two are off', '500! 500! 0 - -', '', 'none'],
  ['nor are two that were wrong at boot', '500 500 0 - -', '', 'none'],
  ['nor a core host and a worker among five', '500 0 -', '500 -', 'none'],
  ['a host that is cut off does not believe its own jump', '500! - -', '', 'none'],
])('%s', (_name, core, others, expected) => {
  expect(agree(core, others)).toBe(expected);
});

test.each([5 * MINUTE_MS, DAY_MS, 365 * DAY_MS])('clocks within the tolerance accept a certificate of %i ms', (ms) => {
  expect(2 * toleranceOf(ms)).toBeLessThanOrEqual(Math.min(BACKDATE_MS, ms / 4));
});
