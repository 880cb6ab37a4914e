import { closeSync, fchmodSync, fstatSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { isatty } from 'node:tty';
import { codeLine } from '../../errors/code-line.ts';
import { GarboardError, messageOf } from '../../errors/error.ts';
import { EXIT } from '../../errors/exit.ts';

const STDOUT = 1;
/** The reader has gone, as `head` does once it has enough. */
const CLOSED_PIPE = ['EPIPE', 'ECONNRESET'];

let failure: NodeJS.ErrnoException | undefined;
const lostOutputs: string[] = [];

/** For output that is lost while the command must go on. It is reported last, and makes the exit code 1. */
export function failAtExit(message: string, fix?: string): void {
  lostOutputs.push(`error: ${message}\n${fix ? `  fix: ${fix}\n` : ''}${codeLine('output-incomplete')}\n`);
}

/** Never throws, so that it cannot end a run that is changing hosts. After a failure it writes nothing more. */
export function writeStdout(text: string): void {
  if (failure) return;
  if (process.stdout instanceof Socket) return void process.stdout.write(text);
  try {
    // Node's own stream for a file or a device takes a partial write for a whole one.
    writeFileSync(STDOUT, Buffer.from(text));
  } catch (error) {
    failure = error as NodeJS.ErrnoException;
  }
}

/** Turns a failed write to standard output into exit 1, and lets the process end properly with its terminal closed. */
export function guardStdio(): void {
  const terminals = [0, 1, 2].filter((fd) => isatty(fd));
  process.stdout.on('error', (error) => {
    failure ??= error;
  });
  process.stderr.on('error', () => {});
  process.on('exit', () => {
    if (failure && !CLOSED_PIPE.includes(failure.code ?? ''))
      failAtExit(
        `cannot write to standard output, so the output is incomplete: ${failure.message}`,
        'Free some disk space or redirect the output elsewhere, and run the command again.',
      );
    if (lostOutputs.length > 0) {
      process.stderr.write(lostOutputs.join(''));
      process.exitCode = EXIT.failed;
    }
    // Node restores each terminal's settings as it exits, and aborts if one has hung up. It skips a closed descriptor.
    for (const fd of terminals) if (!isatty(fd)) closeSync(fd);
  });
}

/** For a command that prints a secret. The shell makes the file of `>` readable by everyone. */
export function makeStdoutPrivate(): void {
  if (!fstatSync(STDOUT).isFile()) return;
  let cause = 'its file system does not support permissions';
  try {
    fchmodSync(STDOUT, 0o600);
  } catch (error) {
    cause = messageOf(error);
  }
  if ((fstatSync(STDOUT).mode & 0o077) === 0) return;
  throw new GarboardError(
    'output-not-private',
    `standard output is a file that other users can access, and its mode cannot be set to 600: ${cause}`,
    { fix: 'Redirect the output to a new file of your own, such as one in your home folder.' },
  );
}
