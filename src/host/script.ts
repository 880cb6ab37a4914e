import { quote } from 'shlex';
import type { RunOptions } from '../ssh/connection.ts';
import common from './scripts/common.sh?raw';

export type Call = readonly [name: string, ...args: (string | number)[]];

/** Every argument is quoted, so text stays text. */
export const commandOf = (call: Call): string => call.map((word) => quote(String(word))).join(' ');

/** A library of shell functions followed by calls of them. A string is a line of shell as it stands. */
export function scriptOf(library: string, runId: string, calls: (Call | string)[]): string {
  const lines = calls.map((call) => (typeof call === 'string' ? call : commandOf(call)));
  return [common, library, `readonly RUN_ID=${quote(runId)}`, ...lines].join('\n');
}

/** Runs calls of a library on one host. `change` first checks that the run still holds the lock there. */
export interface ScriptRunner {
  read: (library: string, calls: (Call | string)[], options?: RunOptions) => Promise<string>;
  change: (library: string, calls: Call[], options?: RunOptions) => Promise<void>;
}

export async function* counted(chunks: AsyncIterable<Buffer>, onBytes: (sent: number) => void): AsyncIterable<Buffer> {
  let sent = 0;
  for await (const chunk of chunks) {
    yield chunk;
    sent += chunk.length;
    onBytes(sent);
  }
}
