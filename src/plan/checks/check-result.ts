import type { Diagnostic } from '../../errors/diagnostic.ts';

/** A Diagnostic refuses the host, and a string is only a warning. Either text follows the host's name. */
export type CheckResult = Diagnostic | string | false;
