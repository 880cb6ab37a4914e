import ipaddr from 'ipaddr.js';
import { crc32c } from '../../../src/etcd/crc32c.ts';
import type { Connection } from './evaluator.ts';

const PROTOCOL_NUMBERS = { TCP: 6, UDP: 17, SCTP: 132 };

const bytesOf = (address: string) => Buffer.from(ipaddr.parse(address).toByteArray());
const words = (...values: number[]) => Buffer.from(values.flatMap((value) => [value >> 8, value & 0xff]));

function checksum(...parts: Buffer[]) {
  const bytes = Buffer.concat(parts);
  let sum = 0;
  for (let at = 0; at < bytes.length; at += 2) sum += bytes.readUInt16BE(at);
  return ~(sum % 0xffff || 0xffff) & 0xffff || 0xffff;
}

/** The first packet of an association. Its last parameter, which any peer would skip, holds the tag. */
export function sctpInit(sourcePort: number, port: number, tag: Buffer) {
  const chunk = [words(0x0100, 24 + tag.length, 0, 1, 1, 0, 1, 1, 0, 1, 0x8123, 4 + tag.length), tag];
  const packet = Buffer.concat([words(sourcePort, port, 0, 0, 0, 0), ...chunk]);
  packet.writeUInt32LE(crc32c(packet, 0), 8);
  return packet;
}

/** The first IP packet of a connection, with checksums that connection tracking accepts. It ends in the tag, of 8 bytes. */
export function firstPacket({ from, to, protocol, port }: Connection, sourcePort: number, tag: Buffer) {
  const [number, addresses] = [PROTOCOL_NUMBERS[protocol], Buffer.concat([bytesOf(from), bytesOf(to)])];
  const header = protocol === 'UDP' ? [8 + tag.length, 0] : [0, 1, 0, 0, 0x5002, 1024, 0, 0];
  const body =
    protocol === 'SCTP' ? sctpInit(sourcePort, port, tag) : Buffer.concat([words(sourcePort, port, ...header), tag]);
  if (protocol !== 'SCTP')
    body.writeUInt16BE(checksum(addresses, words(number, body.length), body), protocol === 'UDP' ? 6 : 16);
  if (from.includes(':')) return Buffer.concat([words(0x6000, 0, body.length, (number << 8) | 64), addresses, body]);
  const head = Buffer.concat([words(0x4500, 20 + body.length, 0, 0, (64 << 8) | number, 0), addresses]);
  head.writeUInt16BE(checksum(head), 10);
  return Buffer.concat([head, body]);
}
