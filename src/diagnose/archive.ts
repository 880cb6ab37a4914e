import { open, rm } from 'node:fs/promises';
import { posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { Header } from 'tar/header';
import { Pax } from 'tar/pax';
import { EXIT, GarboardError, messageOf } from '../errors.ts';

/** Texts by their path in the archive. */
export type Contents = Map<string, string>;

const BLOCK = 512;
const FOLDER = 'garboard-diagnosis';

/** Takes the name before `collect` runs, so that a bad one costs no wait. A failure leaves no file. */
export async function writeArchive<Result extends { contents: Contents }>(
  path: string,
  collect: () => Promise<Result>,
): Promise<Result> {
  const file = await open(path, 'wx', 0o600).catch((error: NodeJS.ErrnoException) => {
    const details = { fix: 'Name another file with --output.', exitCode: EXIT.invalid };
    throw error.code === 'EEXIST'
      ? new GarboardError('file-exists', `${path} already exists`, details)
      : new GarboardError('file-unwritable', `cannot write ${path}: ${messageOf(error)}`, details);
  });
  try {
    const result = await collect();
    await pipeline(blocksOf(result.contents), createGzip(), file.createWriteStream());
    return result;
  } catch (error) {
    await rm(path, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}

function* blocksOf(contents: Contents): Generator<Buffer> {
  const mtime = new Date();
  for (const [name, text] of contents) {
    // Hosts supply parts of these names, and none may lead out of the folder.
    const path = FOLDER + posix.normalize(`/${name}`);
    const [head, body] = [Buffer.alloc(BLOCK), Buffer.from(text)];
    const header = new Header({ path, type: 'File', mode: 0o600, uid: 0, gid: 0, size: body.length, mtime });
    if (header.encode(head)) yield new Pax({ path }).encode();
    yield Buffer.concat([head, body], BLOCK + Math.ceil(body.length / BLOCK) * BLOCK);
  }
  yield Buffer.alloc(2 * BLOCK);
}
