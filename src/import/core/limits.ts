import type { Place } from '../../errors/site-error.ts';
import { withCommas } from '../../util/words.ts';
import { badSource } from './bad-source.ts';

export const MAX_HOSTS = 25_000;

export const tooManyHosts = (place: Place): Error =>
  badSource(place, `there are more hosts than the limit of ${withCommas(MAX_HOSTS)}`, 'Check the ranges of hosts.');

/** Of one list or map that a format goes through. */
export const MAX_ITEMS = 100_000;

/** Of one value with all its aliases, references and substitutions written out, in about the bytes of its text. */
export const MAX_VALUE_SIZE = 16_000_000;

const LIMITS = {
  files: [20_000, 'files'],
  bytes: [64_000_000, 'bytes of text'],
  values: [1_500_000, 'values'],
  settings: [300_000, 'settings for the site file'],
  steps: [10_000_000, 'steps of inheritance and substitution'],
} as const;

/** What one import may use in all. Each file also has the limits of a site file. */
export class Budget {
  readonly #spent = { files: 0, bytes: 0, values: 0, settings: 0, steps: 0 };

  spend(what: keyof typeof LIMITS, amount: number, where: Place | string): void {
    const [limit, noun] = LIMITS[what];
    this.#spent[what] += amount;
    if (this.#spent[what] <= limit) return;
    const fix = 'Pass only the files of one cluster, and look for ranges or references that multiply.';
    throw badSource(where, `the input has more than the limit of ${withCommas(limit)} ${noun}`, fix);
  }
}
