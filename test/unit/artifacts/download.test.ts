import { readFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { type DownloadOptions, download } from '../../../src/artifacts/upstream/download.ts';
import { failure } from '../../support/failures.ts';
import { serve, temporaryFolder } from './fixtures.ts';

const retryPolicy = { attempts: 3, stallMs: 30_000, pauseMs: 0 };

const whole: RequestListener = (_, response) => response.end('0123456789');
const hang: RequestListener = (_, response) => response.writeHead(200, { 'content-length': 10 }).write('0123');
const cut: RequestListener = (request, response) => hang(request, response);
const status =
  (code: number, headers = {}, body = ''): RequestListener =>
  (_, response) =>
    response.writeHead(code, headers).end(body);

/** Gives each request the next answer, and the last one from then on. */
async function downloading(answers: RequestListener[], options: DownloadOptions = {}) {
  const ranges: (string | undefined)[] = [];
  let afterArrival = () => {};
  const url = await serve((request, response) => {
    const answer = answers[ranges.push(request.headers.range) - 1] ?? answers.at(-1);
    // An earlier cut would race with the client, which drops what it has not read yet.
    afterArrival = () => answer === cut && request.socket.end();
    answer(request, response);
  });
  const progress = (bytes, total) => {
    options.progress?.(bytes, total);
    afterArrival();
  };
  const path = join(temporaryFolder(), 'file');
  const content = download(url, path, { retryPolicy, ...options, progress }).then(() => readFileSync(path, 'utf8'));
  return { url, ranges, content };
}

test('counts resumed bytes towards the whole', async () => {
  const seen: unknown[] = [];
  const rest = status(206, { 'content-range': 'bytes 4-9/10', 'content-length': 6 }, '456789');
  const { content } = await downloading([cut, rest], { progress: (bytes, total) => seen.push(`${bytes}/${total}`) });
  expect(await content).toBe('0123456789');
  expect(seen).toEqual(['4/10', '10/10']);
});

test.each([
  ['ignores the range', [cut, whole], [undefined, 'bytes=4-']],
  ['refuses the range', [cut, status(416), whole], [undefined, 'bytes=4-', undefined]],
  [
    'sends another range',
    [cut, status(206, { 'content-range': 'bytes 2-9/10' }, '23456789'), whole],
    [undefined, 'bytes=4-', undefined],
  ],
  ['is busy at first', [status(503), status(429), whole], [undefined, undefined, undefined]],
])('gets the file from a server that %s', async (_, answers, expected) => {
  const { content, ranges } = await downloading(answers);
  expect(await content).toBe('0123456789');
  expect(ranges).toEqual(expected);
});

test('gives up on a download that is cut every time', async () => {
  const { content, ranges, url } = await downloading([cut]);
  await expect(content).rejects.toMatchObject(failure('download-failed', url, '3 attempts', 'other side closed'));
  expect(ranges).toHaveLength(3);
});

test.each([
  ['before the headers', () => {}],
  ['in the body', hang],
])('gives up on a stall %s', async (_, answer) => {
  const { content } = await downloading([answer], { retryPolicy: { ...retryPolicy, stallMs: 50 } });
  await expect(content).rejects.toMatchObject(failure('download-failed', '3 attempts', '0.05 s'));
});

test('does not repeat a request that was refused', async () => {
  const { content, ranges, url } = await downloading([status(403)]);
  await expect(content).rejects.toMatchObject(failure('download-failed', url, 'HTTP 403'));
  expect(ranges).toHaveLength(1);
});

test('stops when told to, with no further attempt', async () => {
  const controller = new AbortController();
  const progress = () => controller.abort(new Error('interrupted'));
  const { content, ranges } = await downloading([hang], { signal: controller.signal, progress });
  await expect(content).rejects.toThrow(/^interrupted$/);
  expect(ranges).toHaveLength(1);
});
