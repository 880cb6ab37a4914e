import { ERRORS, type ErrorCode } from './codes.ts';
import { EXIT, type ExitCode } from './exit.ts';

export interface ErrorDetails {
  /** What the operator can do about it. */
  fix?: string;
  /** Lines that show the cause, such as a unit's log. */
  evidence?: string;
  /** Where it is not the usual one for its code. */
  exitCode?: ExitCode;
  cause?: unknown;
}

/** A failure that an operator can meet and act on. Bugs stay plain errors. */
export class GarboardError extends Error {
  override readonly name: string = 'GarboardError';
  /** Stable, for programs: `checksum-mismatch`, `locked`. */
  readonly code: ErrorCode;
  readonly fix: string | undefined;
  readonly evidence: string | undefined;
  readonly exitCode: ExitCode;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, { cause: details.cause });
    this.code = code;
    this.fix = details.fix;
    this.evidence = details.evidence;
    this.exitCode = details.exitCode ?? EXIT[ERRORS[code].exit[0]];
  }
}

export const usageError = (message: string, fix: string): GarboardError => new GarboardError('usage', message, { fix });

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export const isSystemError = (error: unknown): error is NodeJS.ErrnoException =>
  error instanceof Error && 'syscall' in error;
