import { EXIT, type ExitCode } from '../../errors.ts';
import { history } from '../../operations/read.ts';
import { loadSite } from '../../site/load.ts';
import { harmless, interruption, print, printJson, table } from '../terminal.ts';

export async function historyCommand(files: string[], { json }: { json?: boolean }): Promise<ExitCode> {
  const runs = await history(await loadSite(files), { signal: interruption() });
  const rows = runs.map(({ started, operator, command, result, steps, error }) => [
    started.replace(/\.\d+Z$/, 'Z'),
    operator,
    command,
    result === 'unfinished' ? '-' : String(steps),
    result === 'unfinished' ? 'still running, or killed' : [result, error?.split('\n')[0]].filter(Boolean).join(': '),
  ]);
  if (json) printJson(runs);
  else print(harmless(table([['STARTED', 'WHO', 'COMMAND', 'STEPS', 'RESULT'], ...rows])));
  return EXIT.done;
}
