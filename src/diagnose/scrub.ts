import type { ClusterKeys } from '../cluster/keys.ts';
import type { Site } from '../schema/site.ts';
import { unique } from '../util/lists.ts';
import { maskData, maskFile, maskLog } from '../util/masking/mask.ts';
import { isSecretKey, isSwitch, MASK, SECRET_NAME } from '../util/masking/secret-names.ts';
import { PublicText, Secret } from '../util/secret.ts';

export interface Scrubber {
  config(text: string): string;
  log(text: string): string;
  /** A copy with every string in it scrubbed. */
  data<Value>(value: Value): Value;
}

/** Anything shorter would blank out ordinary words, and show by the gaps what it is. */
const MIN_SECRET_LENGTH = 6;
const NAME = `(?:${SECRET_NAME}|signature|access[-_]?key(?:[-_]?id)?)`;

/** A YAML value that lies on the lines below its name. */
const BLOCK = new RegExp(
  String.raw`^(( *)(?:- )?[\w.-]{0,80}(?:${SECRET_NAME}):) *(?:[|>][+-]?)?(?:(?:\r?\n)+\2 .*)+`,
  'gim',
);

/** Each keeps its first group, and masks the rest. */
const SHAPES = [
  // As a query, a variable or a structured log writes it.
  new RegExp(String.raw`(${NAME}=)(?!\(masked\)|(?:true|false)\b)(?:\\?"[^"\n]*"|'[^'\n]*'|[^\s&"]+)`, 'gi'),
  new RegExp(String.raw`(${NAME}\\?"\s?:\s?\\?")(?:\\[^"\n]|[^"\\\n])+`, 'gi'),
  new RegExp(String.raw`(\s--[\w.-]{0,80}${NAME} )(?!-)\S+`, 'gi'),
  /(\b(?:password|passwd): )\S+/gi,
  // A token as the user of a URL.
  /(:\/\/)[^\s/:@"]+(?=@)/g,
  // A bootstrap token and an AWS key ID.
  /()(?<![\w./-])(?=[a-z.]*\d)[a-z\d]{6}\.[a-z\d]{16}(?![\w/-])/g,
  /()\bA[KS]IA[A-Z\d]{16}\b/g,
  // PEM in base64, as a kubeconfig has it, and the lines of a key whose head the log has lost.
  /()LS0tLS1CRUdJTi[A-Za-z\d+/=]+/g,
  /(^|\s)(?![a-f\d]{64}|\/[a-z]+\/)[A-Za-z\d+/]{64}(?=\r?$)/gm,
  /(^|\s)[A-Za-z\d+/=]+(?=\r?\n.*-----END [A-Z ]*PRIVATE KEY)/gm,
];

/** Masks what looks like a secret, and the known secrets wherever they stand. */
export function scrubberFor(secrets: string[]): Scrubber {
  const literals = unique(secrets.flatMap(spellingsOf))
    .filter(({ length }) => length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length);
  const known = (text: string): string => literals.reduce((rest, literal) => rest.replaceAll(literal, MASK), text);
  const log = (text: string): string =>
    SHAPES.reduce((rest, shape) => rest.replace(shape, `$1${MASK}`), maskLog(known(text)));
  return {
    log,
    config: (text) => log(maskFile(known(text).replace(BLOCK, `$1 ${MASK}`))),
    data: (value) => maskData(value, log),
  };
}

/** The values that must not leave this machine. They are sought by name, so those of a rotation are found too. */
export function secretsOf(site: Site, keys: ClusterKeys[]): string[] {
  const find = (value: unknown, wanted: (name: string, text: string) => boolean, name = ''): string[] => {
    if (value instanceof Secret) return hiddenPartsOf(value);
    if (typeof value === 'string') return wanted(name, value) ? [value] : [];
    if (typeof value !== 'object' || value === null) return [];
    return Object.entries(value).flatMap(([key, inner]) => find(inner, wanted, key));
  };
  return [...find(site, isSecret), ...find(keys, (name, text) => name === 'secret' || text.includes('PRIVATE KEY'))];
}

/** A proxy's URL is a secret only for the login in it. */
function hiddenPartsOf(secret: Secret): string[] {
  const value = secret.reveal() ?? '';
  if (secret instanceof PublicText || value === secret.reference) return [];
  return [value, /^https?:\/\/[^:@]*:([^@]*)@/i.exec(value)?.[1] ?? ''];
}

function isSecret(name: string, value: string): boolean {
  return isSecretKey(name) && !isSwitch(value);
}

/** A log may quote or encode a value, and puts its own prefix before each line of a key. */
function spellingsOf(secret: string): string[] {
  return [
    ...secret.split('\n').filter((line) => !line.startsWith('-----')),
    JSON.stringify(secret).slice(1, -1),
    ...['+', '%20'].map((space) => new URLSearchParams({ '': secret }).toString().slice(1).replaceAll('+', space)),
    ...(secret.length >= MIN_SECRET_LENGTH ? [Buffer.from(secret).toString('base64')] : []),
  ];
}
