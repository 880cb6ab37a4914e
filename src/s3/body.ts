import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';

const REFUSAL_WAIT_MS = 1000;

export interface Body {
  size: number;
  sha256: string;
  /** In base64. A bucket with Object Lock takes no upload without it. */
  md5: string;
  /** Each attempt reads it anew. */
  read: () => Readable;
}

export const textBody = (text: string): Promise<Body> => bodyOf(() => Readable.from([Buffer.from(text)]));

/** At most `size` bytes of the file, from `start` on. */
export const fileBody = (path: string, start: number, size: number): Promise<Body> =>
  bodyOf(() => createReadStream(path, { start, end: start + size - 1 }));

async function bodyOf(open: () => AsyncIterable<Buffer>): Promise<Body> {
  const [sha256, md5] = [createHash('sha256'), createHash('md5')];
  let size = 0;
  for await (const chunk of open()) {
    sha256.update(chunk);
    md5.update(chunk);
    size += chunk.length;
  }
  const read = (): Readable => Readable.from(withPause(open), { objectMode: false });
  return { size, sha256: sha256.digest('hex'), md5: md5.digest('base64'), read };
}

/**
 * A server that refuses an upload closes the connection, and a failed write would then hide its reason. undici has no
 * `Expect: 100-continue`, so a large body waits after its first chunk, which carries the headers.
 */
async function* withPause(open: () => AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let count = 0;
  for await (const chunk of open()) {
    if (++count === 2) await sleep(REFUSAL_WAIT_MS);
    yield chunk;
  }
}
