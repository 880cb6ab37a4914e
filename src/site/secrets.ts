import * as z from 'zod';
import { Secret } from '../cluster/secrets.ts';
import { Complaint } from './field.ts';
import type { LoadedSite } from './load.ts';
import { type Problem, SiteError } from './problems.ts';

/** A secret as the loader found it. */
export class WrittenSecret {
  /** The variable that is the whole of it, if one is. */
  readonly variable: string | undefined;
  readonly value: string | undefined;
  readonly problems: Problem[];

  constructor(source: string, value: string | undefined, problems: Problem[] = []) {
    this.variable = variableOf(source);
    this.value = value;
    this.problems = problems;
  }
}

// A default is dropped, since it is a secret written out.
const variableOf = (source: string): string | undefined =>
  /^\$\{([A-Za-z_]\w*)(?::-[^}]*)?\}$/.exec(source.trim())?.[1];

// No message repeats the value.
const UNPRINTABLE = new Complaint('the secret holds a line break or another control character', 'Remove it.');

/** `standIn` is the variable that the record names in place of a secret that the file writes out. */
export function secretField(standIn: string): z.ZodType<Secret, string> {
  return z
    .unknown()
    .meta({ type: 'string', title: 'secret' })
    .transform((input, context) => {
      // Plain text comes from the record, where no variable has been filled in.
      const written =
        typeof input === 'string' ? new WrittenSecret(input, variableOf(input) ? undefined : input) : input;
      if (written instanceof WrittenSecret && !/[\p{Cc}\p{Zl}\p{Zp}]/u.test(written.value ?? '')) {
        return new Secret(`\${${written.variable ?? standIn}}`, written.value, written.problems);
      }
      context.addIssue({ code: 'custom', message: UNPRINTABLE.message, params: { fix: UNPRINTABLE.fix } });
      return z.NEVER;
    }) as z.ZodType<Secret, string>;
}

/** For the commands that write secrets to hosts, or compare them. Throws a `SiteError` if one has no value. */
export function requireSecrets({ site, file }: LoadedSite): void {
  const problems = (['accessKeyId', 'secretAccessKey'] as const).flatMap((key): Problem[] => {
    const secret = site.backup?.s3?.[key];
    if (!secret || secret.reveal() !== undefined) return [];
    if (secret.problems.length > 0) return secret.problems;
    const message = `the cluster's record does not hold the value of ${secret.reference}`;
    return [{ file, line: 1, column: 1, path: `backup.s3.${key}`, message, fix: 'Use a site file, with -f.' }];
  });
  if (problems.length > 0) throw new SiteError(problems);
}
