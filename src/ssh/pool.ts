import pLimit from 'p-limit';

export interface PooledLogin {
  logOut: () => void;
}

export interface PoolLimits {
  commands: number;
  /** Those in use may exceed it. */
  logins: number;
}

export const COMMANDS_AT_ONCE = 32;

/** A login costs two processes, or three through a bastion, and two open files. A command costs one process and three files. */
const LIMITS: PoolLimits = { commands: COMMANDS_AT_ONCE, logins: 56 };

/** Keeps the logins of one run within bounds, however many hosts there are. */
export class LoginPool {
  /** For the commands of hosts that have no lock or tunnel. Those that do are few, and never wait for the others. */
  readonly admit: <Result>(command: () => Promise<Result>) => Promise<Result>;
  readonly #maxLogins: number;
  readonly #open = new Set<PooledLogin>();
  /** The longest unused first. */
  readonly #idle = new Set<PooledLogin>();

  constructor({ commands, logins }: PoolLimits = LIMITS) {
    this.admit = pLimit(commands);
    this.#maxLogins = logins;
  }

  noteWanted(login: PooledLogin): void {
    this.#idle.delete(login);
  }

  noteOpen(login: PooledLogin): void {
    this.#open.add(login);
    this.#trim();
  }

  noteIdle(login: PooledLogin): void {
    if (this.#open.has(login)) this.#idle.add(login);
    this.#trim();
  }

  forget(login: PooledLogin): void {
    this.#open.delete(login);
    this.#idle.delete(login);
  }

  #trim(): void {
    for (const oldest of this.#idle) {
      if (this.#open.size <= this.#maxLogins) return;
      this.forget(oldest);
      oldest.logOut();
    }
  }
}
