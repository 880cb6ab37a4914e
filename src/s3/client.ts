import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import type { S3Credentials, S3Location, S3Object } from '../cluster/daemon/backup.ts';
import { sha256OfFile } from '../system/digest.ts';
import { readListingPage } from './answers.ts';
import { type S3Request, send } from './request.ts';

const REFUSAL_WAIT_MS = 1000;

/** The objects under one prefix of a bucket. A name is a key without that prefix. */
export interface S3Client {
  /** Streams the file, in one request. */
  upload(name: string, path: string): Promise<void>;
  /** Every object whose name starts with `stem`. */
  list(stem: string): Promise<S3Object[]>;
  /** Only the request is tried again: a download that breaks off throws. */
  download(name: string): AsyncIterable<Buffer>;
  remove(name: string): Promise<void>;
}

/** It reads no settings and no environment, so it works on a host and on the operator's machine alike. */
export function s3Client(
  { url, prefix, region }: S3Location,
  credentials: S3Credentials,
  dispatcher: Dispatcher,
): S3Client {
  const textOf = (what: S3Request): Promise<string> =>
    send({ region, credentials, dispatcher }, what, (answer) => answer.text());
  const urlOf = (name: string): string => `${url}/${(prefix + name).split('/').map(encodeURIComponent).join('/')}`;

  return {
    async upload(name, path) {
      const [{ size }, sha256] = await Promise.all([stat(path), sha256OfFile(path)]);
      const read = (): Readable => Readable.from(chunksOf(path), { objectMode: false });
      await textOf({ method: 'PUT', url: urlOf(name), body: { size, sha256, read } });
    },
    async list(stem) {
      const first = `${url}?list-type=2&prefix=${encodeURIComponent(prefix + stem)}`;
      const objects: S3Object[] = [];
      for (let next: string | undefined = first; next; ) {
        const page = readListingPage(await textOf({ method: 'GET', url: next }));
        objects.push(...page.objects.map(({ key, size }) => ({ name: key.slice(prefix.length), size })));
        next = page.token && `${first}&continuation-token=${encodeURIComponent(page.token)}`;
      }
      return objects;
    },
    async *download(name) {
      const request: S3Request = { method: 'GET', url: urlOf(name) };
      yield* await send({ region, credentials, dispatcher }, request, (answer) => Promise.resolve(answer));
    },
    async remove(name) {
      await textOf({ method: 'DELETE', url: urlOf(name) });
    },
  };
}

/**
 * A server that refuses an upload closes the connection, and a failed write would then hide its reason. undici has no
 * `Expect: 100-continue`, so a large file waits after its first chunk, which carries the headers.
 */
async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  let count = 0;
  for await (const chunk of createReadStream(path)) {
    if (++count === 2) await sleep(REFUSAL_WAIT_MS);
    yield chunk as Buffer;
  }
}
