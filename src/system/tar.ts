import { createReadStream, createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { Header, type HeaderData } from 'tar/header';
import { Pax } from 'tar/pax';
import { MEBIBYTE } from '../util/bytes.ts';

export type TarEntry =
  | { path: string; type: 'Directory'; mode: number }
  | { path: string; type: 'SymbolicLink'; target: string }
  | {
      path: string;
      type: 'File';
      mode: number;
      content: Buffer | { from: string };
      xattrs?: Record<string, string>;
      mtime?: Date;
    };

export const BLOCK = 512;

/** The bytes that an entry of this size takes in a tar, with its header. */
export const spaceFor = (size: number): number => BLOCK + Math.ceil(size / BLOCK) * BLOCK;

/** Undefined unless the block is the whole header of a plain file. */
export function fileHeaderIn(block: Buffer): Header | undefined {
  try {
    const header = new Header(block);
    return header.cksumValid && header.type === 'File' ? header : undefined;
  } catch {
    return undefined;
  }
}

/** The same entries give the same bytes: nothing of this machine, such as a time or an owner, gets in. */
export async function writeTar(path: string, entries: TarEntry[]): Promise<void> {
  await pipeline(tarChunks(entries), createWriteStream(path));
}

export async function* tarChunks(entries: TarEntry[]): AsyncGenerator<Buffer> {
  for (const entry of entries) yield* encode(entry);
  yield Buffer.alloc(2 * BLOCK);
}

async function* encode(entry: TarEntry): AsyncGenerator<Buffer> {
  const { path, type } = entry;
  if (type === 'Directory') return yield header({ path, type, mode: entry.mode });
  if (type === 'SymbolicLink') return yield header({ path, type, mode: 0o777, linkpath: entry.target });
  const { content, mode, xattrs, mtime } = entry;
  if (xattrs) {
    const records = Buffer.from(Object.entries(xattrs).map(xattrRecord).join(''), 'latin1');
    yield header({ path: `PaxHeader/${path}`, type: 'ExtendedHeader', mode, size: records.length });
    yield* [records, padding(records.length)];
  }
  const size = Buffer.isBuffer(content) ? content.length : (await stat(content.from)).size;
  yield header({ path, type, mode, size, mtime });
  yield* Buffer.isBuffer(content) ? [content] : createReadStream(content.from, { highWaterMark: MEBIBYTE });
  yield padding(size);
}

function header({ mtime = new Date(0), ...data }: HeaderData): Buffer {
  const block = Buffer.alloc(BLOCK);
  const needsPax = new Header({ uid: 0, gid: 0, size: 0, mtime, ...data }).encode(block);
  // A size that is too large for the header's digits is written in binary, which needs no record.
  const hasLongName = needsPax && new Header(block).path !== data.path;
  return hasLongName ? Buffer.concat([new Pax({ path: data.path }).encode(), block]) : block;
}

/** A PAX record starts with its own length, the digits included. */
function xattrRecord([name, value]: [string, string]): string {
  const body = ` SCHILY.xattr.${name}=${value}\n`;
  const digits = String(body.length + String(body.length).length).length;
  return `${body.length + digits}${body}`;
}

function padding(size: number): Buffer {
  return Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
}
