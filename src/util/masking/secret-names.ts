export const MASK = '(masked)';

const KEY_USES = 'api|secret|access|private|encryption|signing|license|master|auth|account|app|session';

/** The end of a key's or a flag's name. What only starts so, as `token-auth-file` and `secretName` do, is no secret. */
export const SECRET_NAME = `(?:${[
  'passwords?|passwd|passphrase|secret|token|credentials?|key-data|requirepass|masterauth',
  `(?:${KEY_USES})[-_]?keys?`,
  'secret[-_]?key[-_]?base',
  '(?<![a-z])(?:pass|pwd?)',
].join('|')})`;

const ENDS_IN_SECRET = new RegExp(`${SECRET_NAME}$`, 'i');
const HOLDS_SECRET = new RegExp(
  String.raw`${SECRET_NAME}s?(?![a-z])|(?:^|[-_])(?:auth|authorization|cookie|dsn|salt)$|_key$`,
  'i',
);
const DESCRIBES =
  /[-_.](?:file|path|dir|name|namespace|ref|url|uri|endpoint|ttl|timeout|expiry|expiration|length|type)$/i;

export const isSecretKey = (name: string): boolean => ENDS_IN_SECRET.test(name);

/** People name variables more freely, as in `PASSWORD_ADMIN` and `STRIPE_KEY`. `DB_PASSWORD_FILE` is no secret. */
export const isSecretVariable = (name: string): boolean => HOLDS_SECRET.test(name) && !DESCRIBES.test(name);

export const isSecretName = (name: string): boolean =>
  isSecretKey(name) || (/^[A-Z][A-Z\d]*_[A-Z\d_]+$/.test(name) && isSecretVariable(name));

/** Whether the next argument is a secret. */
export const isSecretFlag = (argument: string): boolean => /^--?[\w.-]+$/.test(argument) && isSecretKey(argument);

/** A switch such as --use-service-account-credentials=true is no secret, and a change to it must show. */
export const isSwitch = (value: string): boolean => /^(?:true|false)$/.test(value);
