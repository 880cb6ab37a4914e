import { createCipheriv, createDecipheriv, randomBytes, randomUUID } from 'node:crypto';
import { open, unlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { GarboardError, messageOf } from '../errors/error.ts';
import { AGE_MAGIC } from './age.ts';
import { type BackupSource, chunksOf } from './read.ts';
import { altered } from './refusals.ts';

/** It only hides. The backup's own digests find damage. */
const CIPHER = 'aes-256-ctr';

export interface Spool extends BackupSource {
  discard(): Promise<void>;
}

/**
 * Holds a fetched backup for as long as a restore needs it. The file has no name, and its key is only in memory, so not
 * even a kill leaves the cluster's keys on this disk.
 */
export async function spool(chunks: AsyncIterable<Buffer>, label: string, maxBytes: number): Promise<Spool> {
  const fail = (cause: unknown): never => {
    throw new GarboardError('backup-unreadable', `cannot keep ${label} in ${tmpdir()}: ${messageOf(cause)}`, {
      fix: 'Free some space there, or set TMPDIR to another folder.',
    });
  };
  const path = join(tmpdir(), `garboard-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600).catch(fail);
  const [key, iv] = [randomBytes(32), randomBytes(16)];
  let [size, start] = [0, ''];
  try {
    await unlink(path);
    const cipher = createCipheriv(CIPHER, key, iv);
    for await (const chunk of chunks) {
      size += chunk.length;
      if (size > maxBytes) throw altered(label, 'it is larger than it was listed');
      start += chunk.toString('latin1', 0, AGE_MAGIC.length - start.length);
      await writeFile(file, cipher.update(chunk)).catch(fail);
    }
  } catch (error) {
    await file.close();
    throw error;
  }
  async function* read(): AsyncGenerator<Buffer> {
    const decipher = createDecipheriv(CIPHER, key, iv);
    for await (const chunk of chunksOf(file, fail)) yield decipher.update(chunk);
  }
  const encrypted = start === AGE_MAGIC;
  return {
    label,
    open: () => Promise.resolve({ chunks: read(), size, encrypted, close: () => Promise.resolve() }),
    discard: () => file.close(),
  };
}
