import type { Place } from '../../errors/site-error.ts';
import { quoted } from '../../util/words.ts';
import { badSource } from '../core/bad-source.ts';
import { MAX_HOSTS, tooManyHosts } from '../core/limits.ts';

const LETTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';
const MAX_LENGTH = 500;
const RANGE_FIX = 'Write it as in web[01:20], web[a:f] or web[1:9:2].';

/** The hosts of `web[01:03].example.com:2222`, and their port. */
export function expandHostPattern(written: string, place: Place): { names: string[]; port?: number } {
  if (written === '' || written.length > MAX_LENGTH)
    throw badSource(place, `a host's name needs 1 to ${MAX_LENGTH} characters`, 'Check that this is an inventory.');
  const [, pattern = written, port] =
    /^\[(.+)\]:(\d+)$/.exec(written) ?? /^((?:[^:[\]]|\[[^\]]*\])+):(\d+)$/.exec(written) ?? [];
  let names = [''];
  // The odd pieces are what stood in brackets.
  for (const [index, piece] of pattern.split(/\[([^\]]*)\]/).entries()) {
    if (index % 2 === 0 && piece.includes('[')) throw badSource(place, 'a host range has no closing ]', RANGE_FIX);
    const endings = index % 2 === 0 ? [piece] : expandRange(piece, place);
    if (names.length * endings.length > MAX_HOSTS) throw tooManyHosts(place);
    names = names.flatMap((name) => endings.map((ending) => name + ending));
    if (names.length === 0) break;
  }
  return { names, ...(port && { port: Number(port) }) };
}

function expandRange(range: string, place: Place): string[] {
  const refuse = (why: string): Error => badSource(place, `the range ${quoted(`[${range}]`)} ${why}`, RANGE_FIX);
  const [, begin = '', end, step = '1'] = /^(\d*|[a-z]):(\d+|[a-z])(?::(0*[1-9]\d*))?$/i.exec(range) ?? [];
  const isLetters = /[a-z]/i.test(begin);
  if (end === undefined || isLetters !== /[a-z]/i.test(end)) throw refuse('is not a range of numbers or of letters');
  const width = /^0./.test(begin) ? begin.length : 0;
  if (width > 0 && end.length !== width) throw refuse('has leading zeros, so both ends must be equally long');
  const [first = 0, last = 0] = [begin, end].map((bound) => (isLetters ? LETTERS.indexOf(bound) : Number(bound)));
  if (isLetters && first > last) throw refuse('ends before it starts');
  const length = Math.floor((last - first) / Number(step)) + 1;
  if (!(length <= MAX_HOSTS)) throw tooManyHosts(place);
  return Array.from({ length }, (_, index) => {
    const number = first + index * Number(step);
    return isLetters ? LETTERS.charAt(number) : String(number).padStart(width, '0');
  });
}
