import { isMap } from '../json.ts';
import { maskBlocks } from './mask-blocks.ts';
import { isSecretFlag, isSecretName, isSecretVariable, isSwitch, MASK, SECRET_NAME } from './secret-names.ts';

export { MASK };

const QUOTED = String.raw`"(?:\\.|[^"\\\n])*"|'(?:''|[^'\n])*'`;
/** A value in JSON, in flow YAML, or in a structure as Go prints it. */
const scalar = (repeat: string): string => String.raw`(?:${QUOTED}|[^\s,{}[\]"'][^,}\]\n]${repeat})`;
const SCALAR = scalar('*');
/** Keeps the search quick where the match may yet fail, and be tried again further on. */
const SHORT_SCALAR = scalar('{0,500}');
const field = (keys: string): string => String.raw`(?<![\w.-])["']?(?:${keys})["']?[ \t]?[:=][ \t]{0,8}`;
const NAME_FIELD = String.raw`${field('name|key')}["']?(?<name>[\w./-]{1,200})["']?`;
const BETWEEN = String.raw`(?:\s{0,80},\s{0,200}| )(?:${field(String.raw`(?!name\b|values?\b)\w{1,40}`)}${SHORT_SCALAR},\s{0,200}){0,4}`;

// `auth` alone is a registry's login in containerd's configuration.
const SETTING = new RegExp(
  String.raw`((?:${SECRET_NAME}|(?<![\w-])auth)["']?[ \t]*[=:][ \t]*)(?![ \t]*(?:true|false)(?: \\)?$).+?( \\)?$`,
  'gim',
);
const VARIABLE_SETTING = /(?<![\w$])([A-Z][A-Z\d_]{0,200})(["']?(?:=|: ))(?!(?:true|false)\b).+?( \\)?$/gm;

/** Each matches a `name`, all that stays `before` the `value`, and perhaps what stays `after` it. */
const PAIRS: [pattern: string, isSecret: (name: string) => boolean][] = [
  [`(?<before>${NAME_FIELD}${BETWEEN}${field('value')})(?<value>${SCALAR})`, isSecretVariable],
  [`(?<before>${field('value')})(?<value>${SHORT_SCALAR})(?<after>${BETWEEN}${NAME_FIELD})`, isSecretVariable],
  [String.raw`(?<before>"(?<name>[\w.-]{1,200})" ?: ?)(?<value>"(?:\\.|[^"\\\n])+")`, isSecretName],
  // One word after a key, and not the prose after "failed to get token:". Go prints a map with no space there.
  [
    String.raw`(?<before>(?:^[ \t-]{0,200}|[{,] ?)(?<name>[\w.-]{1,200}): )(?<value>${QUOTED}|[^\s,{}[\]]+)(?= ?[,}]|$)`,
    isSecretName,
  ],
  [String.raw`(?<before>[[ ](?<name>[\w.-]{1,200}):)(?<value>[^\s\]]+)(?=[^[\n]{0,400}\])`, isSecretName],
  [String.raw`(?<before><(?<name>[\w.-]{1,200})>)(?<value>[^<\n]+)(?=</)`, isSecretName],
];
const PAIR_PATTERNS = PAIRS.map(([pattern, isSecret]) => ({ pattern: new RegExp(pattern, 'gim'), isSecret }));

const SECRET_FLAG = String.raw`(?<![\w-])--?[\w.-]{0,80}${SECRET_NAME}`;
const UNLESS_SWITCH = String.raw`(?!\(masked\)|(?:true|false)(?![^\s"',\]]))`;

/** Each keeps its first group, and masks the rest. */
const SHAPES = [
  /()-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|$)/g,
  // A password in a URL, whose user may be empty, and in the address of a database as Go's drivers take it.
  /(:\/\/[^\s/:@]*:)(?:[^\s/]+|(?!\d+\/)[^\s@"']{1,200})(?=@)/g,
  /(\w:)(?!\/\/)[^\s:"']{1,200}(?=@(?:tcp|unix)\()/g,
  /(\bcurl [^\n]{0,200}?(?:-u|--user)[ =]["']?[^\s:]{1,80}:)[^\s"']+/g,
  /(\bBearer |\bAuthorization\W{1,6}Basic )[\w.~+/=-]{8,}/gi,
  // A token as the user of a URL.
  /(https?:\/\/)[^\s/:@"]+(?=@)/g,
  // A JWT and an age identity.
  /()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/g,
  /()AGE-SECRET-KEY-[A-Z\d-]{8,}/g,
  // The argument after a flag, in a list and on a command line.
  new RegExp(String.raw`(${SECRET_FLAG}["']?,\s{0,200})(?!["']?--[a-z])${UNLESS_SWITCH}${SCALAR}`, 'gi'),
  new RegExp(
    String.raw`(${SECRET_FLAG}["']? +(?:\\\n\s{0,200})?)(?!["']?--?[a-z]|\\\n)${UNLESS_SWITCH}(?:${QUOTED}|\S+)`,
    'gi',
  ),
];

/** `NAME=value`, as in a query, a flag or an environment. */
const ASSIGNED_NAME = /(?<![\w.-])(["']?)([\w.-]{1,200})=/g;
const ASSIGNED_VALUE = new RegExp(String.raw`${QUOTED}|"?[^\s&"]+`, 'y');
/** After a quote before the name, the value may hold spaces. */
const REST_OF_STRING: Record<string, RegExp> = { '"': /(?:\\.|[^"\\\n])+/y, "'": /[^'\n]+/y };

/** garboard puts no secret in a text file, but an argument, a chart or an edit by hand may. */
export const maskFile = (text: string): string =>
  maskShapes(maskBlocks(maskQuoted(text, maskFile), true))
    .replace(SETTING, `$1${MASK}$2`)
    .replace(VARIABLE_SETTING, (whole, name: string, sign: string, end = '') =>
      isSecretName(name) ? `${name}${sign}${MASK}${end}` : whole,
    );

/** A log may repeat its unit's arguments. It is masked less, since what follows "no token:" there is the cause. */
export const maskLog = (text: string): string => maskShapes(maskBlocks(maskQuoted(text, maskLog), false));

/** A copy of parsed JSON or YAML, with `maskText` applied to the strings that no name or flag marks as secret. */
export function maskData<Value>(data: Value, maskText: (text: string) => string): Value {
  function member(this: unknown, key: string, value: unknown): unknown {
    const isSecret = Array.isArray(this)
      ? isSecretFlag(String(this[Number(key) - 1])) && !/^--[a-z]/.test(String(value))
      : key === 'value' && isMap(this) && isSecretVariable(String(this.name ?? this.key));
    if (typeof value !== 'string') return isSecret && typeof value === 'number' ? MASK : value;
    return (isSecret || isSecretName(key)) && !isSwitch(value) ? MASK : maskText(value);
  }
  return JSON.parse(JSON.stringify(data, member)) as Value;
}

export function maskArgs(args: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(args).map(([flag, value]) => [flag, maskFile(`${flag}=${value}`).slice(flag.length + 1)]),
  );
}

/** A string may hold a document of its own, with its quotes and line breaks escaped. */
function maskQuoted(text: string, mask: (text: string) => string): string {
  return text.replace(/(?<!\\)"(?:\\.|[^"\\\n])*"/g, (quoted) => {
    if (!/\\["n]/.test(quoted)) return quoted;
    const inner = quoted
      .slice(1, -1)
      .replace(/\\(["\\n])/g, (_, escaped: string) => (escaped === 'n' ? '\n' : escaped));
    const masked = mask(inner);
    return masked === inner ? quoted : JSON.stringify(masked);
  });
}

function maskShapes(text: string): string {
  const shaped = SHAPES.reduce((rest, shape) => rest.replace(shape, `$1${MASK}`), text);
  return maskAssignments(PAIR_PATTERNS.reduce(maskPairs, shaped));
}

function maskPairs(text: string, { pattern, isSecret }: (typeof PAIR_PATTERNS)[number]): string {
  return text.replace(pattern, (whole, ...rest: unknown[]) => {
    const { name = '', before = '', value = '', after = '' } = rest.at(-1) as Partial<Record<string, string>>;
    const quote = value.startsWith('"') ? '"' : '';
    return isSecret(name) && !isSwitch(value.replaceAll('"', '')) ? before + quote + MASK + quote + after : whole;
  });
}

function maskAssignments(text: string): string {
  let [masked, copied] = ['', 0];
  for (const { 0: head, 1: quote = '', 2: name = '', index } of text.matchAll(ASSIGNED_NAME)) {
    if (index < copied || !isSecretName(name)) continue;
    const pattern = REST_OF_STRING[quote] ?? ASSIGNED_VALUE;
    const start = (pattern.lastIndex = index + head.length);
    const value = pattern.exec(text)?.[0];
    if (value === undefined || isSwitch(value.replaceAll('"', ''))) continue;
    masked += text.slice(copied, start) + MASK;
    copied = start + value.length;
  }
  return masked + text.slice(copied);
}
