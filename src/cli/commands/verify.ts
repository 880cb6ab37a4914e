import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { type Check, verify } from '../../operations/verify.ts';
import { count } from '../../util/words.ts';
import { harmless, interruption, painterFor, print, printJson, table, tell } from '../output/terminal.ts';
import { loadWith } from '../shared/load.ts';

const TARGETS: Record<Check['kind'], string> = { node: 'Node', pod: 'pod on', service: 'Service', dns: 'DNS name' };

export async function verifyCommand(files: string[], options: { timeout?: number; json?: boolean }): Promise<ExitCode> {
  const result = await verify(await loadWith(files, options), { signal: interruption(), onProgress: tell });
  const { ok, checks } = result;
  const paint = painterFor(process.stdout);
  const row = (check: Check): string[] => [
    check.from,
    `${TARGETS[check.kind]} ${check.to}`,
    check.ok ? paint('green', 'ok') : paint('red', 'FAILED'),
    harmless(check.detail),
  ];
  const failed = checks.filter((check) => !check.ok).length;
  const verdict = ok
    ? `All ${count(checks.length, 'check')} passed.`
    : `${failed} of ${count(checks.length, 'check')} failed.`;
  if (options.json) printJson(result);
  else print(`${table([['FROM A POD ON', 'TO', 'RESULT', 'RESPONSE'], ...checks.map(row)])}\n\n${verdict}`);
  return ok ? EXIT.done : EXIT.failed;
}
