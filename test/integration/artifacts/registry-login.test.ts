import type { RequestListener } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { registryOf } from '../../../src/artifacts/upstream/access.ts';
import { Secret } from '../../../src/util/secret.ts';
import { failure, naming } from '../../support/failures.ts';
import { machine, readImage, serve, temporaryFolder } from '../../unit/artifacts/fixtures.ts';
import { privateCa, serveTls } from '../../unit/artifacts/private-ca.ts';
import { publishedImage } from '../../unit/artifacts/published-image.ts';

const PAUSE = { component: 'pause', version: '3.10.1', arch: 'amd64', file: 'image.tar' } as const;
const LOGIN = { username: 'ada', password: new Secret('${PASSWORD}', 'hunter2') };
const BASIC = `Basic ${btoa('ada:hunter2')}`;
const { manifest, config, layers } = publishedImage('pause', 'oci').amd64;

/** Answers every request with the part of the image that it names. */
const image: RequestListener = ({ url = '' }, response) =>
  response.end(([config, ...layers].find(({ descriptor }) => url.endsWith(descriptor.digest)) ?? manifest).content);
const redirect =
  (to: string): RequestListener =>
  ({ url }, response) =>
    response.writeHead(307, { location: to + url }).end();
const guarded =
  (challenge: string, wanted: string, next: RequestListener): RequestListener =>
  (request, response) =>
    request.headers.authorization === wanted
      ? next(request, response)
      : response.writeHead(401, { 'www-authenticate': challenge }).end();

/** A server that notes the login of each request. */
async function witness(listener: RequestListener) {
  const logins: unknown[] = [];
  const url = await serve((request, response) => {
    logins.push(request.headers.authorization);
    listener(request, response);
  });
  return { url, logins };
}
const tokens: RequestListener = (_, response) => response.end('{"token": "granted"}');

const pull = (url: string, entry: object, more = {}) =>
  machine(url)
    .open({ registries: { [new URL(url).host]: entry }, ...more })
    .fetch(PAUSE);

test('answers a Basic challenge, and keeps the login from the server that it is sent on to', async () => {
  const storage = await witness(image);
  const url = await serve(guarded('Basic realm="test"', BASIC, redirect(storage.url)));
  expect(readImage((await pull(url, LOGIN)).path).layers).toHaveLength(2);
  expect(storage.logins).toEqual([undefined, undefined, undefined, undefined]);
});

test("gives the login to the registry's token service, once", async () => {
  const service = await witness(tokens);
  const url = await serve(guarded(`Bearer realm="${service.url}/token"`, 'Bearer granted', image));
  await pull(url, LOGIN);
  expect(service.logins).toEqual([BASIC]);
});

test('does not answer the challenge of a server that it was redirected to', async () => {
  const service = await witness(tokens);
  const other = await witness(guarded(`Bearer realm="${service.url}/token"`, 'Bearer granted', image));
  await expect(pull(await serve(redirect(other.url)), LOGIN)).rejects.toMatchObject(
    failure('download-failed', 'HTTP 401'),
  );
  expect([other.logins, service.logins]).toEqual([[undefined], []]);
});

test('does not send the login of a TLS registry to a plain token service', async () => {
  const authority = privateCa(temporaryFolder());
  const service = await witness(tokens);
  const url = await serveTls(authority, guarded(`Bearer realm="${service.url}/token"`, 'Bearer granted', image));
  await expect(pull(url, { ...LOGIN, ca: authority.ca })).rejects.toMatchObject(
    failure('registry-unusable', `${service.url}/token`),
  );
  expect(service.logins).toEqual([]);
});

test('says so when the token service refuses the login', async () => {
  const service = await serve(guarded('Basic', 'another login', tokens));
  const url = await serve(guarded(`Bearer realm="${service}/token"`, 'Bearer granted', image));
  await expect(pull(url, LOGIN)).rejects.toMatchObject({
    code: 'registry-login',
    message: naming(' ada', 'HTTP 401'),
  });
});

test('insecure does not reach the server that a registry redirects to', async () => {
  const authority = privateCa(temporaryFolder());
  const storage = await serveTls(authority, image);
  const url = await serveTls(authority, redirect(storage));
  await expect(pull(url, { insecure: true })).rejects.toThrow('unable to verify the first certificate');
  await expect(pull(url, { insecure: true }, { trustedCas: [authority.ca] })).resolves.toBeDefined();
});

test("a site's CAs add to NODE_EXTRA_CA_CERTS", async () => {
  const folder = temporaryFolder();
  const url = await serveTls(privateCa(folder), image);
  vi.stubEnv('NODE_EXTRA_CA_CERTS', `${folder}/ca.crt`);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(pull(url, { ca: privateCa(temporaryFolder()).ca })).resolves.toBeDefined();
});

test.each([
  [{}, 'registry.k8s.io', 'https://registry.k8s.io/', ''],
  [{ imagePrefix: 'r.example.com:5000/a/b' }, 'r.example.com:5000', 'https://r.example.com:5000/', 'a/b/'],
  [{ imagePrefix: 'r.example.com:443' }, 'r.example.com', 'https://r.example.com:443/', ''],
  [{ imageMirror: 'https://r.example.com/k8s' }, 'r.example.com:443', 'https://r.example.com/k8s/', ''],
])('%j uses the entry of %s', (settings, host, base, namespace) => {
  const registries = { 'other.example.com': { username: 'bob' }, [host]: { username: 'ada' } };
  expect(registryOf({ ...settings, registries })).toMatchObject({ username: 'ada', host, base, namespace });
});
