import type { Dispatcher } from 'undici';
import type { S3Credentials, S3Location, S3Object } from '../cluster/daemon/backup.ts';
import { readListingPage } from './answers.ts';
import { ask, send } from './request.ts';
import { uploadFile } from './upload.ts';

/** The objects under one prefix of a bucket. A name is a key without that prefix. */
export interface S3Client {
  /** Streams the file. */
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
  const access = { region, credentials, dispatcher };
  const urlOf = (name: string): string => `${url}/${(prefix + name).split('/').map(encodeURIComponent).join('/')}`;

  return {
    upload: (name, path) => uploadFile(access, urlOf(name), path),
    async list(stem) {
      const first = `${url}?list-type=2&prefix=${encodeURIComponent(prefix + stem)}`;
      const objects: S3Object[] = [];
      for (let next: string | undefined = first; next; ) {
        const page = readListingPage((await ask(access, { method: 'GET', url: next })).text);
        objects.push(...page.objects.map(({ key, size }) => ({ name: key.slice(prefix.length), size })));
        next = page.token && `${first}&continuation-token=${encodeURIComponent(page.token)}`;
      }
      return objects;
    },
    async *download(name) {
      yield* await send(access, { method: 'GET', url: urlOf(name) }, ({ body }) => Promise.resolve(body));
    },
    async remove(name) {
      await ask(access, { method: 'DELETE', url: urlOf(name) });
    },
  };
}
