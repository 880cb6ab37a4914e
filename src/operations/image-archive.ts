import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { list } from 'tar/list';
import { GarboardError, messageOf } from '../errors/error.ts';
import type { Payload } from '../host/host.ts';
import { sha256OfFile } from '../system/digest.ts';

/** Read to its end before any host is contacted. */
export async function openImageArchive(file: string, signal?: AbortSignal): Promise<Payload> {
  const invalid = (why: string): GarboardError =>
    new GarboardError('invalid-image-archive', `${file} ${why}`, {
      fix: 'Give a tar file written by docker save, podman save, crane pull or ctr images export.',
    });
  let hasIndex = false;
  await list({
    file,
    strict: true,
    onReadEntry({ path }) {
      hasIndex ||= /^(\.\/)?(index|manifest)\.json$/.test(path);
    },
  }).catch((error: unknown) => {
    throw invalid(`cannot be read as an archive: ${messageOf(error)}`);
  });
  if (!hasIndex) throw invalid('contains no image: it has neither index.json nor manifest.json');
  const [{ size }, sha256] = await Promise.all([stat(file), sha256OfFile(file, signal)]);
  return { size, sha256, read: () => createReadStream(file, { highWaterMark: 1 << 20 }) };
}
