import { createSocket, type Socket } from 'node:dgram';
import { setTimeout as sleep } from 'node:timers/promises';
import type { NetworkReport } from '../../cluster/daemon/network-daemon.ts';
import { type Family, familyOf, lastUsableAddress } from '../../util/ip.ts';
import { remembered } from '../../util/memo.ts';
import type { Node } from './nodes.ts';
import { faultOf, PROBE_PORT, requestsTo, sizeOfReply } from './probe-packets.ts';

const ANSWER_MS = 1000;

/** Asks the probe addresses of other Nodes. */
export class Prober {
  readonly #sockets = new Map<Family, Socket>();
  /** By address. */
  #misses = new Map<string, { small: number; full: number }>();

  /** One round. */
  async ask(peers: Node[], mtu: number): Promise<NetworkReport['peers']> {
    const targets = peers.flatMap(({ name, subnets }) =>
      subnets.map(lastUsableAddress).map((address) => {
        const { small = 0, full = 0 } = this.#misses.get(address) ?? {};
        return { name, address, misses: { small: small + 1, full: full + 1 } };
      }),
    );
    this.#misses = new Map(targets.map(({ address, misses }) => [address, misses]));
    for (const { address } of targets)
      for (const request of Object.values(requestsTo(address, mtu)))
        this.#socketOf(familyOf(address)).send(request, PROBE_PORT, address, () => {});
    if (targets.length > 0) await sleep(ANSWER_MS);
    return Object.fromEntries(
      targets.flatMap(({ name, misses }) => (faultOf(misses) ? [[name, faultOf(misses) ?? 'none']] : [])),
    );
  }

  #socketOf(family: Family): Socket {
    return remembered(this.#sockets, family, () =>
      createSocket(`udp${family}`, (reply, { address }) => {
        const misses = this.#misses.get(address);
        if (misses) misses[sizeOfReply(reply)] = 0;
      }).on('error', () => {}),
    );
  }
}
