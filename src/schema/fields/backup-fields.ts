import { Diagnostic } from '../../errors/diagnostic.ts';
import { quoted } from '../../util/words.ts';
import { field, verbatimField } from './field.ts';
import { CONTROL_CHARACTER, word } from './setting-fields.ts';

const SHORTHAND = '(?:minutely|hourly|daily|weekly|monthly|quarterly|semiannually|yearly|annually)';
const WEEKDAY = '(?:mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?)';
const WEEKDAYS = String.raw`${WEEKDAY}(?:(?:,|\.\.|-)${WEEKDAY})*,?`;
const NUMBERS = String.raw`[\d*][\d*,./]*`;
const DATE = `(?:${NUMBERS}-)?${NUMBERS}[-~]${NUMBERS}`;
const TIME = `${NUMBERS}:${NUMBERS}(?::${NUMBERS})?`;
const ZONE = String.raw`(?:UTC|GMT|[a-z]+/[\w/+-]+)`;
// The form only: systemd judges the numbers. It is matched against the text with a space at its end.
const CALENDAR = new RegExp(
  `^(?!${ZONE} $)(?:${SHORTHAND} |(?:${WEEKDAYS} )?(?:${DATE} )?(?:${TIME} )?)(?:${ZONE} )?$`,
  'i',
);

export const schedule = field({ title: 'calendar expression' }, (text) => {
  const words = text.replace(/ +/g, ' ');
  if (words.length <= 200 && CALENDAR.test(`${words} `)) return words;
  return new Diagnostic(
    `${quoted(text)} is not a systemd calendar expression`,
    'Write it as in daily, hourly, "*:0/15" or "Mon..Fri 02:30 UTC". Try one with systemd-analyze calendar.',
  );
});

export const hostFolder = field({ title: 'path on the hosts' }, (text) => {
  const parts = text.split('/').filter((part) => part !== '' && part !== '.');
  if (!text.startsWith('/') || parts.length === 0 || parts.includes('..') || CONTROL_CHARACTER.test(text)) {
    return new Diagnostic(
      `${quoted(text)} is not the absolute path of a folder`,
      'Write it in full, with no .. in it, as in /var/backups/garboard.',
    );
  }
  return `/${parts.join('/')}`;
});

const BECH32 = 'qpzry9x8gf2tvdw0s3jn54khce6mua7l';
const GENERATOR = [0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3];
/** The prefix `age`, as Bech32 feeds it to the checksum. */
const AGE_PREFIX = [3, 3, 3, 0, 1, 7, 5];

function hasChecksum(data: string): boolean {
  let sum = 1;
  for (const value of [...AGE_PREFIX, ...data.split('').map((letter) => BECH32.indexOf(letter))]) {
    const top = sum >> 25;
    sum = GENERATOR.reduce(
      (next, term, bit) => ((top >> bit) & 1 ? next ^ term : next),
      ((sum & 0x1ffffff) << 5) ^ value,
    );
  }
  return sum === 1;
}

/** No message repeats the text, which may be a private key given by mistake. */
export function readRecipient(text: string): string | Diagnostic {
  const fix = 'Give the public key that age-keygen -y FILE prints. It starts with age1 and has 62 characters.';
  if (/AGE-SECRET-KEY-/i.test(text)) return new Diagnostic('this is a private age key', fix);
  const key = text.trim().toLowerCase();
  if (!new RegExp(`^age1[${BECH32}]{58}$`).test(key)) return new Diagnostic('this is not an age public key', fix);
  return hasChecksum(key.slice(4))
    ? key
    : new Diagnostic('this age public key has a wrong checksum, probably from a typing mistake', fix);
}

export const recipient = field({ title: 'age public key' }, readRecipient);

export const bucket = word(
  'the name of a bucket',
  /^[a-z0-9][\w.-]{1,254}$/i,
  'Write the name alone, with no s3:// or folder. A folder goes in prefix.',
);

export const region = word('a region', /^[\w-]{1,64}$/, 'Write it as in eu-west-1.');

// These characters need no escape in a URL, a signature or a listing.
export const prefix = verbatimField({}, (text) => {
  const parts = text.trim().split('/').filter(Boolean);
  return text.length <= 512 && parts.every((part) => /^(?!\.\.?$)[\w.-]+$/.test(part))
    ? parts.join('/')
    : new Diagnostic(`${quoted(text)} is not a valid prefix`, 'Use only letters, digits and the characters . _ - /.');
});
