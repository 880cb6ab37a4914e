import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { Secret } from '../../../src/util/secret.ts';
import { failure, naming } from '../../support/failures.ts';
import { startRegistry } from '../../support/registry.ts';
import { startTinyproxy } from '../../support/tinyproxy.ts';
import { machine, readImage } from '../../unit/artifacts/fixtures.ts';
import { privateCa } from '../../unit/artifacts/private-ca.ts';
import { publishedImage } from '../../unit/artifacts/published-image.ts';
import { KUBELET, KUBELET_PATH, program, releaseSite } from '../../unit/artifacts/release-site.ts';

const PAUSE = { component: 'pause', version: '3.10.1', arch: 'amd64', file: 'image.tar' } as const;
const HTPASSWD = 'ada:$2b$04$cW8NQYUcZRtiTHKrbAuTCucjc8bg7wB1tvgCJWnXqQHBV6XvXBxnu';
const LOGIN = { username: 'ada', password: new Secret('${PASSWORD}', 'hunter2') };
const image = publishedImage('pause', 'oci').amd64;
const layers = image.layers.map(({ content }) => content);

const folder = mkdtempSync(join(tmpdir(), 'garboard-private-'));
const { ca, tls } = privateCa(folder);
let plain: Awaited<ReturnType<typeof startRegistry>>;
let guarded: typeof plain;
let proxy: Awaited<ReturnType<typeof startTinyproxy>>;

beforeAll(async () => {
  plain = await startRegistry();
  for (const repository of ['pause', 'team/k8s/pause']) {
    for (const blob of [image.config, ...image.layers]) await plain.pushBlob(repository, blob);
  }
  // The tags differ, so that a pull shows which repository it read.
  await plain.pushManifest('team/k8s/pause', '3.10.1', image.manifest);
  await plain.pushManifest('pause', '3.9', image.manifest);
  guarded = await startRegistry({ tls, htpasswd: HTPASSWD, storage: plain.storage });
  proxy = await startTinyproxy('gate', 'sesame');
});
afterEach(() => void vi.unstubAllEnvs());
afterAll(async () => {
  await Promise.all([guarded?.stop(), proxy?.stop()]);
  await plain?.stop();
  rmSync(folder, { recursive: true });
});

async function pull({ url }: { url: string }, entry: object, more = {}) {
  const { host } = new URL(url);
  const settings = { imageMirror: undefined, imagePrefix: `${host}/team/k8s`, registries: { [host]: entry }, ...more };
  return readImage((await machine(url).open(settings).fetch(PAUSE)).path);
}

test.each([
  ['its own CA', { ...LOGIN, ca }, {}],
  ['a CA in trustedCas', LOGIN, { trustedCas: [ca] }],
  ['insecure', { ...LOGIN, insecure: true }, {}],
])('pulls under a prefix, with a login and %s', async (_, entry, more) => {
  expect(await pull(guarded, entry, more)).toMatchObject({ name: 'localhost/garboard/pause:3.10.1', layers });
});

test('an imageMirror uses the same entry', async () => {
  const store = machine(guarded.url).open({ registries: { [new URL(guarded.url).host]: { ...LOGIN, ca } } });
  expect(readImage((await store.fetch({ ...PAUSE, version: '3.9' })).path).layers).toEqual(layers);
});

test('an insecure registry may speak plain HTTP', async () => {
  expect((await pull(plain, { insecure: true })).layers).toEqual(layers);
});

test.each([
  ['no CA', LOGIN, failure('download-failed', '3.10.1: unable to verify the first certificate'), 'trustedCas'],
  ['no login', { ca }, failure('registry-login', 'authentication'), 'registries."127.0.0.1:'],
  [
    'a wrong password',
    { ...LOGIN, ca, password: new Secret('', 'hunter3') },
    failure('registry-login', ' ada'),
    'team/k8s/pause',
  ],
])('says what to do with %s', async (_, entry, expected, fix) => {
  const error = await pull(guarded, entry).catch((thrown) => thrown);
  expect(error).toMatchObject({ ...expected, fix: naming(fix) });
  expect(inspect(error, { depth: null })).not.toContain('hunter');
});

test('pulls through a tunnel of HTTPS_PROXY, unless NO_PROXY has the host', async () => {
  vi.stubEnv('HTTPS_PROXY', `http://gate:sesame@${proxy.address}`);
  expect((await pull(guarded, { ...LOGIN, ca })).layers).toEqual(layers);
  const requests = proxy.requests();
  expect(requests).toContain(`CONNECT ${new URL(guarded.url).host}`);
  await expect(pull(guarded, LOGIN)).rejects.toThrow('unable to verify the first certificate');

  const before = proxy.requests().length;
  vi.stubEnv('NO_PROXY', '127.0.0.1');
  expect((await pull(guarded, { ...LOGIN, ca })).layers).toEqual(layers);
  expect(proxy.requests()).toHaveLength(before);
});

test('downloads a release through http_proxy, also after a redirect', async () => {
  const site = await releaseSite();
  vi.stubEnv('http_proxy', `http://gate:sesame@${proxy.address}`);
  const { path } = await machine(site.url).open().fetch(KUBELET);
  expect(readFileSync(path, 'utf8')).toBe(program('kubelet', 'amd64'));
  expect(proxy.requests().filter((line) => line.startsWith('GET') && line.endsWith(KUBELET_PATH))).toHaveLength(2);
});

test.each([
  ['HTTPS_PROXY', 'gate:wrong-sesame@'],
  ['HTTPS_PROXY', ''],
  ['HTTP_PROXY', 'gate:wrong-sesame@'],
  ['HTTP_PROXY', ''],
])('names %s and hides its login when the proxy refuses %j', async (variable, login) => {
  vi.stubEnv(variable, `http://${login}${proxy.address}`);
  const { url } = variable === 'HTTP_PROXY' ? plain : guarded;
  const error = await machine(url)
    .open()
    .fetch(KUBELET)
    .catch((thrown) => thrown);
  expect(error.message).toMatch(/^(?!.*attempts).* HTTP 40[17]$/);
  expect(error.fix).toContain(variable);
  expect(inspect(error, { depth: null })).not.toContain('sesame');
});
