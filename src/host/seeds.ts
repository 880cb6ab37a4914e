import { GarboardError } from '../errors/error.ts';
import { remembered } from '../util/memo.ts';

/** Where a host serves its binaries, until the run ends. */
export interface Peer {
  ip: string;
  token: string;
}

export interface Receiver {
  /** Without a peer, the bytes come from this machine. Either way the host checks their digests. */
  receive: (peer?: Peer) => Promise<void>;
  /** Absent for a host that has no SSH. */
  serve?: () => Promise<Peer>;
}

/** Settles once the host has the binaries, or has failed to get them. */
type Seed = Promise<Receiver['serve']>;

const SEEDS = 4;
/** After so many, a firewall is the likely cause. */
const MAX_FAILED_SEEDS = 2 * SEEDS;
const PEER_FAULTS = ['artifact-damaged', 'command-failed', 'unreachable'];

/** The first few hosts that need a set of binaries get it from this machine, and the others from those. */
export class Seeds {
  readonly #seeds = new Map<string, Seed[]>();
  readonly #failed = new Set<Receiver['serve']>();

  async deliver(set: string, { receive, serve }: Receiver): Promise<void> {
    const seeds = remembered(this.#seeds, set, () => []);
    const seed = seeds.length >= (serve ? SEEDS : 1) && seeds.shift();
    if (seed) {
      seeds.push(seed);
      if (await this.#receiveFrom(seed, receive)) return;
      if (seeds.includes(seed)) void seeds.splice(seeds.indexOf(seed), 1);
    }
    const received = receive();
    if (serve && seeds.length < SEEDS)
      seeds.push(
        received.then(
          () => serve,
          () => undefined,
        ),
      );
    await received;
  }

  async #receiveFrom(seed: Seed, receive: Receiver['receive']): Promise<boolean> {
    const serve = this.#failed.size < MAX_FAILED_SEEDS && (await seed);
    if (!serve) return false;
    try {
      await receive(await serve());
      return true;
    } catch (error) {
      if (!(error instanceof GarboardError) || !PEER_FAULTS.includes(error.code)) throw error;
      this.#failed.add(serve);
      return false;
    }
  }
}
