import { setTimeout as sleep } from 'node:timers/promises';
import { unlessAborted } from './abort.ts';
import { connectionLost, Unreachable } from './failures.ts';
import { logIn } from './login.ts';
import type { LoginOptions, Master } from './master.ts';
import type { SshTarget } from './target.ts';

/** A command ends by itself, so others can wait for it. The lock and relays last, so nothing may wait for them. */
export type SessionKind = 'command' | 'lasting';

/** Room for one session. */
export interface Slot {
  master: Master;
  accepted: () => void;
  /** sshd had no room after all. Returns when it is worth taking another slot. */
  refused: () => Promise<void>;
  free: () => void;
}

interface Login {
  master: Promise<Master>;
  sessions: Record<SessionKind, number>;
  hasWorked: boolean;
  /** In a row, while it had no other session of ours. */
  refusals: number;
}

// sshd allows ten sessions on a connection by default.
const MAX_COMMANDS = 6;
const MAX_LOGINS_FOR_COMMANDS = 2;
const MAX_REFUSALS = 3;
const REFUSAL_PAUSE_MS = 50;

const sessionsOf = ({ sessions }: Login): number => sessions.command + sessions.lasting;

/**
 * The logins to one host: a single one, unless sshd refuses a session, which is the only way to learn its MaxSessions.
 * A login that failed stays failed, so that a run waits for a host only once.
 */
export class SessionSlots {
  readonly #target: SshTarget;
  readonly #options: LoginOptions;
  readonly #open: typeof logIn;
  readonly #closed = new AbortController();
  readonly #logins: Login[] = [];
  readonly #waiting: (() => void)[] = [];
  #maxSessions = Number.POSITIVE_INFINITY;
  #closing: Promise<unknown> | undefined;

  /** A login serves all who wait for it, so only `close` stops it. */
  constructor(target: SshTarget, options: Omit<LoginOptions, 'signal'>, open = logIn) {
    this.#open = open;
    this.#target = target;
    this.#options = { ...options, signal: this.#closed.signal };
  }

  /** For forwards, which take no session. */
  async first(signal: AbortSignal): Promise<Master> {
    signal.throwIfAborted();
    return unlessAborted((this.#logins[0] ?? this.#add()).master, signal);
  }

  async take(kind: SessionKind, signal: AbortSignal): Promise<Slot> {
    for (;;) {
      signal.throwIfAborted();
      const login = this.#choose(kind);
      if (login) return this.#reserve(login, kind, signal);
      await unlessAborted(new Promise<void>((resolve) => this.#waiting.push(resolve)), signal);
    }
  }

  async close(): Promise<void> {
    this.#closed.abort(connectionLost(this.#target.address));
    this.#closing ??= Promise.allSettled(this.#logins.map(async ({ master }) => (await master).close()));
    await this.#closing;
  }

  #choose(kind: SessionKind): Login | undefined {
    const commands = this.#logins.map(({ sessions }) => sessions.command).filter((count) => count > 0);
    if (kind === 'command' && commands.reduce((sum, count) => sum + count, 0) >= MAX_COMMANDS) return undefined;
    const roomy = this.#logins.find((login) => login.refusals < MAX_REFUSALS && sessionsOf(login) < this.#maxSessions);
    if (roomy) return roomy;
    return kind === 'command' && commands.length >= MAX_LOGINS_FOR_COMMANDS ? undefined : this.#add();
  }

  #add(): Login {
    this.#closed.signal.throwIfAborted();
    const master = this.#open(this.#target, this.#options);
    const login: Login = { master, sessions: { command: 0, lasting: 0 }, hasWorked: false, refusals: 0 };
    this.#logins.push(login);
    return login;
  }

  async #reserve(login: Login, kind: SessionKind, signal: AbortSignal): Promise<Slot> {
    login.sessions[kind]++;
    const free = (): void => {
      login.sessions[kind]--;
      for (const wake of this.#waiting.splice(0)) wake();
    };
    const accepted = (): void => {
      login.hasWorked = true;
      login.refusals = 0;
    };
    try {
      return { master: await unlessAborted(login.master, signal), accepted, refused: () => this.#refused(login), free };
    } catch (error) {
      free();
      throw error;
    }
  }

  async #refused(login: Login): Promise<void> {
    const others = sessionsOf(login) - 1;
    this.#maxSessions = Math.min(this.#maxSessions, Math.max(others, 1));
    if (others > 0) return;
    if (!login.hasWorked && login.refusals === MAX_REFUSALS - 1)
      throw new Unreachable(`sshd on ${this.#target.address} refuses every session (set MaxSessions to 1 or more)`);
    // sshd counts a session until its command has ended: for a moment, or for long if we gave up on the command.
    await sleep(REFUSAL_PAUSE_MS * ++login.refusals);
  }
}
