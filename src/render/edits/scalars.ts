import ipaddr from 'ipaddr.js';

export interface Scalar {
  kind: 'scalar';
  /** Completes "Write …". */
  expects: string;
  /** What goes into the file, or undefined for text that does not fit. */
  read: (text: string) => string | number | boolean | undefined;
  /** The values of an enumeration. */
  choices?: readonly string[];
  /** The kubelet cannot tell a zero here from a missing field, and takes its default. */
  zeroIsUnset?: boolean;
}

const scalar = (expects: string, read: Scalar['read']): Scalar => ({ kind: 'scalar', expects, read });

const textIf = (expects: string, fits: (text: string) => boolean): Scalar =>
  scalar(expects, (text) => (fits(text) ? text : undefined));

export const matching = (expects: string, pattern: RegExp): Scalar => textIf(expects, (text) => pattern.test(text));

export const nonZero = (type: Scalar): Scalar => ({ ...type, zeroIsUnset: true });

export const text = matching('text on one line', /^[^\p{Cc}\p{Zl}\p{Zp}]*$/u);

export const toggle = scalar('true or false', (text) => {
  if (/^(true|yes|on)$/i.test(text)) return true;
  return /^(false|no|off)$/i.test(text) ? false : undefined;
});

export const onlyFalse = scalar('false, since the kubelet does not start with true', (text) =>
  toggle.read(text) === false ? false : undefined,
);

export const INT32 = 2 ** 31 - 1;

export function integer(least: number, most = INT32, step = 1): Scalar {
  return scalar(`${step > 1 ? `a multiple of ${step}` : 'a whole number'} from ${least} to ${most}`, (text) => {
    // Adding 0 turns -0 into 0.
    const number = /^[+-]?\d+$/.test(text) ? Number(text) + 0 : NaN;
    return number >= least && number <= most && number % step === 0 ? number : undefined;
  });
}

const DECIMAL = String.raw`(?:\d+(?:\.\d*)?|\.\d+)`;
const FLOAT = new RegExp(String.raw`^${DECIMAL}(?:e[+-]?\d+)?$`, 'i');

export const fraction = scalar('a number above 0 and at most 1', (text) =>
  FLOAT.test(text) && Number(text) > 0 && Number(text) <= 1 ? Number(text) : undefined,
);

export function oneOf(...choices: string[]): Scalar {
  const read = (text: string): string | undefined => choices.find((each) => each.toLowerCase() === text.toLowerCase());
  return { ...scalar(`one of ${choices.join(', ')}`, read), choices };
}

const MILLISECONDS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 };
const SPAN = new RegExp(`(${DECIMAL})(${Object.keys(MILLISECONDS).join('|')})`, 'g');
// Go counts nanoseconds in 63 bits.
const MAX_DURATION = '2562047h';

/** Of a duration as Go writes it, which knows neither days nor bare numbers. NaN for anything else. */
export function milliseconds(text: string): number {
  if (text === '0') return 0;
  if (text === '' || text.replace(SPAN, '') !== '') return NaN;
  const spans = [...text.matchAll(SPAN)];
  return spans.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (MILLISECONDS[unit] ?? NaN), 0);
}

export function duration(least = '0s', most = MAX_DURATION): Scalar {
  const range = `${least === '0s' ? '' : ` from ${least}`}${most === MAX_DURATION ? '' : ` to ${most}`}`;
  return textIf(
    `a duration${range} in ms, s, m or h${range ? '' : ', as in 90s or 1h30m'}`,
    (text) => milliseconds(text) >= milliseconds(least) && milliseconds(text) <= milliseconds(most),
  );
}

const either = (expects: string, one: Scalar, other: Scalar): Scalar =>
  scalar(expects, (text) => one.read(text) ?? other.read(text));

export const gracePeriod = either('0s, or a duration from 1s, as in 30s', duration('0s', '0s'), duration('1s'));

// Kubernetes would take 500m as half a byte, which is never what was meant.
const AMOUNT = new RegExp(String.raw`^${DECIMAL}(?:[KMGTPE]i|[kMGTPE]|[eE]\+?\d{1,2})?$`);
const PERCENT = new RegExp(`^${DECIMAL}%$`);

export const amount = matching('a quantity, as in 500Mi, 2G or 1000', AMOUNT);
export const positiveAmount = textIf(
  'a quantity above 0, as in 500Mi or 2G',
  (text) => AMOUNT.test(text) && parseFloat(text) > 0,
);
export const cores = matching('an amount of CPU, as in 2, 0.5 or 500m', new RegExp(`^${DECIMAL}m?$`));

const percentage = textIf('a percentage', (text) => PERCENT.test(text) && parseFloat(text) <= 100);

export const threshold = either(
  'a quantity or percentage, as in 500Mi or 10%, or 0% for none',
  positiveAmount,
  percentage,
);
export const reclaim = either(
  'a quantity, or a percentage above 0, as in 500Mi or 5%',
  amount,
  textIf('a percentage', (text) => percentage.read(text) !== undefined && parseFloat(text) > 0),
);

export const ipAddress = textIf(
  'an IP address',
  (text) => ipaddr.IPv4.isValidFourPartDecimal(text) || (ipaddr.IPv6.isValid(text) && !text.includes('%')),
);

export const cpuList = textIf('a list of CPUs, as in 0-1,4', (text) =>
  text.split(',').every((range) => {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? [];
    return Number(first) <= Number(last);
  }),
);

export const cleanPath = textIf(
  'an absolute path in ASCII, with no //, . or .. in it and no / at its end',
  (text) => /^(?:\/[ -.0-~]+)+$/.test(text) && !/\/\.\.?(?:\/|$)/.test(text),
);
