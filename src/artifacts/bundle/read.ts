import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { GarboardError, isSystemError } from '../../errors/error.ts';
import { whyUnreadable } from '../../system/files.ts';
import { BLOCK, fileHeaderIn, spaceFor } from '../../system/tar.ts';
import { MEBIBYTE } from '../../util/bytes.ts';
import {
  CHECKSUMS,
  checksumsOf,
  damaged,
  type ListedFile,
  MANIFEST,
  type Manifest,
  parseManifest,
} from './manifest.ts';

export interface Member extends ListedFile {
  /** Of its content in the bundle. */
  offset: number;
}

export interface Bundle {
  path: string;
  size: number;
  manifest: Manifest;
  members: Map<string, Member>;
}

const MAX_TEXT_BYTES = 16 * MEBIBYTE;

/** Reads the manifest and each header, and skips the contents: a bundle of any size opens at once. */
export async function openBundle(path: string): Promise<Bundle> {
  try {
    const file = await open(path);
    return await readIndex(file, path).finally(() => file.close());
  } catch (error) {
    throw asUnreadable(path, error);
  }
}

/** Throws, after the last chunk, unless the content has the manifest's digest. */
export async function* contentOf({ path }: Bundle, member: Member, signal?: AbortSignal): AsyncGenerator<Buffer> {
  const hash = createHash('sha256');
  const range = { start: member.offset, end: member.offset + member.size - 1 };
  try {
    for await (const chunk of member.size > 0
      ? createReadStream(path, { ...range, highWaterMark: MEBIBYTE, signal })
      : []) {
      hash.update(chunk);
      yield chunk;
    }
  } catch (error) {
    throw asUnreadable(path, error);
  }
  if (hash.digest('hex') !== member.sha256) throw damaged(path, `${member.path} does not match its digest`);
}

async function readIndex(file: FileHandle, path: string): Promise<Bundle> {
  const { size } = await file.stat();
  let position = 0;

  async function bytesAt(offset: number, length: number): Promise<Buffer> {
    if (offset + length > size) throw damaged(path, `it is truncated at ${size} bytes`);
    return (await file.read(Buffer.alloc(length), 0, length, offset)).buffer;
  }

  /** Steps over the next member, which must bear this name, and says where its content is. */
  async function next(name: string): Promise<{ offset: number; size: number }> {
    const header = fileHeaderIn(await bytesAt(position, BLOCK));
    if (header?.path !== name) throw damaged(path, `expected the file ${name} at byte ${position}`);
    const found = { offset: position + BLOCK, size: header.size ?? 0 };
    position += spaceFor(found.size);
    return found;
  }

  async function nextText(name: string): Promise<Buffer> {
    const { offset, size } = await next(name);
    if (size > MAX_TEXT_BYTES) throw damaged(path, `${name} is too large`);
    return bytesAt(offset, size);
  }

  if (size < BLOCK || fileHeaderIn(await bytesAt(0, BLOCK))?.path !== MANIFEST) {
    throw new GarboardError(
      'not-a-bundle',
      `${path} is not a bundle: it is not an uncompressed tar archive that starts with ${MANIFEST}`,
      {
        fix: 'Use a file that garboard bundle wrote. If the file was compressed later, decompress it first.',
      },
    );
  }
  const text = await nextText(MANIFEST);
  const manifest = parseManifest(text.toString(), path);
  if ((await nextText(CHECKSUMS)).toString() !== checksumsOf(text, manifest.files)) {
    throw damaged(path, `${MANIFEST} and ${CHECKSUMS} do not match`);
  }
  const members = new Map<string, Member>();
  for (const listed of manifest.files) {
    const { offset, size } = await next(listed.path);
    if (size !== listed.size) throw damaged(path, `${listed.path} has ${size} bytes, not ${listed.size}`);
    members.set(listed.path, { ...listed, offset });
  }
  // tar would unpack a further member, which no digest covers.
  if ((await bytesAt(position, 2 * BLOCK)).some(Boolean))
    throw damaged(path, `it contains data that ${MANIFEST} does not list`);
  return { path, size, manifest, members };
}

function asUnreadable(path: string, error: unknown): unknown {
  if (!isSystemError(error)) return error;

  return new GarboardError('bundle-unreadable', `cannot read the bundle ${path}: ${whyUnreadable(error)}`, {
    fix: 'Check the path, or make the file with garboard bundle.',
    cause: error,
  });
}
