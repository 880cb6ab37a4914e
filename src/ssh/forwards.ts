import { hostPort } from '../util/ip.ts';
import { remembered } from '../util/memo.ts';
import { explainSessionFailure, forbidsForwarding } from './failures.ts';
import type { LoginOptions, Master } from './master.ts';
import { askSsh, newSocket, type SshProcess, throughMaster } from './process.ts';
import { openRelay, type Relay } from './relay.ts';

/** The local sockets that lead through one host, each opened once. */
export class Forwards {
  readonly #options: LoginOptions;
  readonly #startSession: (script: string) => Promise<SshProcess>;
  readonly #forwards = new Map<string, Promise<string>>();
  readonly #relays = new Map<string, Promise<Relay>>();

  constructor(options: LoginOptions, startSession: (script: string) => Promise<SshProcess>) {
    this.#options = options;
    this.#startSession = startSession;
  }

  async socketTo(master: Master, ip: string, port: number): Promise<string> {
    const place = hostPort(ip, port);
    if (master.isOpen() && forbidsForwarding(master.log())) {
      const relay = remembered(this.#relays, place, () =>
        openRelay(this.#options.socketPrefix, ip, port, this.#startSession),
      );
      return (await relay).path;
    }
    return remembered(this.#forwards, `${master.socket} ${place}`, () => this.#forward(master, place));
  }

  /** Forwards end with their master. */
  async close(): Promise<void> {
    const relays = [...this.#relays.values()];
    this.#relays.clear();
    this.#forwards.clear();
    await Promise.allSettled(relays.map(async (relay) => (await relay).close()));
  }

  async #forward({ address, socket }: Master, place: string): Promise<string> {
    const path = newSocket(this.#options.socketPrefix);
    const request = throughMaster(socket, '-O', 'forward', '-L', `${path}:${place}`);
    const { code, stderr } = await askSsh(request, this.#options.signal);
    if (code !== 0) throw explainSessionFailure(address, stderr);
    return path;
  }
}
