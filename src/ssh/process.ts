import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import type { Writable } from 'node:stream';
import { setImmediate as nextIteration } from 'node:timers/promises';
import { type ExecResult, tryExec } from '../system/exec.ts';
import { unlessAborted } from './abort.ts';

/** Precedes our own output, so that whatever a login script prints is passed over. */
export const MARK = '--garboard--';
export const SSH_FAILED = 255;
const CLOSE_GRACE_MS = 2000;

const environment: Record<string, string> = {
  SSH_ASKPASS_REQUIRE: 'never',
  // ssh runs LocalCommand and ProxyCommand with this shell, and a service account has none.
  ...(/(nologin|false)$/.test(process.env.SHELL ?? '') && { SHELL: '/bin/sh' }),
};

/** Keeps a variable from every ssh, and so from a ProxyCommand and from SendEnv. */
export function hideVariable(name: string): void {
  environment[name] = '';
}

let sockets = 0;

/** No name is used twice, so what a killed ssh leaves behind is never in the way. */
export const newSocket = (prefix: string): string => `${prefix}.${++sockets}`;

/** Uses the master at `socket` or fails. The user's config has done its work there. */
export function throughMaster(socket: string, ...options: string[]): string[] {
  return ['-F', '/dev/null', '-S', socket.replaceAll('%', '%%'), '-o', 'ProxyCommand=false', ...options, '--', 'host'];
}

/** For an ssh that answers at once. Like every other it is detached, so that a Ctrl-C reaches garboard alone. */
export const askSsh = (args: string[], signal: AbortSignal): Promise<ExecResult> =>
  tryExec('ssh', args, { env: environment, signal, detached: true });

/** A master logs why a channel failed before it closes it. Two iterations of the event loop hold one poll of its pipe. */
export async function logsRead(): Promise<void> {
  await nextIteration();
  await nextIteration();
}

// A master with no session ignores its standard input. So a subshell waits for that to close, as it does however
// garboard or ssh ends, and then kills the process group, which holds only these and a ProxyCommand.
const TIED_TO_INPUT = 'exec 3<&0; { read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 & exec ssh "$@" </dev/null 3<&-';

/** A running ssh. A master never outlives garboard, and a session never outlives its master. */
export class SshProcess {
  readonly stdin: Writable;
  /** Null when a signal ended it. */
  readonly exited: Promise<number | null>;
  stderr = '';
  isRunning = true;
  onStderr: (() => void) | undefined;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #chunks: AsyncIterator<Buffer, undefined>;
  readonly #stderrClosed: Promise<unknown>;
  #unread: Buffer = Buffer.alloc(0);

  static master(args: string[]): SshProcess {
    return new SshProcess('/bin/sh', ['-c', TIED_TO_INPUT, 'sh', ...args]);
  }

  static session(socket: string, command: string): SshProcess {
    return new SshProcess('ssh', [...throughMaster(socket, '-T'), command]);
  }

  private constructor(program: string, args: string[]) {
    const child = spawn(program, args, { detached: true, env: { ...process.env, ...environment } });
    this.#child = child;
    // It may exit without reading its input; its exit code tells the story.
    this.stdin = child.stdin.on('error', () => {});
    // Node throws away the output of a process that has exited, unless something listens for it.
    this.#chunks = child.stdout.on('readable', () => {})[Symbol.asyncIterator]();
    this.#stderrClosed = new Promise((resolve) => child.stderr.on('close', resolve));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderr += text;
      this.onStderr?.();
    });
    this.exited = new Promise((resolve) => {
      const end = (code: number | null): void => {
        this.isRunning = false;
        resolve(code);
      };
      child.on('exit', end).on('error', ({ message }) => {
        this.stderr += message;
        end(SSH_FAILED);
      });
    });
  }

  /** The output before `end`, or undefined if that never comes. */
  async readUntil(end: string): Promise<string | undefined> {
    for (;;) {
      const at = this.#unread.indexOf(end);
      if (at >= 0) {
        const before = this.#unread.toString('utf8', 0, at);
        this.#unread = this.#unread.subarray(at + Buffer.byteLength(end));
        return before;
      }
      const { value } = await this.#chunks.next();
      if (!value) return undefined;
      this.#unread = Buffer.concat([this.#unread, value]);
    }
  }

  async *readRest(): AsyncIterable<Buffer> {
    if (this.#unread.length > 0) yield this.#unread;
    yield* { [Symbol.asyncIterator]: () => this.#chunks };
  }

  /** Saves an open file. */
  closeOutput(): void {
    this.#child.stdout.destroy();
  }

  /** The exit code, once `stderr` is complete. */
  async finished(): Promise<number | null> {
    await this.#stderrClosed;
    return this.exited;
  }

  /** Kills the process if the work fails or the signal aborts. */
  async during<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
    try {
      return await unlessAborted(work, signal);
    } catch (error) {
      await this.kill();
      throw error;
    }
  }

  /** Ends a session's input, so that its script can tidy up. */
  async close(): Promise<void> {
    this.stdin.end();
    await this.#awaitExit();
  }

  async kill(): Promise<void> {
    this.#child.kill();
    await this.#awaitExit();
  }

  async #awaitExit(): Promise<void> {
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), CLOSE_GRACE_MS);
    await this.exited;
    clearTimeout(timer);
    this.#child.stdout.destroy();
    this.#child.stderr.destroy();
  }
}
