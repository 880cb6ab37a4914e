import { createHash } from 'node:crypto';
import { stat, writeFile } from 'node:fs/promises';
import {
  CHECKSUMS,
  checksumsOf,
  FORMAT,
  type ListedFile,
  MANIFEST,
  type Manifest,
} from '../artifacts/bundle/manifest.ts';
import { sha256Of, sha256OfFile } from '../system/digest.ts';
import { type Output, requireFree, writeOutput } from '../system/output-file.ts';
import { type TarEntry, tarChunks } from '../system/tar.ts';
import { jsonText } from '../util/json.ts';

export interface BundleFile {
  path: string;
  content: Buffer | { from: string };
  isProgram?: boolean;
  /** Given when the file has just been hashed. */
  sha256?: string;
}

export interface Written {
  manifest: Manifest;
  size: number;
  sha256: string;
}

/** Gives the bundle the name `output` only once it is whole and on disk. */
export async function writeBundle(
  output: string,
  about: Omit<Manifest, 'format' | 'files'>,
  files: BundleFile[],
  signal?: AbortSignal,
): Promise<Written> {
  const listed: ListedFile[] = [];
  for (const file of files) listed.push(await listing(file, signal));
  const manifest: Manifest = { format: FORMAT, ...about, files: listed };
  const text = Buffer.from(jsonText(manifest));
  const head = [
    { path: MANIFEST, content: text },
    { path: CHECKSUMS, content: Buffer.from(checksumsOf(text, listed)) },
  ];
  const hash = createHash('sha256');
  async function* hashed(): AsyncGenerator<Buffer> {
    for await (const chunk of tarChunks([...head, ...files].map(entryOf))) {
      hash.update(chunk);
      yield chunk;
    }
  }

  const { size } = await writeOutput(bundleAt(output), (file) => writeFile(file, hashed(), { signal }));
  return { manifest, size, sha256: hash.digest('hex') };
}

const bundleAt = (path: string): Output => ({ path, what: 'a bundle' });

export const requireFreeOutput = (path: string): Promise<void> => requireFree(bundleAt(path));

async function listing({ path, content, sha256 }: BundleFile, signal?: AbortSignal): Promise<ListedFile> {
  if (Buffer.isBuffer(content)) return { path, size: content.length, sha256: sha256Of(content) };
  return { path, size: (await stat(content.from)).size, sha256: sha256 ?? (await sha256OfFile(content.from, signal)) };
}

function entryOf({ path, content, isProgram }: BundleFile): TarEntry {
  return { path, type: 'File', mode: isProgram ? 0o755 : 0o644, content };
}
