import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { afterAll, beforeEach, expect, inject, test } from 'vitest';
import { post } from '../../../src/daemon/upkeep/core-host/webhook.ts';
import { pki } from '../../../src/pki/pki.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { freePort } from '../../support/free-port.ts';

const TOKEN = 'T0KEN-b7f3a9';
const keys = await pki.createKeys();
const store = join(mkdtempSync(join(inject('scratch'), 'webhook-')), 'ca.crt');
writeFileSync(store, keys.authorities.cluster.cert);

const heard: object[] = [];
const spec = { authority: 'cluster', commonName: 'chat', usages: ['server'], names: ['127.0.0.1'] } as const;
const server = createServer(await pki.issue(keys, spec, DAY_MS), (request, response) => {
  const { method, url = '', headers } = request;
  void text(request).then((body) => {
    heard.push({ method, url, type: headers['content-type'], login: headers.authorization, body });
    return response.writeHead(Number(url.split('/')[1]), { location: '/200/moved' }).end(url);
  });
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const ADDRESS = `127.0.0.1:${(server.address() as AddressInfo).port}`;

beforeEach(() => void heard.splice(0));
afterAll(() => void server.close());

const send = (url: string, trustStores = [`${store}.absent`, store]) =>
  post({ url, format: 'text', proxyVariables: {}, trustStores }, { text: 'hello' });

test("it posts JSON with the URL's login, trusting the first store that the host has", async () => {
  await send(`https://ada:p%40ss@${ADDRESS}/200/${TOKEN}?room=ops`);
  const login = `Basic ${btoa('ada:p@ss')}`;
  const url = `/200/${TOKEN}?room=ops`;
  expect(heard).toEqual([{ method: 'POST', url, type: 'application/json', login, body: '{"text":"hello"}' }]);
});

test.each([
  ['an error', async () => send(`https://${ADDRESS}/503/${TOKEN}`), /answered 503/, 1],
  ['a redirect, which is not followed,', async () => send(`https://${ADDRESS}/307/${TOKEN}`), /answered 307/, 1],
  ['an unknown CA', async () => send(`https://${ADDRESS}/200/${TOKEN}`, []), /certificate/, 0],
  ['a closed port', async () => send(`https://a:${TOKEN}@127.0.0.1:${await freePort()}/${TOKEN}`), /ECONNREFUSED/, 0],
])('%s is a failure that does not repeat the URL', async (_name, attempt, reason, requests) => {
  const error = inspect(await attempt().catch((thrown: unknown) => thrown));
  expect(error).toMatch(reason);
  expect(error).not.toContain(TOKEN);
  expect(heard).toHaveLength(requests);
});
