import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Agent } from 'undici';
import { expect, onTestFinished, test } from 'vitest';
import { type S3Client, s3Client } from '../../../src/s3/client.ts';
import { uploadFile } from '../../../src/s3/upload.ts';
import { saved, sha256 } from '../backup/fixtures.ts';

// What a real MinIO cannot be made to do. `integration/backup/s3.test.ts` has the rest.

type Listener = (...args: Parameters<RequestListener>) => unknown;
const credentials = { accessKeyId: 'id', secretAccessKey: 's' };

async function bucketOf(listener: Listener): Promise<string> {
  const server = createServer((...args) => void listener(...args)).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/bucket`;
}

async function clientOf(listener: Listener): Promise<S3Client> {
  return s3Client({ url: await bucketOf(listener), prefix: 'k8s/', region: 'eu-west-1' }, credentials, new Agent());
}

const error = (code: string, more = ''): string =>
  `<?xml version="1.0"?>\n \n<Error><Code>${code}</Code>${more}</Error>`;
const listing = (inner: string): string => `<ListBucketResult>${inner}</ListBucketResult>`;

test.each([
  [503, 'SlowDown'],
  [400, 'RequestTimeout'],
  [200, 'InternalError'],
])('an upload that meets %i %s is sent again, whole and with its digests signed', async (status, code) => {
  const seen: unknown[] = [];
  const client = await clientOf(async (request, response) => {
    const { authorization, 'content-length': length, 'x-amz-content-sha256': digest } = request.headers;
    const count = seen.push([
      request.url,
      await text(request),
      length,
      digest,
      request.headers['content-md5'],
      authorization,
    ]);
    if (count === 1) response.writeHead(status).end(error(code));
    else response.end();
  });
  await client.upload('a.age', saved('data'));
  const signed = expect.stringMatching(
    /\/eu-west-1\/s3\/aws4_request, SignedHeaders=content-md5;host;x-amz-content-sha256;/,
  );
  const attempt = ['/bucket/k8s/a.age', 'data', '4', sha256(Buffer.from('data')), 'jXd/OF09/siBXSD3SWAm3A==', signed];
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

test.each([
  [301, { 'x-amz-bucket-region': 'ap-south-1' }, error('PermanentRedirect')],
  [400, {}, error('AuthorizationHeaderMalformed', '<Region>ap-south-1</Region>')],
])("a %i for the wrong region names the bucket's", async (status, headers, answer) => {
  const client = await clientOf((_request, response) => response.writeHead(status, headers).end(answer));
  await expect(client.list('a')).rejects.toThrow('the bucket is in the region ap-south-1');
});

test("a host whose clock is wrong signs with the server's time", async () => {
  const client = await clientOf(({ headers }, response) =>
    String(headers['x-amz-date']).startsWith('20010203T04')
      ? response.end(listing('<Contents><Key>k8s/a</Key><Size>1</Size></Contents>'))
      : response.writeHead(403, { date: 'Sat, 03 Feb 2001 04:05:06 GMT' }).end(error('RequestTimeTooSkewed')),
  );
  expect(await client.list('a')).toEqual([{ name: 'a', size: 1 }]);
});

test.each([
  ['fails', 400, error('InvalidPart'), 'HTTP 400 InvalidPart'],
  ['is never confirmed', 200, ' \n ', 'did not confirm'],
])('an upload in parts that %s is aborted', async (_what, status, answer, reason) => {
  const seen: string[] = [];
  const url = await bucketOf(async (request, response) => {
    const body = await text(request);
    seen.push(`${request.method} ${request.url} ${body.replace(/(<[^>]*>)+/g, ' ')}`.trim());
    if (body.startsWith('<Complete')) response.writeHead(status).end(answer);
    else if (request.method === 'POST') response.end('<UploadId>1+2</UploadId>');
    else response.writeHead(200, { etag: `"${body}"` }).end();
  });
  const access = { region: 'eu-west-1', credentials, dispatcher: new Agent() };
  await expect(uploadFile(access, `${url}/a`, saved('abcdef'), 3)).rejects.toThrow(reason);
  expect(seen).toEqual([
    'POST /bucket/a?uploads=',
    'PUT /bucket/a?uploadId=1%2B2&partNumber=1 abc',
    'PUT /bucket/a?uploadId=1%2B2&partNumber=2 def',
    'POST /bucket/a?uploadId=1%2B2  1 "abc" 2 "def"',
    'DELETE /bucket/a?uploadId=1%2B2',
  ]);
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
