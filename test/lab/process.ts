import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';

export const CLI = new URL('../../dist/garboard.js', import.meta.url).pathname;

export interface Result {
  code: number | null;
  stdout: string;
  stderr: string;
  /** Both streams, for a failing assertion's message. */
  all: string;
}

export function start(
  program: string,
  args: string[],
  { input = '', ...options }: { input?: string; uid?: number; cwd?: string; env?: NodeJS.ProcessEnv } = {},
) {
  const child = spawn(program, args, options);
  const output = { stdout: '', stderr: '', all: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
      output.all += text;
    });
  }
  child.stdin.on('error', () => {}).end(input);
  const result = new Promise<Result>((resolve) => child.on('close', (code) => resolve({ code, ...output })));
  /** Resolves as soon as the progress shows the pattern. */
  const reaches = (pattern: RegExp) =>
    new Promise<void>((resolve, reject) => {
      const check = () => pattern.test(output.stderr) && resolve();
      child.stderr.on('data', check);
      check();
      void result.then(({ all }) => reject(new Error(`it ended without printing ${pattern}:\n${all}`)));
    });
  return { child, result, reaches };
}

export const run = (...args: Parameters<typeof start>) => start(...args).result;

/** The program must succeed. Returns what it prints. */
export async function inFolder(cwd: string, program: string, ...args: string[]) {
  const result = await run(program, args, { cwd });
  expect(result.code, `${program} ${args.join(' ')}\n${result.all}`).toBe(0);
  return result.stdout;
}

/** Repeats an assertion until it holds. The limit only keeps a broken run from hanging. */
export async function eventually<Value>(check: () => Promise<Value>, seconds = 240): Promise<Value> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(1000);
    }
  }
}
