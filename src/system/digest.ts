import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { MEBIBYTE } from '../util/bytes.ts';

export const SHA256 = /^[0-9a-f]{64}$/;

export function sha256Of(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}

export async function sha256OfFile(path: string, signal?: AbortSignal): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path, { highWaterMark: MEBIBYTE, signal })) hash.update(chunk);
  return hash.digest('hex');
}
