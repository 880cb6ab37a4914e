import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { GarboardError } from '../errors/error.ts';

export interface ExecOptions {
  input?: string | AsyncIterable<string | Buffer>;
  /** Reads standard output, and returns what the result is to hold of it. */
  output?: (stdout: Readable) => Promise<string>;
  cwd?: string;
  /** Added to this process's environment. Undefined takes one away. */
  env?: Record<string, string | undefined>;
  signal?: AbortSignal;
  /** Keeps a Ctrl-C at the terminal from reaching the program. */
  detached?: boolean;
}

export interface ExecResult {
  /** Null when a signal ended the program. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Runs a program on this machine, with no shell, and returns whatever its exit code. */
export async function tryExec(program: string, args: string[], options: ExecOptions = {}): Promise<ExecResult> {
  const { input = '', output = text, env, ...spawnOptions } = options;
  const child = spawn(program, args, { ...spawnOptions, env: { ...process.env, ...env } });
  // A program may exit without reading its input; its exit code says why.
  pipeline(Readable.from(input), child.stdin).catch(() => {});
  try {
    const [[code], stdout, stderr] = await Promise.all([
      once(child, 'close'),
      output(child.stdout),
      text(child.stderr),
    ]);
    return { code, stdout, stderr };
  } catch (cause) {
    child.kill();
    // Its own children may hold these open, which would keep this process alive.
    for (const pipe of [child.stdout, child.stderr]) pipe?.destroy();
    options.signal?.throwIfAborted();
    if ((cause as NodeJS.ErrnoException).code !== 'ENOENT') throw cause;
    throw new GarboardError('program-missing', `${program} is not installed on this machine`, {
      fix: `Install ${program}, or add it to PATH.`,
      cause,
    });
  }
}

/** Like `tryExec`, but returns standard output, and throws unless the program succeeds. */
export async function exec(program: string, args: string[], options: ExecOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await tryExec(program, args, options);
  if (code === 0) return stdout;
  throw new GarboardError('program-failed', `${program} ${code === null ? 'was killed' : `exited with code ${code}`}`, {
    evidence: lastLines(stderr || stdout),
  });
}

export function lastLines(output: string, count = 20): string {
  return output.trimEnd().split('\n').slice(-count).join('\n');
}
