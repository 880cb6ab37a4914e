import { once } from 'node:events';
import { connect, type TLSSocket } from 'node:tls';
import { fingerprintsOf, verifyingBundle } from '../../cluster/keys.ts';
import { ADMIN_USER } from '../../cluster/users.ts';
import { GarboardError, messageOf } from '../../errors/error.ts';
import { probeSecondsOf } from '../../observe/clients.ts';
import type { Observer } from '../../observe/observer.ts';
import type { World } from '../../observe/world.ts';
import type { Credential } from '../../pki/pki.ts';
import { identityCheckOf, openTunnel, type Tunnel } from '../../ssh/tunnel.ts';
import { operatorName } from '../../system/operator.ts';
import { remembered } from '../../util/memo.ts';
import { DAY_MS } from '../../util/time.ts';

const CHECK_MS = 2000;
/** X.509's bound on a common name. */
const MAX_NAME = 64;

/** Connections as an administrator to one API server, through SSH, and to another once that one fails. */
export class ApiServers {
  readonly #world: World;
  readonly #observer: Observer;
  readonly #onMove: (host: string) => void;
  readonly #tunnels = new Map<string, Tunnel>();
  readonly #credentials = new Map<string, Promise<Credential>>();
  readonly #open = new Set<TLSSocket>();
  /** The hosts that did not answer, whose SSH connection may be dead. */
  readonly #silent = new Set<string>();
  #current: string;
  #checking: Promise<void> | undefined;

  /** `observer` has seen the cluster. It all ends with the world. */
  constructor(world: World, observer: Observer, onMove: (host: string) => void) {
    const [first] = observer.serving('kube-apiserver', false);
    if (first === undefined)
      throw new GarboardError('no-answer', 'no control-plane host is reachable', { fix: 'See garboard status.' });
    [this.#world, this.#observer, this.#onMove, this.#current] = [world, observer, onMove, first];
    const timer = setInterval(() => void this.#check(), CHECK_MS);
    world.signal.addEventListener('abort', () => {
      clearInterval(timer);
      for (const socket of this.#open) socket.destroy();
      for (const tunnel of this.#tunnels.values()) tunnel.close();
    });
  }

  async connect(): Promise<TLSSocket> {
    return this.#dial().catch(async () => {
      await this.#check();
      return this.#dial();
    });
  }

  async #dial(): Promise<TLSSocket> {
    const name = this.#current;
    const socket = connect({
      path: await this.#observer.apiSocket(name),
      servername: 'localhost',
      checkServerIdentity: identityCheckOf(this.#ipOf(name)),
      ...(await this.#credential()),
    });
    this.#open.add(socket);
    socket.on('close', () => this.#open.delete(socket));
    try {
      await once(socket, 'secureConnect', { signal: AbortSignal.timeout(this.#probeSeconds * 1000) });
      return socket;
    } catch (cause) {
      socket.destroy();
      throw new GarboardError('no-answer', `the API server on ${name} does not answer: ${messageOf(cause)}`, { cause });
    }
  }

  #check(): Promise<void> {
    this.#checking ??= this.#moveIfFailed()
      // The next check tries again.
      .catch(() => {})
      .finally(() => (this.#checking = undefined));
    return this.#checking;
  }

  async #moveIfFailed(): Promise<void> {
    const observer = this.#observer;
    if (await this.#isReady(this.#current)) return;
    // A new login would cut the sessions of a server that is only slow.
    const idle = [...this.#silent].filter((name) => name !== this.#current || this.#open.size === 0);
    await Promise.all(idle.map((name) => observer.host(name).reconnect()));
    const others = observer.serving('kube-apiserver', false).filter((name) => name !== this.#current);
    const next = await Promise.any(
      others.map(async (name) => ((await this.#isReady(name)) ? name : Promise.reject(new Error(name)))),
    ).catch(() => undefined);
    if (next === undefined) return this.#lookAgain();
    for (const socket of this.#open) socket.destroy(new Error('the API server has failed'));
    this.#current = next;
    this.#onMove(next);
  }

  /** Hosts may have come back, and keys may have been rotated. */
  async #lookAgain(): Promise<void> {
    await this.#observer.reconnectUnreachable();
    await this.#observer.observe('core');
  }

  async #isReady(name: string): Promise<boolean> {
    const tunnel = remembered(this.#tunnels, name, () =>
      openTunnel({
        label: `the API server on ${name}`,
        route: () => this.#observer.apiSocket(name),
        credentials: () => this.#credential(),
        ip: this.#ipOf(name),
        requestSeconds: this.#probeSeconds,
        signal: this.#world.signal,
      }),
    );
    const reply = await tunnel.send('GET', '/readyz').catch(() => undefined);
    if (reply) this.#silent.delete(name);
    else this.#silent.add(name);
    return reply?.status === 200;
  }

  /** It never leaves this process. Its name tells the audit log who it was. */
  async #credential(): Promise<{ ca: string; cert: string; key: string }> {
    const keys = this.#observer.requireKeys();
    const commonName = `garboard:${operatorName()}`.slice(0, MAX_NAME);
    const day = Math.floor(this.#world.now() / DAY_MS);
    const { cert, key } = await remembered(this.#credentials, `${fingerprintsOf(keys).all} ${day}`, () =>
      this.#world.pki.issue(
        keys,
        { authority: 'cluster', commonName, group: ADMIN_USER.group, usages: ['client'] },
        2 * DAY_MS,
      ),
    );
    return { ca: verifyingBundle(keys, 'cluster'), cert, key };
  }

  #ipOf(name: string): string | undefined {
    return this.#observer.site.hosts.find((host) => host.name === name)?.ip;
  }

  get #probeSeconds(): number {
    return probeSecondsOf(this.#observer.site);
  }
}
