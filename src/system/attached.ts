import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { GarboardError } from '../errors/error.ts';
import { whyUnreadable } from './files.ts';

/** Starts a program on this process's own terminal. `status` is its exit code, as a shell would give it. */
export function startAttached(
  program: string,
  args: string[],
  env: Record<string, string>,
): { child: ChildProcess; status: Promise<number> } {
  const child = spawn(program, args, { stdio: 'inherit', env: { ...process.env, ...env } });
  const status = once(child, 'exit').then(
    ([code, signal]) => (code as number | null) ?? 128 + constants.signals[signal as NodeJS.Signals],
    (cause: unknown) => {
      throw new GarboardError('program-missing', `${program} cannot be started: ${whyUnreadable(cause)}`, {
        fix: `Install ${program}, or add it to PATH.`,
        cause,
      });
    },
  );
  return { child, status };
}
