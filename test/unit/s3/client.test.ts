import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Agent } from 'undici';
import { expect, onTestFinished, test } from 'vitest';
import { type S3Client, s3Client } from '../../../src/s3/client.ts';
import { saved, sha256 } from '../backup/fixtures.ts';

// What a real MinIO cannot be made to do. `integration/backup.test.ts` has the rest.

async function clientOf(listener: (...args: Parameters<RequestListener>) => unknown): Promise<S3Client> {
  const server = createServer((...args) => void listener(...args)).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/bucket`;
  return s3Client(
    { url, prefix: 'k8s/', region: 'eu-west-1' },
    { accessKeyId: 'id', secretAccessKey: 's' },
    new Agent(),
  );
}

const listing = (inner: string): string => `<ListBucketResult>${inner}</ListBucketResult>`;

test('an upload that a busy server refuses is sent again, whole and with its digest signed', async () => {
  const seen: unknown[] = [];
  const client = await clientOf(async (request, response) => {
    const { authorization, 'content-length': length, 'x-amz-content-sha256': digest } = request.headers;
    const count = seen.push([request.url, await text(request), length, digest, authorization]);
    response.writeHead(count === 1 ? 503 : 200).end();
  });
  await client.upload('a.age', saved('data'));
  const signed = expect.stringMatching(/\/eu-west-1\/s3\/aws4_request, SignedHeaders=host;x-amz-content-sha256;/);
  const attempt = ['/bucket/k8s/a.age', 'data', '4', sha256(Buffer.from('data')), signed];
  expect(seen).toEqual([attempt, attempt]);
});

test('a server that refuses an upload and hangs up is heard, once, and only its code is repeated', async () => {
  let requests = 0;
  const client = await clientOf((request, response) => {
    requests++;
    const answer = '<Error><Code>AccessDenied</Code><AWSAccessKeyId>id</AWSAccessKeyId></Error>';
    response.writeHead(403).end(answer, () => request.socket.destroy());
  });
  await expect(client.upload('a.age', saved(Buffer.alloc(20_000_000)))).rejects.toThrow(/^HTTP 403 AccessDenied$/);
  expect(requests).toBe(1);
});

test('a redirect is a failure, and is not followed', async () => {
  const client = await clientOf(({ url }, response) =>
    response.writeHead(url === '/moved' ? 200 : 307, { location: '/moved' }).end(),
  );
  await expect(client.remove('a.age')).rejects.toThrow('HTTP 307');
});

test('a listing goes on with its token, even past an empty page', async () => {
  const client = await clientOf(({ url = '' }, response) =>
    response.end(
      url.endsWith('&continuation-token=1%2B%26%2F%3D')
        ? listing('<IsTruncated>false</IsTruncated><Contents><Key>k8s/a&#39;&#x26;&lt;</Key><Size>12</Size></Contents>')
        : listing('<IsTruncated>true</IsTruncated><NextContinuationToken>1+&amp;/=</NextContinuationToken>'),
    ),
  );
  expect(await client.list('a')).toEqual([{ name: "a'&<", size: 12 }]);
});

test.each([
  ['<html>Sign in</html>', 'not a listing'],
  [listing('<IsTruncated>true</IsTruncated>'), 'no next page'],
])('%s does not pass for a whole listing', async (answer, reason) => {
  const client = await clientOf((_request, response) => response.end(answer));
  await expect(client.list('a')).rejects.toThrow(reason);
});
