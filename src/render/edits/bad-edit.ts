import { Diagnostic } from '../../errors/diagnostic.ts';

/** Ends one edit. `applyEdits` catches it, so it never leaves this folder. */
export class BadEdit extends Error {
  readonly diagnostic: Diagnostic;

  constructor(message: string, fix: string) {
    super(message);
    this.diagnostic = new Diagnostic(message, fix);
  }
}

/** The user's text, short and safe to print. Backslashes stay single, as they were written in a key. */
export function shown(text: string): string {
  const short = text.length > 80 ? `${text.slice(0, 80)}…` : text;
  return `"${short.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, '\uFFFD')}"`;
}
