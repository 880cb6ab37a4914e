export type Fields = Map<number, bigint | Buffer>;

/** The numbers and byte strings of a protobuf message, by field number. */
export function fieldsOf(message: Buffer): Fields {
  const fields: Fields = new Map();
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

/** A message whose fields are numbered from 1. */
export const messageFrom = (fields: (bigint | Buffer)[]): Buffer =>
  Buffer.from(
    fields.flatMap((value, index) =>
      typeof value === 'bigint'
        ? [(index + 1) << 3, ...varintOf(value)]
        : [((index + 1) << 3) | 2, ...varintOf(BigInt(value.length)), ...value],
    ),
  );

const varintOf = (value: bigint): number[] =>
  value < 0x80n ? [Number(value)] : [Number(value & 0x7fn) | 0x80, ...varintOf(value >> 7n)];
