import type { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { ExecResult } from '../system/exec.ts';
import { explainSessionFailure, isSessionRefused, Unreachable } from './failures.ts';
import { Forwards } from './forwards.ts';
import { Input, wrap } from './input.ts';
import { logInAgain } from './login.ts';
import type { LoginOptions } from './master.ts';
import type { LoginPool } from './pool.ts';
import { MARK, SSH_FAILED, SshProcess } from './process.ts';
import { type SessionKind, SessionSlots, type Slot } from './session-slots.ts';
import { Sudo } from './sudo.ts';
import type { SshTarget } from './target.ts';

export interface ConnectionOptions extends LoginOptions {
  /** For commands that should return at once. */
  boundedSeconds: number;
  /** Shared by the connections of a run. */
  pool: LoginPool;
}

export interface RunOptions {
  /** Follows the script on standard input. */
  payload?: AsyncIterable<Buffer>;
  /** Gets what the script prints, as bytes. */
  sink?: Writable;
  bounded?: boolean;
  evenIfInterrupted?: boolean;
}

/** A script that goes on running until its standard input closes. */
export interface Channel {
  firstLine: string;
  isOpen: () => boolean;
  send: (text: string) => void;
  close: () => Promise<void>;
}

interface Session<Result> extends Pick<RunOptions, 'bounded' | 'evenIfInterrupted'> {
  kind: SessionKind;
  asRoot: boolean;
  /** Sends the script. It is called again for each session that turns out not to start. */
  send: (stdin: Writable) => void;
  /** Called once, when the script has started. */
  use: (ssh: SshProcess) => Promise<Result>;
}

const SUDO_FAILED = 1;

/** The way to one host over shared OpenSSH connections, opened at first use. Scripts run as root. */
export class SshConnection {
  readonly #target: SshTarget;
  readonly #options: ConnectionOptions;
  readonly #sudo: Sudo;
  readonly #forwards: Forwards;
  #slots: SessionSlots;
  /** Commands count from when they are queued. A forward lasts for good. */
  readonly #users: Record<SessionKind, number> = { command: 0, lasting: 0 };
  #loggedOut: Promise<unknown> | undefined;

  constructor(target: SshTarget, options: ConnectionOptions) {
    this.#target = target;
    this.#options = options;
    this.#sudo = new Sudo(target.sudoPassword, options.boundedSeconds);
    this.#slots = new SessionSlots(target, options);
    this.#forwards = new Forwards(options, (script) =>
      this.#session({
        kind: 'lasting',
        asRoot: false,
        send: (stdin) => stdin.write(wrap(script)),
        use: async (ssh) => ssh,
      }),
    );
  }

  /** Scripts travel on standard input, so no secret is ever in a command line. */
  async run(script: string, { payload, sink, ...limits }: RunOptions = {}): Promise<ExecResult> {
    const input = new Input(script, payload);
    const use = async (ssh: SshProcess): Promise<ExecResult> => {
      input.stopKeeping();
      const stdout = sink ? await pipeline(ssh.readRest(), sink).then(() => '') : await text(ssh.readRest());
      const code = await ssh.finished();
      if (code === SSH_FAILED) throw explainSessionFailure(this.#target.address, ssh.stderr);
      return { code, stdout, stderr: ssh.stderr };
    };
    const command = (): Promise<ExecResult> =>
      this.#session({ ...limits, kind: 'command', asRoot: true, send: (stdin) => input.sendTo(stdin), use });
    const done = this.#beginUse('command');
    try {
      return await (this.#users.lasting > 0 ? command() : this.#options.pool.admit(command));
    } finally {
      input.close();
      done();
    }
  }

  /** Starts a script that goes on running, and returns once it has printed a line. */
  open(script: string): Promise<Channel> {
    const use = async (ssh: SshProcess): Promise<Channel> => {
      void ssh.exited.then(this.#beginUse('lasting'));
      const firstLine = await ssh.readUntil('\n');
      if (firstLine === undefined) {
        await ssh.finished();
        throw explainSessionFailure(this.#target.address, ssh.stderr);
      }
      return {
        firstLine,
        isOpen: () => ssh.isRunning,
        send: (line) => void ssh.stdin.write(line),
        close: () => ssh.close(),
      };
    };
    const done = this.#beginUse('command');
    const send = (stdin: Writable): void => void stdin.write(wrap(script));
    return this.#session({ kind: 'lasting', asRoot: true, send, use }).finally(done);
  }

  /**
   * A local Unix socket that leads to an address as the host sees it. That sshd forbids forwarding shows only when a
   * connection is closed unanswered; from then on this returns a relay. `openTunnel` asks again by itself.
   */
  async forward(ip: string, port: number): Promise<string> {
    this.#beginUse('lasting');
    return this.#forwards.socketTo(await this.#slots.first(this.#options.signal), ip, port);
  }

  async close(): Promise<void> {
    this.#options.pool.forget(this);
    await Promise.all([this.#slots.close(), this.#loggedOut]);
    await this.#forwards.close();
  }

  /** For the pool, while nothing uses the connection. The next command logs in again. */
  logOut(): void {
    this.#loggedOut = Promise.all([this.#slots.close(), this.#loggedOut]);
    this.#slots = new SessionSlots(this.#target, this.#options, logInAgain);
  }

  /** Forgets the connection, or its failure. A password that sudo refused stays refused. */
  async reset(): Promise<void> {
    await this.close();
    this.#slots = new SessionSlots(this.#target, this.#options);
  }

  /** Returns what ends the use. */
  #beginUse(kind: SessionKind): () => void {
    const { pool } = this.#options;
    this.#users[kind]++;
    pool.noteWanted(this);
    return () => {
      this.#users[kind]--;
      if (this.#users.command + this.#users.lasting === 0) pool.noteIdle(this);
    };
  }

  async #session<Result>(session: Session<Result>): Promise<Result> {
    const interrupt = session.evenIfInterrupted ? new AbortController().signal : this.#options.signal;
    const { boundedSeconds } = this.#options;
    for (;;) {
      const slot = await this.#slots.take(session.kind, interrupt);
      // A login that failed never gets here, so the pool cannot make a run wait for that host a second time.
      this.#options.pool.noteOpen(this);
      const limit = session.bounded ? AbortSignal.timeout(boundedSeconds * 1000) : undefined;
      const signal = limit ? AbortSignal.any([interrupt, limit]) : interrupt;
      const started = await this.#attempt(session, slot, signal).catch((error: unknown) => {
        throw limit?.aborted
          ? new Unreachable(`a command on ${this.#target.address} timed out after ${boundedSeconds} s`)
          : error;
      });
      if (started) return started.result;
    }
  }

  /** Returns nothing only when it is certain that the script did not start, and another attempt may do better. */
  async #attempt<Result>(
    { asRoot, send, use }: Session<Result>,
    slot: Slot,
    signal: AbortSignal,
  ): Promise<{ result: Result } | undefined> {
    const { socket, isRoot } = slot.master;
    const sudo = asRoot && !isRoot ? this.#sudo : undefined;
    const couldAsk = sudo?.mayAsk;
    let ssh: SshProcess | undefined;
    try {
      ssh = sudo ? await sudo.start(socket, signal) : SshProcess.session(socket, 'bash -s');
      send(ssh.stdin);
      if ((await ssh.during(ssh.readUntil(`${MARK}\n`), signal)) !== undefined) {
        slot.accepted();
        return { result: await ssh.during(use(ssh), signal) };
      }
      const code = await ssh.during(ssh.finished(), signal);
      if (code === SSH_FAILED && isSessionRefused(ssh.stderr)) {
        await slot.refused();
        return undefined;
      }
      if (!sudo || code === SSH_FAILED || code === null) throw explainSessionFailure(this.#target.address, ssh.stderr);
      slot.accepted();
      // sudo's words depend on its language, so any refusal earns it a chance to ask.
      if (couldAsk || code !== SUDO_FAILED || !sudo.hasPassword) throw sudo.explain(ssh.stderr);
      sudo.mayAsk = true;
      return undefined;
    } finally {
      if (ssh?.isRunning) void ssh.exited.then(slot.free);
      else slot.free();
    }
  }
}
