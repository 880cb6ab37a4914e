const CLOSE = 8;

/** The whole messages among the bytes that a server has sent so far. A server masks nothing. */
export function messagesOf(bytes: Buffer): { messages: Buffer[]; isClosed: boolean } {
  const messages: Buffer[] = [];
  let parts: Buffer[] = [];
  for (let rest = bytes; rest.length >= 2; ) {
    const [isFinal, opcode, size] = [rest.readUInt8(0) >= 0x80, rest.readUInt8(0) & 0x0f, rest.readUInt8(1) & 0x7f];
    if (opcode === CLOSE) return { messages, isClosed: true };
    // 126 and 127 say that the length follows, in two bytes or in eight.
    const start = size === 127 ? 10 : size === 126 ? 4 : 2;
    if (rest.length < start) break;
    const end = start + (size === 127 ? Number(rest.readBigUInt64BE(2)) : size === 126 ? rest.readUInt16BE(2) : size);
    if (rest.length < end) break;
    // Those above are pings and pongs.
    if (opcode < CLOSE) {
      parts.push(rest.subarray(start, end));
      if (isFinal) {
        messages.push(Buffer.concat(parts));
        parts = [];
      }
    }
    rest = rest.subarray(end);
  }
  return { messages, isClosed: false };
}

/**
 * Reads a WebSocket on which the client has nothing to say, until the server closes it. A library's client would hide
 * the body of a refusal, in which the API server names the cause.
 */
export async function readMessages(chunks: AsyncIterable<Buffer>): Promise<Buffer[]> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of chunks) {
    bytes = Buffer.concat([bytes, chunk]);
    if (messagesOf(bytes).isClosed) break;
  }
  return messagesOf(bytes).messages;
}
