import { GarboardError } from '../errors/error.ts';
import { remembered } from '../util/memo.ts';

/** Where a host serves its binaries, until the run ends. */
export interface Peer {
  ip: string;
  token: string;
}

type Seed = () => Promise<Peer>;

export interface Receiver {
  /** Without a peer, the bytes come from this machine. Either way the host checks their digests. */
  receive: (peer?: Peer) => Promise<void>;
  /** Absent for a host that has no SSH. */
  serve?: Seed;
}

interface SeedsOfSet {
  /** The longest unused first. */
  ready: Seed[];
  receiving: Set<Promise<unknown>>;
}

const SEEDS = 4;
/** After so many, a firewall is the likely cause. */
const MAX_FAILED_SEEDS = 2 * SEEDS;
/** After any other failure the receiver's command may still be running, and must not be sent again. */
const FAILED_TRANSFER = ['artifact-damaged', 'command-failed'];

/** The first few hosts that need a set of binaries get it from this machine, and the others from those. */
export class Seeds {
  readonly #sets = new Map<string, SeedsOfSet>();
  readonly #failed = new Set<Seed>();

  async deliver(set: string, { receive, serve }: Receiver): Promise<void> {
    const seeds = remembered(this.#sets, set, (): SeedsOfSet => ({ ready: [], receiving: new Set() }));
    const count = (): number => seeds.ready.length + seeds.receiving.size;
    const asksPeer = count() >= (serve ? SEEDS : 1) && this.#failed.size < MAX_FAILED_SEEDS;
    if (asksPeer && (await this.#receiveFrom(seeds, receive))) return;

    const received = receive();
    if (serve && count() < SEEDS) {
      const settled: Promise<unknown> = received
        .then(() => seeds.ready.unshift(serve))
        .catch(() => {})
        .finally(() => seeds.receiving.delete(settled));
      seeds.receiving.add(settled);
      await settled;
    }
    await received;
  }

  /** Whichever seed is ready first, so that a slow one holds up no other host. */
  async #receiveFrom(seeds: SeedsOfSet, receive: Receiver['receive']): Promise<boolean> {
    while (seeds.ready.length === 0 && seeds.receiving.size > 0) await Promise.race(seeds.receiving);
    const seed = seeds.ready.shift();
    if (!seed) return false;
    seeds.ready.push(seed);
    let peer: Peer | undefined;
    try {
      peer = await seed();
      await receive(peer);
      return true;
    } catch (error) {
      if (!(error instanceof GarboardError) || (peer && !FAILED_TRANSFER.includes(error.code))) throw error;
      this.#failed.add(seed);
      seeds.ready = seeds.ready.filter((each) => each !== seed);
      return false;
    }
  }
}
