import * as z from 'zod';
import { Diagnostic } from '../../errors/diagnostic.ts';
import type { Problem } from '../../errors/site-error.ts';
import { Secret } from '../../util/secret.ts';
import { addIssue } from './field.ts';
import { CONTROL_CHARACTER } from './setting-fields.ts';

/** A secret, or a file that the site names, as the loader found it. */
export class WrittenSecret {
  /** The secret as it was written, or the file's path. Undefined for a secret from a file or a command. */
  readonly source: string | undefined;
  readonly value: string | undefined;
  readonly problems: Problem[];

  constructor(source: string | undefined, value: string | undefined, problems: Problem[] = []) {
    this.source = source;
    this.value = value;
    this.problems = problems;
  }
}

// A default is dropped, since it is a secret written out.
const variableOf = (source = ''): string | undefined => /^\$\{([A-Za-z_]\w*)(?::-[^}]*)?\}$/.exec(source.trim())?.[1];

// No message repeats the value.
const UNPRINTABLE = new Diagnostic('the secret contains a line break or another control character', 'Remove it.');
const NOT_A_PROXY = new Diagnostic(
  'this is not the URL of a proxy',
  'Write it as in http://proxy.example.com:3128. In a login, percent-encode every character except letters and digits, such as %40 for @.',
);

const NOT_A_WEBHOOK = new Diagnostic(
  'this is not an http or https URL',
  'Write it as in https://alertmanager.example.com/api/v2/alerts. In a login, percent-encode every character except letters and digits.',
);

interface SecretRules {
  /** Spaces at its ends are a part of it. */
  isPassword?: boolean;
  check?: (value: string) => Diagnostic | undefined;
  /** Whether the record may hold it as it was written. */
  isPublic?: (source: string) => boolean;
}

/** `standIn` is the variable that the record names in place of a secret that the file writes out. */
export function secretField(
  standIn: string,
  { isPassword, check, isPublic }: SecretRules = {},
): z.ZodType<Secret, string> {
  return z
    .unknown()
    .meta({ type: 'string', title: 'secret' })
    .transform((input, context) => {
      // Plain text comes from the record, where no variable has been filled in.
      const written =
        typeof input === 'string' ? new WrittenSecret(input, variableOf(input) ? undefined : input) : input;
      if (!(written instanceof WrittenSecret)) return addIssue(context, UNPRINTABLE);
      const { source, problems } = written;
      const value = isPassword ? written.value : written.value?.trim();
      const diagnostic = value === undefined ? undefined : CONTROL_CHARACTER.test(value) ? UNPRINTABLE : check?.(value);
      if (diagnostic) return addIssue(context, diagnostic);
      const reference =
        source !== undefined && isPublic?.(source) ? source.trim() : `\${${variableOf(source) ?? standIn}}`;
      return new Secret(reference, value, problems);
    }) as z.ZodType<Secret, string>;
}

/** A secret only if it may hold a login. */
export const proxyUrl = (standIn: string): z.ZodType<Secret, string> =>
  secretField(standIn, {
    isPublic: (source) => !/[@$]/.test(source),
    check: (url) =>
      /^https?:\/\/(?:(?:[\w.~!*+=:-]|%[\da-f]{2})+@)?[\w.:[\]-]+\/?$/i.test(url) && URL.canParse(url)
        ? undefined
        : NOT_A_PROXY,
  });

/** Whoever knows the URL of a chat tool's webhook can post there. */
export const webhookUrl = secretField('ALERT_WEBHOOK', {
  check: (url) => (/^https?:\/\/(?:[^\s%]|%[\da-f]{2})+$/i.test(url) && URL.canParse(url) ? undefined : NOT_A_WEBHOOK),
});
