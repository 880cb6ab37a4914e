import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import type { Host, LockHolder } from '../../../host/host.ts';
import { leaseOver, lockScript } from '../../../host/lock.ts';
import { type Line, openCall } from '../renewal/call.ts';

/** The script waits up to 25 s for a command that an earlier holder left running. */
const ANSWER_MS = 35_000;
const CLOSE_MS = 3000;

/** Carries the heartbeats to `lock.sh`, and its verdict back. */
export interface LockPipes {
  stdin: Writable;
  stdout: Readable;
}

export function runLock(holder: LockHolder): LockPipes {
  const child = spawn('bash', ['-c', lockScript(holder)], { stdio: ['pipe', 'pipe', 'inherit'] });
  child.on('error', () => child.stdout.destroy());
  return child;
}

export async function lockThrough(line: Line, holder: LockHolder): ReturnType<Host['lock']> {
  const stdin = await openCall(line, `/lock?${new URLSearchParams({ holder: JSON.stringify(holder) }).toString()}`);
  stdin.flushHeaders();
  try {
    const [stdout] = (await once(stdin, 'response', { signal: AbortSignal.timeout(ANSWER_MS) })) as [IncomingMessage];
    return await leaseOn({ stdin, stdout });
  } catch (error) {
    stdin.destroy();
    throw error;
  }
}

export async function leaseOn({ stdin, stdout }: LockPipes): ReturnType<Host['lock']> {
  stdin.on('error', () => {});
  let isOpen = true;
  const closed = new Promise<void>((resolve) => stdout.on('error', () => {}).on('close', resolve)).then(
    () => (isOpen = false),
  );
  const lines = createInterface({ input: stdout }).on('error', () => {});
  const said = once(lines, 'line', { signal: AbortSignal.timeout(ANSWER_MS) }).then(
    ([line]) => String(line),
    () => '',
  );
  return leaseOver({
    firstLine: await Promise.race([said, closed.then(() => '')]),
    isOpen: () => isOpen,
    send: (text) => void stdin.write(text),
    async close() {
      stdin.end();
      const timer = setTimeout(() => stdout.destroy(), CLOSE_MS);
      await closed;
      clearTimeout(timer);
    },
  });
}
