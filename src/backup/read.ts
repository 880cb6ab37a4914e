import { createHash } from 'node:crypto';
import { type FileHandle, open } from 'node:fs/promises';
import type { Decrypter } from 'age-encryption';
import { GarboardError } from '../errors/error.ts';
import { KIBIBYTE } from '../util/bytes.ts';
import { AGE_MAGIC, decrypt, type Plaintext } from './age.ts';
import { Archive } from './archive.ts';
import { checkBackup, readHead } from './check.ts';
import { decrypterOf } from './identities.ts';
import type { Backup, OpenOptions } from './opened.ts';
import { altered, refusal, unreadable } from './refusals.ts';

/** The bytes of a backup, which may be read more than once. */
export interface BackupSource {
  /** What errors call it. */
  label: string;
  open(): Promise<Opened>;
}

interface Opened extends Plaintext {
  encrypted: boolean;
  close(): Promise<void>;
}

interface Reading {
  archive: Archive;
  encrypted: boolean;
  fileSize: number;
  plainSize: number;
  close(): Promise<void>;
}

type Unlock = () => Promise<Decrypter>;

const CHUNK_BYTES = 64 * KIBIBYTE;

/** Proves in one streaming pass that the file is a whole backup. Nothing of it is written anywhere. */
export function openBackup(path: string, { identities = [], signal }: OpenOptions = {}): Promise<Backup> {
  return readBackup(fileSource(path), unlockerOf(identities, path), signal);
}

export function unlockerOf(identities: string[], label: string): Unlock {
  // Read once, since an identity may come through a pipe.
  let decrypter: Promise<Decrypter> | undefined;
  return () => {
    if (identities.length > 0) return (decrypter ??= decrypterOf(identities));
    const fix = 'Give the age identity file of one of its recipients, with --identity FILE.';
    throw refusal('identity-missing', `${label} is encrypted, and no identity was given`, fix);
  };
}

export async function readBackup(source: BackupSource, unlock: Unlock, signal?: AbortSignal): Promise<Backup> {
  const first = await startReading(source, unlock, signal);
  const contents = await checkBackup(first.archive, first.plainSize).finally(() => first.close());
  const { size, sha256 } = contents.snapshot;

  async function* read(): AsyncGenerator<Buffer> {
    const again = await startReading(source, unlock, signal);
    try {
      await readHead(again.archive);
      const hash = createHash('sha256');
      let held: Buffer | undefined;
      for await (const chunk of again.archive.content(size)) {
        if (held) yield held;
        hash.update(chunk);
        held = chunk;
      }
      if (hash.digest('hex') !== sha256) throw altered(source.label, 'it changed after it was checked');
      if (held) yield held;
    } finally {
      await again.close();
    }
  }
  return { ...contents, encrypted: first.encrypted, size: first.fileSize, snapshot: { ...contents.snapshot, read } };
}

async function startReading(source: BackupSource, unlock: Unlock, signal?: AbortSignal): Promise<Reading> {
  const raw = await source.open();
  try {
    const plain = raw.encrypted ? await decrypt(raw, await unlock(), source.label) : raw;
    const archive = new Archive(untilAborted(plain.chunks, signal), source.label);
    const close = (): Promise<void> => archive.close().finally(() => raw.close());
    return { archive, encrypted: raw.encrypted, fileSize: raw.size, plainSize: plain.size, close };
  } catch (error) {
    await raw.close();
    throw error;
  }
}

export const fileSource = (path: string, label = path): BackupSource => ({ label, open: () => openFile(path) });

async function openFile(path: string): Promise<Opened> {
  const fail = (cause: unknown): never => {
    throw unreadable('backup-unreadable', path, cause);
  };
  const file = await open(path).catch(fail);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) {
      throw new GarboardError('backup-unreadable', `${path} is not a regular file`, {
        fix: 'Give the path of one backup file, not a folder or a pipe.',
      });
    }
    const { buffer: start } = await file.read(Buffer.alloc(AGE_MAGIC.length), 0, AGE_MAGIC.length, 0).catch(fail);
    const encrypted = start.toString('latin1') === AGE_MAGIC;
    return { chunks: chunksOf(file, fail), size: stats.size, encrypted, close: () => file.close() };
  } catch (error) {
    await file.close();
    throw error;
  }
}

export async function* chunksOf(file: FileHandle, fail: (cause: unknown) => never): AsyncGenerator<Buffer> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await file
      .read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, position)
      .catch(fail);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

async function* untilAborted(chunks: AsyncIterable<Buffer>, signal?: AbortSignal): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    signal?.throwIfAborted();
    yield chunk;
  }
}
