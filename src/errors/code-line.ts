import type { ErrorCode } from './codes.ts';

/** Ends every error and refusal on the terminal. `docs/errors.md` explains the codes. */
export const codeLine = (code: ErrorCode): string => `  code: ${code}`;
