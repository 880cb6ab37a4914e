import type { Contents } from './check.ts';

// Apart from the reader, since the library's types may name no package that is bundled.

export interface Backup extends Contents {
  encrypted: boolean;
  /** Of the file, in bytes. */
  size: number;
  snapshot: Contents['snapshot'] & {
    /** Streams it from the file again. If the file has changed, this throws before the last chunk. */
    read(): AsyncIterable<Buffer>;
  };
}

export interface OpenOptions {
  /** Paths of age identity files. */
  identities?: string[];
  signal?: AbortSignal;
}
