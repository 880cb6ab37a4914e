import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseWalHead } from '../../../src/etcd/wal.ts';
import { walHead } from './wal-head.ts';

const UNREADABLE = { clusterId: 'unreadable', memberId: 'unreadable' };
const LARGEST = 2n ** 64n - 1n;

test('IDs keep all 64 bits, whatever their length and padding', () => {
  const id = fc.tuple(fc.bigInt(0n, LARGEST), fc.bigInt(0n, 63n)).map(([bits, shift]) => bits >> shift);
  const property = fc.property(id, id, (member, cluster) => {
    const head = Buffer.concat([walHead(member, cluster), Buffer.alloc(64)]);
    expect(parseWalHead(head)).toEqual({ memberId: member.toString(16), clusterId: cluster.toString(16) });
  });
  fc.assert(property, { examples: [[LARGEST, 2n ** 53n + 1n]] });
});

test('a head that is cut anywhere is unreadable, and never another cluster', () => {
  const head = walHead(LARGEST, LARGEST);
  const end = head.findLastIndex((byte) => byte !== 0);
  for (let length = 0; length <= end; length++) {
    expect(parseWalHead(head.subarray(0, length)), `${length} bytes`).toEqual(UNREADABLE);
  }
});

test('zeroes and garbage are unreadable', () => {
  const property = fc.property(fc.uint8Array({ maxLength: 120, size: 'max' }), (bytes) => {
    expect(parseWalHead(Buffer.from(bytes))).toEqual(UNREADABLE);
    // Behind a sound length, so that the garbage is read as a record.
    expect(parseWalHead(Buffer.from([bytes.length + 2, 0, 0, 0, 0, 0, 0, 0, 0x1a, bytes.length, ...bytes]))).toEqual(
      UNREADABLE,
    );
  });
  fc.assert(property, { examples: [[new Uint8Array(120)], [new Uint8Array(120).fill(255)]], seed: 1 });
});
