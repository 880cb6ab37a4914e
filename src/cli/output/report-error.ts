import { codeLine } from '../../errors/code-line.ts';
import type { ErrorCode } from '../../errors/codes.ts';
import { GarboardError, isSystemError, messageOf } from '../../errors/error.ts';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { formatProblem, SiteError } from '../../errors/site-error.ts';
import { maskLog } from '../../util/masking/mask.ts';
import { harmless, indent, painterFor, printJson, tell } from './terminal.ts';

export function reportError(thrown: unknown, json: boolean): ExitCode {
  // Node wraps the reason of an aborted wait.
  const error = thrown instanceof Error && thrown.name === 'AbortError' ? (thrown.cause ?? thrown) : thrown;
  const paint = painterFor(process.stderr);
  if (!(error instanceof GarboardError)) {
    const isFromSystem = isSystemError(error);
    const code: ErrorCode = isFromSystem ? 'system' : 'bug';
    if (json) printJson({ error: { code, message: messageOf(error) } });
    tell(
      `${paint('red', 'error:')} ${isFromSystem ? error.message : `this is a bug in garboard.\n${error instanceof Error ? error.stack : messageOf(error)}`}`,
    );
    tell(codeLine(code));
    return EXIT.failed;
  }
  const { code, fix } = error;
  const message = maskLog(error.message);
  const evidence = error.evidence && maskLog(error.evidence);
  const problems = error instanceof SiteError ? error.problems : undefined;
  if (json) printJson({ error: { code, message, fix, evidence }, ...(problems && { valid: false, problems }) });
  for (const problem of problems ?? []) tell(harmless(formatProblem(problem)));
  tell(`${paint('red', 'error:')} ${harmless(message)}`);
  if (evidence) tell(paint('dim', indent(harmless(evidence), 4)));
  if (fix) tell(`  fix: ${harmless(fix)}`);
  tell(codeLine(code));
  return error.exitCode;
}
