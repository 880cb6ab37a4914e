import { digestOf } from '../../util/digest.ts';

/**
 * What Heat cannot change without harm is digested into a resource's name. So no template alters such a resource, and
 * the list of a stack's resources says what each was made from, also after an update that failed half-way.
 */
export const fingerprintOf = (...inputs: unknown[]): string => digestOf(JSON.stringify(inputs)).slice(0, 8);

export interface MachineId {
  host: string;
  fingerprint: string;
  /** A wait handle remembers a failure, so each new try needs new names. */
  attempt: number;
}

/** One machine's resources are named `HOST.FINGERPRINT-ATTEMPT.PART`. */
export const keyOf = ({ host, fingerprint, attempt }: MachineId): string => `${host}.${fingerprint}-${attempt}`;

export function readResourceName(name: string): (MachineId & { part: string }) | undefined {
  const [, host, fingerprint, attempt, part] = /^([a-z0-9-]+)\.([\da-f]{8})-(\d+)\.([\w.-]+)$/.exec(name) ?? [];
  return host && fingerprint && part ? { host, fingerprint, attempt: Number(attempt), part } : undefined;
}

export const hostOutput = (host: string): string => `host.${host}`;

/** The output that marks a stack as garboard's, and the version of these names and of the outputs. */
export const OWNER_OUTPUT = 'garboard';
export const STACK_FORMAT = 1;
