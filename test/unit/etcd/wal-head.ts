const varint = (value: bigint): number[] =>
  value < 128n ? [Number(value)] : [Number(value & 127n) | 128, ...varint(value >> 7n)];

/** A record, padded to eight bytes, behind its length. The top byte of the length holds the padding. */
function frame(record: number[]) {
  const padding = -record.length & 7;
  return [record.length, 0, 0, 0, 0, 0, 0, padding && 128 | padding, ...record, ...Array(padding).fill(0)];
}

/** How a write-ahead log begins: a checksum record, then the metadata. */
export function walHead(memberId: bigint, clusterId: bigint) {
  const metadata = [0x08, ...varint(memberId), 0x10, ...varint(clusterId)];
  return Buffer.from([
    ...frame([0x08, 4, 0x10, 0]),
    ...frame([0x08, 1, 0x10, ...varint(0xdeadbeefn), 0x1a, metadata.length, ...metadata]),
  ]);
}
