import { Diagnostic } from '../../errors/diagnostic.ts';

export type Environment = Record<string, string | undefined>;

const ESCAPE_OR_REFERENCE = /\$\$\{|\$\{([^}]*)(\})?/g;
const NAME_AND_DEFAULT = /^([A-Za-z_]\w*)(?::-(.*))?$/s;

export const MALFORMED = new Diagnostic(
  'a ${ here does not start a valid variable',
  'Write ${NAME} or ${NAME:-default}, with no variable inside the default. For a plain ${, write $${.',
);

/** Fills in `${NAME}` and `${NAME:-default}` in one pass, so a variable's own text is never expanded. */
export function substitute(text: string, env: Environment): { text: string; diagnostics: Diagnostic[] } {
  const diagnostics: Diagnostic[] = [];
  const filled = text.replace(ESCAPE_OR_REFERENCE, (_match, body?: string, closed?: string) => {
    if (body === undefined) return '${';
    const [, name, fallback] = NAME_AND_DEFAULT.exec(body) ?? [];
    if (!closed || name === undefined || fallback?.includes('${')) {
      diagnostics.push(MALFORMED);
      return '';
    }
    const value = Object.hasOwn(env, name) ? env[name] : undefined;
    const result = fallback === undefined ? value : value || fallback;
    if (result === undefined) {
      diagnostics.push(
        new Diagnostic(`the variable ${name} is not set`, `Export ${name}, or give a default: \${${name}:-value}.`),
      );
    }
    return result ?? '';
  });
  return { text: filled, diagnostics };
}
