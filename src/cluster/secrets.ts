import type { Problem } from '../site/problems.ts';
import type { Site } from '../site/site.ts';

/** A secret of the site file. Printed or serialized, it shows only its reference. */
export class Secret {
  /** The `${NAME}` that stands for it wherever its value may not go. */
  readonly reference: string;
  /** Why it has no value, for the commands that need one. */
  readonly problems: Problem[];
  readonly #value: string | undefined;

  constructor(reference: string, value: string | undefined, problems: Problem[] = []) {
    this.reference = reference;
    this.problems = problems;
    this.#value = value;
  }

  /** Undefined when its variable is not set. */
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

type Backup = NonNullable<Site['backup']>;
type S3 = NonNullable<Backup['s3']>;

export type RecordedBackup = Omit<Backup, 's3'> & { s3?: Record<keyof S3, string> };

/** The form that goes in the record, which is the same whether or not the variables are set. */
export function withoutSecrets(backup: Site['backup']): RecordedBackup | undefined {
  if (!backup) return undefined;
  const { s3, ...rest } = backup;
  if (!s3) return rest;
  const { accessKeyId, secretAccessKey } = s3;
  return { ...rest, s3: { ...s3, accessKeyId: accessKeyId.reference, secretAccessKey: secretAccessKey.reference } };
}
