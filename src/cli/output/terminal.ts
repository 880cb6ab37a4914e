import { createInterface } from 'node:readline/promises';
import { isatty } from 'node:tty';
import { stripVTControlCharacters, styleText } from 'node:util';
import { GarboardError } from '../../errors/error.ts';
import { writeStdout } from './stdio.ts';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';
export type Paint = (style: Style, text: string) => string;

export const plain: Paint = (_style, text) => text;

export function painterFor(stream: NodeJS.WriteStream): Paint {
  return stream.isTTY && stream.hasColors()
    ? (style, text) => styleText(style, text, { validateStream: false })
    : plain;
}

export const print = (text: string): void => writeStdout(`${text}\n`);
export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2));
/** For progress and errors, which are not the result. */
export const tell = (text: string): void => void process.stderr.write(`${text}\n`);

/** What a host's files and logs say must not steer the operator's terminal. */
export const harmless = (text: string): string => stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '');

export const indent = (text: string, spaces: number): string => text.replace(/^(?=.)/gm, ' '.repeat(spaces));

export function table(rows: string[][]): string {
  const width = (cell = ''): number => stripVTControlCharacters(cell).length;
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => width(row[column]))));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell + ' '.repeat((widths[column] ?? 0) - width(cell)))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

export async function confirm(question: string, signal: AbortSignal): Promise<boolean> {
  // Left to the terminal's own line editing, so that Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false });
  process.stderr.write(`${question} Type yes: `);
  const close = (): void => lines.close();
  signal.addEventListener('abort', close);
  const { value } = await lines[Symbol.asyncIterator]()
    .next()
    .catch(() => ({ value: undefined }));
  signal.removeEventListener('abort', close);
  close();
  signal.throwIfAborted();
  // A terminal that is closed ends or fails the read, perhaps before its SIGHUP arrives.
  if (!isatty(0)) throw interrupted();
  return /^\s*y(es)?\s*$/i.test(value ?? '');
}

const interrupted = (): GarboardError =>
  new GarboardError('interrupted', 'interrupted', {
    fix: 'Run the command again to finish. It continues from the current state of the hosts.',
  });

/** The first Ctrl-C asks for an orderly stop. The second ends the process, which is safe too. `passOn` may take a signal instead. */
export function interruption(passOn?: (name: NodeJS.Signals) => boolean): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      if (passOn?.(name)) return;
      // Closing a terminal sends SIGHUP twice: from the shell, and from the kernel once the shell has gone.
      if (controller.signal.aborted && name !== 'SIGHUP') process.exit(1);
      controller.abort(interrupted());
    });
  }
  return controller.signal;
}
