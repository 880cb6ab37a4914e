import { lastLines, tryExec } from '../../system/exec.ts';

/** A program that hangs must not stop the controller that called it. */
const LIMIT_MS = 20_000;

interface ToolOptions {
  input?: string;
  env?: Record<string, string>;
}

/** Runs one of the host's programs. If that fails, the error has its own words, for the journal and for `status`. */
export async function tool(program: string, args: string[], options: ToolOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await tryExec(program, args, { ...options, signal: AbortSignal.timeout(LIMIT_MS) });
  if (code !== 0)
    throw new Error(
      `${program}: ${lastLines(stderr || stdout, 3)
        .replace(/\s+/g, ' ')
        .slice(0, 400)}`,
    );
  return stdout;
}

/** For a question to which a failure is an answer. It gives the empty text then. */
export const ask = (program: string, args: string[]): Promise<string> => tool(program, args).catch(() => '');
