import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { history } from '../../operations/read.ts';
import type { HistoryEntry } from '../../run/history.ts';
import { inSeconds } from '../../util/time.ts';
import { harmless, interruption, print, printJson, table } from '../output/terminal.ts';
import { loadFrom, type SiteSource } from '../shared/site-source.ts';

export async function historyCommand(source: SiteSource, { json }: { json?: boolean }): Promise<ExitCode> {
  const signal = interruption();
  const entries = await history(await loadFrom(source, signal, 'login'), { signal });
  if (json) printJson(entries);
  else print(harmless(table([['STARTED', 'WHO', 'COMMAND', 'STEPS', 'RESULT'], ...entries.map(rowOf)])));
  return EXIT.done;
}

function rowOf({ started, operator, command, result, steps, error, credential }: HistoryEntry): string[] {
  const head = [inSeconds(started), operator, command];
  if (credential) {
    const { kind, subject, groups, expires } = credential;
    const holder = groups.length > 0 ? `${subject} (groups: ${groups.join(', ')})` : subject;
    return [...head, '-', `issued a ${kind.replace('-', ' ')} for ${holder}, valid until ${inSeconds(expires)}`];
  }
  if (result === 'unfinished') return [...head, '-', 'still running, or killed'];
  return [...head, String(steps), [result, error?.split('\n')[0]].filter(Boolean).join(': ')];
}
