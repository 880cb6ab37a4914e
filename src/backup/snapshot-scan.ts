import { createHash } from 'node:crypto';

const DIGEST_BYTES = 32;
const ENCRYPTED_PREFIX = Buffer.from('k8s:enc:secretbox:v1:');
const NAME = /^(key-[0-9a-f]{12}):$/;
const NAME_BYTES = 'key-000000000000:'.length;
/**
 * How etcd stores what precedes a value: the revision, the version and the value's length, each a tag and a varint.
 * Without it, the prefix is only text inside some object.
 */
const VALUE_FOLLOWS = /18([89a-f].)*[0-7].20([89a-f].)*[0-7].2a([89a-f].)*[0-7].$/;
const FRAME_BYTES = 3 * 11;
const OVERLAP = FRAME_BYTES + ENCRYPTED_PREFIX.length + NAME_BYTES - 1;

export interface SnapshotFacts {
  sha256: string;
  /** Whether it ends with the SHA-256 of the rest, as etcd sends it. */
  sealed: boolean;
  /** The keys that its values are encrypted with, sorted. */
  encryptionKeys: string[];
}

export async function scanSnapshot(chunks: AsyncIterable<Buffer>, size: number): Promise<SnapshotFacts> {
  const hash = createHash('sha256');
  const names = new Set<string>();
  let body = Math.max(0, size - DIGEST_BYTES);
  let seal = Buffer.alloc(0);
  let tail: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const inBody = Math.min(body, chunk.length);
    body -= inBody;
    hash.update(chunk.subarray(0, inBody));
    if (inBody < chunk.length) seal = Buffer.concat([seal, chunk.subarray(inBody)]);
    // A name may lie across the edge of two chunks.
    findNames(Buffer.concat([tail, chunk.subarray(0, OVERLAP)]), names);
    findNames(chunk, names);
    tail = Buffer.concat([tail, chunk.subarray(-OVERLAP)]).subarray(-OVERLAP);
  }
  const sealed = hash.copy().digest().equals(seal);
  return { sealed, sha256: hash.update(seal).digest('hex'), encryptionKeys: [...names].sort() };
}

function findNames(bytes: Buffer, names: Set<string>): void {
  for (let at = bytes.indexOf(ENCRYPTED_PREFIX); at >= 0; at = bytes.indexOf(ENCRYPTED_PREFIX, at + 1)) {
    const start = at + ENCRYPTED_PREFIX.length;
    const name = NAME.exec(bytes.toString('latin1', start, start + NAME_BYTES))?.[1];
    if (name && VALUE_FOLLOWS.test(bytes.toString('hex', Math.max(0, at - FRAME_BYTES), at))) names.add(name);
  }
}
