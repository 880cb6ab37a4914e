import { setTimeout as sleep } from 'node:timers/promises';
import { AwsV4Signer } from 'aws4fetch';
import { type Dispatcher, request } from 'undici';
import type { S3Credentials } from '../cluster/daemon/backup.ts';
import { messageOf } from '../errors/error.ts';
import { sha256Of } from '../system/digest.ts';
import { isErrorDocument, type Refusal, readRefusal } from './answers.ts';
import type { Body } from './body.ts';

const ATTEMPTS = 3;
const PAUSE_MS = 1000;
/** undici counts this from the last data that was sent, so it does not limit the length of an upload. */
const STALL_MS = 120_000;

export interface S3Access {
  region: string;
  credentials: S3Credentials;
  /** Chooses the proxy and the CAs. */
  dispatcher: Dispatcher;
}

export interface S3Request {
  method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  url: string;
  body?: Body;
}

class RefusalError extends Error {
  readonly refusal: Refusal;

  constructor({ statusCode, headers }: Dispatcher.ResponseData, text: string) {
    const refusal = readRefusal(statusCode, headers, text);
    super(refusal.message);
    this.refusal = refusal;
  }
}

/** For a request whose answer is short. */
export function ask(access: S3Access, what: S3Request): Promise<{ text: string; etag: string }> {
  return send(access, what, async (answer) => {
    const text = await answer.body.text();
    if (isErrorDocument(text)) throw new RefusalError(answer, text);
    return { text, etag: String(answer.headers.etag ?? '') };
  });
}

/** Sends a signed request, and gives a successful answer to `read`. It follows no redirect. */
export async function send<Result>(
  access: S3Access,
  what: S3Request,
  read: (answer: Dispatcher.ResponseData) => Promise<Result>,
): Promise<Result> {
  let skewMs = 0;
  for (let attempt = 1; ; attempt++) {
    const headers = await signedHeaders(access, what, Date.now() + skewMs);
    try {
      const answer = await request(what.url, {
        method: what.method,
        headers,
        body: what.body?.read(),
        dispatcher: access.dispatcher,
        headersTimeout: STALL_MS,
        bodyTimeout: STALL_MS,
      });
      if (answer.statusCode >= 300) throw new RefusalError(answer, await answer.body.text().catch(() => ''));
      return await read(answer);
    } catch (cause) {
      const refusal = cause instanceof RefusalError ? cause.refusal : undefined;
      // For a name with several addresses, the error itself has no message.
      if (attempt === ATTEMPTS || refusal?.isTransient === false)
        throw new Error(messageOf(cause instanceof AggregateError ? cause.errors[0] : cause), { cause });
      if (refusal?.serverTime) skewMs = refusal.serverTime - Date.now();
    }
    await sleep(PAUSE_MS * attempt);
  }
}

async function signedHeaders(
  { region, credentials }: S3Access,
  { method, url, body }: S3Request,
  now: number,
): Promise<Record<string, string>> {
  // With the digest signed, the server refuses a body that was damaged on the way. S3 takes none of unknown length.
  const headers = {
    'x-amz-content-sha256': body?.sha256 ?? sha256Of(''),
    ...(body && { 'content-length': String(body.size), 'content-md5': body.md5 }),
  };
  const datetime = new Date(now).toISOString().replace(/[:-]|\.\d+/g, '');
  const signer = new AwsV4Signer({ ...credentials, service: 's3', region, method, url, headers, datetime });
  const signed = await signer.sign().catch(() => {
    // The cause would repeat the key.
    throw new Error('backup.s3.accessKeyId has a character that HTTP does not allow');
  });
  return Object.fromEntries(signed.headers);
}
