import { GarboardError } from '../../errors/error.ts';
import { sha256OfFile } from '../../system/digest.ts';

/** Reads a bare digest, `digest  name` lines, or such lines inside a PGP signature. */
export function publishedDigestOf(checksums: string, fileName: string): string | undefined {
  const text = checksums.trim();
  if (/^[0-9a-f]{64}$/i.test(text)) return text.toLowerCase();
  for (const [, digest, name] of text.matchAll(/^([0-9a-f]{64})[ \t]+\*?(\S+)/gim)) {
    if (name?.split('/').at(-1) === fileName) return digest?.toLowerCase();
  }
  return undefined;
}

export async function checkDigest(path: string, published: string, url: string): Promise<void> {
  const actual = await sha256OfFile(path);
  if (actual === published) return;
  throw new GarboardError('checksum-mismatch', `${url} does not match its published checksum`, {
    evidence: `published:  ${published}\ndownloaded: ${actual}`,
    fix: 'Run the command again. If it fails the same way, the server or a proxy has a damaged or altered copy.',
  });
}
