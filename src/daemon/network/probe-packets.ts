import type { PeerFault } from '../../cluster/daemon/network-daemon.ts';
import { byName } from '../../util/compare.ts';
import { familyOf } from '../../util/ip.ts';
import type { Node } from './nodes.ts';

export const PROBE_PORT = 7450;
const [REQUEST, REPLY] = ['garboard?', 'garboard!'];
const HEADERS = { 4: 28, 6: 48 };
const PEERS = 3;
/** A daemon that restarts is back within fewer rounds than this. */
const MAX_MISSES = 3;

/** The next few by name. So each Node asks as many, and is asked by as many, in a cluster of any size. */
export function peersOf(self: string, nodes: Node[]): Node[] {
  const others = nodes.filter(({ name, subnets }) => name !== self && subnets.length > 0).sort(byName);
  return [...others.filter(({ name }) => name > self), ...others.filter(({ name }) => name < self)].slice(0, PEERS);
}

/** A small one, and one that fills the MTU. */
export const requestsTo = (address: string, mtu: number): { small: Buffer; full: Buffer } => ({
  small: Buffer.from(REQUEST),
  full: Buffer.from(REQUEST.padEnd(mtu - HEADERS[familyOf(address)])),
});

/** A reply is no request, so two Nodes cannot be made to answer each other for ever. */
export const replyTo = (request: Buffer): Buffer | undefined =>
  request.toString('latin1', 0, REQUEST.length) === REQUEST ? Buffer.from(REPLY.padEnd(request.length)) : undefined;

export const sizeOfReply = (reply: Buffer): 'small' | 'full' => (reply.length > REPLY.length ? 'full' : 'small');

/** From the number of rounds in a row in which each size got no answer. */
export const faultOf = ({ small, full }: { small: number; full: number }): PeerFault | undefined =>
  full < MAX_MISSES ? undefined : small === 0 ? 'small-only' : 'none';
