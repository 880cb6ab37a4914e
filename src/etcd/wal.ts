import type { EtcdData } from '../cluster/observed.ts';

const METADATA_RECORD = 1n;
const FRAME_HEADER = 8;

/** Matches no cluster, so that such data is only ever moved aside, and only on request. */
const UNREADABLE: EtcdData = { clusterId: 'unreadable', memberId: 'unreadable' };

/** Every file of the write-ahead log begins with a checksum record, and then the IDs of its member and cluster. */
export function parseWalHead(head: Buffer): EtcdData {
  let offset = 0;
  while (offset + FRAME_HEADER <= head.length) {
    const length = head.readUIntLE(offset, 6);
    const padding = head.readUInt8(offset + 7) & 7;
    // An ID that is cut short would read as another ID.
    if (offset + FRAME_HEADER + length > head.length) break;
    const record = fieldsOf(head.subarray(offset + FRAME_HEADER, offset + FRAME_HEADER + length));
    const data = record.get(3);
    if (record.get(1) === METADATA_RECORD && Buffer.isBuffer(data)) {
      const [memberId, clusterId] = [fieldsOf(data).get(1), fieldsOf(data).get(2)];
      if (typeof memberId === 'bigint' && typeof clusterId === 'bigint')
        return { memberId: memberId.toString(16), clusterId: clusterId.toString(16) };
    }
    offset += FRAME_HEADER + length + padding;
  }
  return UNREADABLE;
}

/** The numbers and byte strings of a protobuf message, by field number. */
function fieldsOf(message: Buffer): Map<number, bigint | Buffer> {
  const fields = new Map<number, bigint | Buffer>();
  let offset = 0;
  const varint = (): bigint => {
    let value = 0n;
    for (let shift = 0n; offset < message.length; shift += 7n) {
      const byte = message.readUInt8(offset++);
      value |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    return value;
  };
  while (offset < message.length) {
    const [tag, value] = [Number(varint()), varint()];
    const isBytes = (tag & 7) === 2;
    fields.set(tag >> 3, isBytes ? message.subarray(offset, offset + Number(value)) : value);
    if (isBytes) offset += Number(value);
  }
  return fields;
}
