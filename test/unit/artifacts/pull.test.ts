import { expect, test } from 'vitest';
import { failure } from '../../support/failures.ts';
import { machine, readImage, serve } from './fixtures.ts';
import { publishedImage } from './published-image.ts';

const PAUSE = { component: 'pause', version: '3.10.1', arch: 'amd64', file: 'image.tar' } as const;
const image = publishedImage('pause', 'docker');

/** Wants a bearer token, and redirects blobs to another server. */
async function registry(tokenAnswer: object = { token: 'anonymous' }) {
  const resources = new Map<string, string | Buffer>([['manifests/3.10.1', image.index.content]]);
  for (const { manifest, config, layers } of image.all) {
    resources.set(`manifests/${manifest.descriptor.digest}`, manifest.content);
    for (const { descriptor, content } of [config, ...layers]) resources.set(`blobs/${descriptor.digest}`, content);
  }
  const tokenRequests: string[] = [];
  const sentToStorage: unknown[] = [];
  const storage = await serve(({ url = '', headers }, response) => {
    sentToStorage.push(headers.authorization);
    response.end(resources.get(url.slice(1)));
  });
  const base: string = await serve(({ url = '', headers }, response) => {
    const resource = url.replace('/v2/pause/', '');
    if (url.startsWith('/token')) {
      tokenRequests.push(decodeURIComponent(url));
      response.end(JSON.stringify(tokenAnswer));
    } else if (headers.authorization !== 'Bearer anonymous') {
      response.writeHead(401, { 'www-authenticate': `Bearer realm="${base}/token",service="test"` }).end();
    } else if (resource.startsWith('blobs/')) {
      response.writeHead(307, { location: `${storage}/${resource}` }).end();
    } else {
      response.writeHead(resources.has(resource) ? 200 : 404).end(resources.get(resource));
    }
  });
  return { store: machine(base).open(), resources, tokenRequests, sentToStorage };
}

test.each(['token', 'access_token'])('gets a %s once, and keeps it from the blob store', async (field) => {
  const { store, tokenRequests, sentToStorage } = await registry({ [field]: 'anonymous' });
  const pulled = readImage((await store.fetch(PAUSE)).path);
  expect(pulled.name).toBe('localhost/garboard/pause:3.10.1');
  expect(pulled.layers).toEqual(image.amd64.layers.map(({ content }) => content));
  expect(tokenRequests).toEqual(['/token?service=test&scope=repository:pause:pull']);
  expect(sentToStorage).toEqual([undefined, undefined, undefined]);
});

test.each([
  ['is not accepted', { token: 'expired' }, failure('registry-login', 'HTTP 401')],
  ['is missing', {}, failure('registry-unusable', '/token')],
])('fails if the token %s', async (_, answer, expected) => {
  const { store, tokenRequests } = await registry(answer);
  await expect(store.fetch(PAUSE)).rejects.toMatchObject(expected);
  expect(tokenRequests).toHaveLength(1);
});

test.each([
  ['manifest', `manifests/${image.amd64.manifest.descriptor.digest}`],
  ['configuration', `blobs/${image.amd64.config.descriptor.digest}`],
  ['layer', `blobs/${image.amd64.layers[1].descriptor.digest}`],
])('refuses a %s that does not match its digest', async (_, resource) => {
  const { store, resources } = await registry();
  resources.set(resource, 'altered');
  await expect(store.fetch(PAUSE)).rejects.toMatchObject(failure('checksum-mismatch', resource));
});

test.each([
  ['an index without the platform', '{"manifests": []}', 'platform-missing'],
  ['an image for another platform', image.arm64.manifest.content, 'platform-missing'],
  ['a web page', '<html></html>', 'registry-unusable'],
])('refuses a tag that holds %s', async (_, content, code) => {
  const { store, resources } = await registry();
  resources.set('manifests/3.10.1', content);
  await expect(store.fetch(PAUSE)).rejects.toMatchObject({ code });
});
