import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

/** Precedes our own output, so that whatever a login script prints is passed over. */
export const MARK = '--garboard--';
const CLOSE_GRACE_MS = 2000;

/** An ssh process that lives until its standard input closes, and so never outlives garboard. */
export interface Channel {
  /** The line after the mark. */
  firstLine: string;
  isOpen: () => boolean;
  send: (text: string) => void;
  close: () => Promise<void>;
}

export async function openChannel(
  args: string[],
  input: string,
  signal: AbortSignal,
): Promise<Channel | { stderr: string }> {
  signal.throwIfAborted();
  // Detached, so that a Ctrl-C reaches garboard alone, which then stops in order.
  const child = spawn('ssh', args, { detached: true });
  let [open, stderr] = [true, ''];
  const ended = new Promise<void>((resolve) => child.on('exit', () => resolve()).on('error', () => resolve())).then(
    () => {
      open = false;
    },
  );
  child.stderr.on('data', (chunk) => {
    stderr += chunk;
  });
  const said = new Promise((resolve) => child.stderr.on('close', resolve));
  child.stdin.on('error', () => {}).write(input);

  const close = async (): Promise<void> => {
    child.stdin.end();
    const timer = setTimeout(() => child.kill(), CLOSE_GRACE_MS);
    await ended;
    clearTimeout(timer);
    child.stdout.destroy();
    child.stderr.destroy();
  };
  const giveUp = (): void => {
    child.kill();
    lines.close();
  };
  const lines = createInterface({ input: child.stdout });
  signal.addEventListener('abort', giveUp);
  try {
    let marked = false;
    for await (const firstLine of lines) {
      if (marked) return { firstLine, isOpen: () => open, send: (text) => void child.stdin.write(text), close };
      marked = firstLine.endsWith(MARK);
    }
  } finally {
    signal.removeEventListener('abort', giveUp);
  }
  if (!signal.aborted) await said;
  await close();
  signal.throwIfAborted();
  return { stderr };
}
