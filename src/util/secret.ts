import { GarboardError } from '../errors/error.ts';
import type { Problem } from '../errors/site-error.ts';

/** A secret of the site file, or a file that it names. Printed or serialized, it shows only its reference. */
export class Secret {
  /** The `${NAME}` or `./file` that stands for it wherever its value may not go. */
  readonly reference: string;
  /** Why it has no value, for the commands that need one. */
  readonly problems: Problem[];
  readonly #value: string | undefined;

  constructor(reference: string, value: string | undefined, problems: Problem[] = []) {
    this.reference = reference;
    this.problems = problems;
    this.#value = value;
  }

  /** Undefined when its variable is not set, or its file cannot be read. */
  reveal(): string | undefined {
    return this.#value;
  }

  toJSON(): string {
    return this.reference;
  }

  toString(): string {
    return this.reference;
  }
}

/** Kept out of the record like a secret, but fit to be shown. */
export class PublicText extends Secret {
  /** For certificates: when the first of them expires, in milliseconds since 1970. */
  expires?: number;
}

const NO_VALUE = 'garboard-has-no-value-for:';

/** A command that only reads may render a secret that has no value. `requireValues` keeps the result off the hosts. */
export const textOf = (secret: Secret): string => secret.reveal() ?? NO_VALUE + secret.reference;

/** Throws if `text`, which is about to be written to `path`, was made from a secret of the site that has no value. */
export function requireValues(site: object, path: string, text: string): void {
  if (!text.includes(NO_VALUE)) return;
  const missing = secretsIn(site).find(([, secret]) => secret.reveal() === undefined && text.includes(textOf(secret)));
  if (!missing) return;
  throw new GarboardError('secret-missing', `${path} cannot be written: ${missing[0]} has no value on this machine`, {
    fix: `Run garboard apply where ${missing[1].reference} can be read.`,
  });
}

/** Each with its path in the site. */
export function secretsIn(value: unknown, path = ''): [path: string, secret: Secret][] {
  if (value instanceof Secret) return [[path, value]];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => secretsIn(inner, path ? `${path}.${key}` : key));
}

/** The form that goes in the record, which is the same whether or not the secrets have values. */
export const withoutSecrets = (value: object): Record<string, unknown> =>
  JSON.parse(JSON.stringify(value)) as Record<string, unknown>;
