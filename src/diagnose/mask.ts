export const MASK = '(masked)';
export const SECRET_NAME =
  'password|passwd|secret|token|credentials?|key-data|api[-_]?key|secret[-_](?:access[-_])?key';
// A switch such as --use-service-account-credentials=true is no secret, and a change to it must show.
// `auth` alone is a registry's login in containerd's configuration.
const SETTING = new RegExp(
  String.raw`((?:${SECRET_NAME}|(?<![\w-])auth)"?[ \t]*[=:][ \t]*)(?![ \t]*(?:true|false)(?: \\)?$).+?( \\)?$`,
  'gim',
);
const FLAG = new RegExp(
  String.raw`(--[\w.-]{0,80}(?:${SECRET_NAME})=)(?!(?:true|false)(?!\S))(?:"(?:\\.|[^"\\\n])*"|\S+)`,
  'gi',
);

/** garboard puts no secret in a text file, but an argument or an edit by hand may. */
export const maskFile = (text: string): string => maskKeysAndUrls(text).replace(SETTING, `$1${MASK}$2`);

/** A log may repeat its unit's arguments. It is masked less, since what follows "no token:" there is the cause. */
export const maskLog = (text: string): string => maskKeysAndUrls(text).replace(FLAG, `$1${MASK}`);

export function maskArgs(args: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(args).map(([flag, value]) => [flag, maskFile(`${flag}=${value}`).slice(flag.length + 1)]),
  );
}

function maskKeysAndUrls(text: string): string {
  return text
    .replace(/-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(-----END [A-Z ]*-----|$)/g, MASK)
    .replace(/(:\/\/[^\s/:@]+:)[^\s/]+@/g, `$1${MASK}@`);
}
