import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { openHelm } from '../../../src/addons/helm.ts';
import { observeAddons } from '../../../src/addons/observe.ts';
import { openArtifactStore } from '../../../src/artifacts/store/open.ts';
import { gatherAddons } from '../../../src/bundle/addons.ts';
import { addonsOf } from '../../../src/desired/addons/addon.ts';
import { addonImageRef } from '../../../src/render/files.ts';
import { HELM_VERSIONS } from '../../../src/versions/tools.ts';
import { HELM_3, helm, helmProgram, startChartRepository, writeChart } from '../../support/charts.ts';
import { naming } from '../../support/failures.ts';
import { startRegistry } from '../../support/registry.ts';
import { readImage, temporaryFolder } from '../../unit/artifacts/fixtures.ts';
import { privateCa, serveTls } from '../../unit/artifacts/private-ca.ts';
import { publishedImage } from '../../unit/artifacts/published-image.ts';
import { siteIn, smallBundle } from '../../unit/bundle/fixtures.ts';
import { folder as keys } from '../../unit/site/helpers.ts';

const HTPASSWD = 'ada:$2b$04$cW8NQYUcZRtiTHKrbAuTCucjc8bg7wB1tvgCJWnXqQHBV6XvXBxnu';
// The machine's cache may have a chart from an earlier server on the same port.
const CHARTS = randomUUID();
const signal = new AbortController().signal;
const authority = privateCa(keys);
const { tls } = authority;
const image = publishedImage('app', 'oci').amd64;
let repository: Awaited<ReturnType<typeof startChartRepository>>;
let plain: Awaited<ReturnType<typeof startRegistry>>;
let guarded: typeof plain;

beforeAll(async () => {
  repository = await startChartRepository(['1.0.0'], 'ada:hunter2');
  plain = await startRegistry();
  await helm('push', repository.archiveOf('1.0.0'), `${plain.url.replace('http', 'oci')}/${CHARTS}`, '--plain-http');
  for (const blob of [image.config, ...image.layers]) await plain.pushBlob('team/app', blob);
  await plain.pushManifest('team/app', '1', image.manifest);
  guarded = await startRegistry({ tls, htpasswd: HTPASSWD, storage: plain.storage });
});
afterAll(async () => {
  repository?.stop();
  await guarded?.stop();
  await plain?.stop();
});

/** Each call is another command. */
async function open(text: string, folder = temporaryFolder()) {
  const loaded = await siteIn(folder, text.includes('artifacts:') ? text : `artifacts: { source: packages }\n${text}`);
  const { site } = loaded;
  const lockFile = join(folder, 'site.lock.json');
  const store = openArtifactStore({ ...site.artifacts, lockFile, onProgress() {} });
  const charts = openHelm(site, store, temporaryFolder(), signal);
  const wanted = async () => (await observeAddons({ site, helm: charts, settled: new Set() })).wanted?.web;
  return { loaded, store, charts, wanted, lockFile, addon: addonsOf(site)[0] };
}

const OBJECTS = ['Secret', 'ConfigMap', 'Service', 'Deployment'].map((kind) => ({
  object: `${kind} web`,
  reason: 'new',
}));
const FETCHED = expect.objectContaining({ changes: OBJECTS.map((each) => expect.objectContaining(each)) });
const loginAt = (host: string, password = 'hunter2') =>
  `registries: { "${host}": { username: ada, password: ${password}, ca: ${join(keys, 'ca.crt')} } }`;
const fromRepository = (more = '') =>
  `addons: { web: { repository: "${repository.url}", chart: web, version: 1.0.0${more} } }`;

test('Helm 3 names a repository that refuses the login too', async () => {
  const { store, wanted } = await open(`${loginAt(repository.host, 'wrong')}\n${fromRepository()}`);
  await helmProgram(HELM_3, store);
  expect((await wanted())?.error).toMatch(/web 1\.0\.0[^]*401/);
});

test('a repository that refuses the login, or lacks the version, is named with the cause', async () => {
  expect((await (await open(`${loginAt(repository.host, 'wrong')}\n${fromRepository()}`)).wanted())?.error).toMatch(
    /web 1\.0\.0[^]*401/,
  );
  const missing = await open(`${loginAt(repository.host)}\n${fromRepository().replace('1.0.0', '9.0.0')}`);
  expect((await missing.wanted())?.error).toMatch(/"web" matching 9\.0\.0 not found/);
});

test('a chart comes from a repository with a login, once, and is held to the lock file', async () => {
  const [text, folder] = [`${loginAt(repository.host)}\n${fromRepository()}`, temporaryFolder()];
  const first = await open(text, folder);
  expect(await first.wanted()).toMatchObject({ isCurrent: false, changes: OBJECTS });
  const requests = repository.requests.length;
  expect((await (await open(text, folder)).wanted())?.changes).toHaveLength(4);
  expect(repository.requests).toHaveLength(requests);
  writeFileSync(
    first.lockFile,
    readFileSync(first.lockFile, 'utf8').replace(/(web\.tgz": ")\w+/, `$1${'0'.repeat(64)}`),
  );
  expect((await (await open(text, folder)).wanted())?.error).toEqual(naming('web.tgz', first.lockFile, '0'.repeat(64)));
});

test('a chart comes from an OCI registry with a login and a private CA', async () => {
  const { host } = new URL(guarded.url);
  const addon = `addons: { web: { chart: "oci://${host}/${CHARTS}/web", version: 1.0.0 } }`;
  expect((await (await open(addon)).wanted())?.error).toContain('certificate');
  expect(await (await open(`${loginAt(host)}\n${addon}`)).wanted()).toMatchObject({ changes: OBJECTS });
});

test('a local chart is known by its files, and its faults are shown with no secret', async () => {
  const chart = writeChart('1.0.0');
  const text = `addons: { web: { path: ${chart}, secretValues: { password: open-sesame } } }`;
  const recipe = async () => open(text).then(({ charts, addon }) => charts.recipeOf(addon));
  const before = await recipe();
  writeFileSync(join(chart, '.values.yaml.swp'), '');
  expect(await recipe()).toBe(before);
  appendFileSync(join(chart, 'templates/all.yaml'), '{{ fail (print "bad " .Values.password) }}');
  expect(await recipe()).not.toBe(before);
  expect((await (await open(text)).wanted())?.error).toMatch(/render web.*all\.yaml.*bad \(masked\)/);
});

const HELMS = [HELM_3, HELM_VERSIONS.packages];

describe.each(HELMS)('Helm %s', (pin) => {
  async function wantedWith(text: string) {
    const { store, wanted } = await open(text);
    await helmProgram(pin, store);
    return wanted();
  }
  const chartAt = (url: string) => `addons: { web: { repository: "${url}", chart: web, version: 1.0.0 } }`;

  test('takes a chart from a repository whose certificate is not to be checked', async () => {
    const server = await serveTls(authority, repository.listener);
    const login = `registries: { "${new URL(server).host}": { username: ada, password: hunter2, insecure: true } }`;
    const url = server + new URL(repository.url).pathname;
    expect(await wantedWith(`${login}\n${chartAt(url)}`)).toEqual(FETCHED);
  });

  test("follows a repository's index to a registry with a login and a private CA", async () => {
    const { host } = new URL(guarded.url);
    const web = [{ apiVersion: 'v2', name: 'web', version: '1.0.0', urls: [`oci://${host}/${CHARTS}/web:1.0.0`] }];
    const index = JSON.stringify({ apiVersion: 'v1', entries: { web } });
    const server = await serveTls(authority, (_request, response) => response.end(index));
    const trust = `trustedCas: [${join(keys, 'ca.crt')}]`;
    expect(await wantedWith(`${trust}\n${loginAt(host)}\n${chartAt(`${server}/${randomUUID()}`)}`)).toEqual(FETCHED);
  });

  test("does not ask the operator's keychain for a login", async () => {
    const bin = temporaryFolder();
    for (const name of ['pass', 'secretservice', 'osxkeychain'])
      writeFileSync(join(bin, `docker-credential-${name}`), '#!/bin/sh\necho locked; exit 1\n', { mode: 0o755 });
    vi.stubEnv('PATH', `${bin}:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    const addon = `addons: { web: { chart: "oci://${new URL(guarded.url).host}/${randomUUID()}/web", version: 1.0.0 } }`;
    const wanted = await wantedWith(`trustedCas: [${join(keys, 'ca.crt')}]\n${addon}`);
    expect(wanted?.error).toContain('basic credential not found');
  });

  test('gets values as they were written, also with characters that YAML takes for line breaks', async () => {
    const chart = writeChart('1.0.0');
    writeFileSync(join(chart, 'templates/all.yaml'), 'sent: {{ .Values.greeting | b64enc }}');
    const [greeting, written] = ['a \x85 b \u2028 c\x7f', String.raw`"a \x85 b \u2028 c\x7f"`];
    const { store, charts, addon } = await open(
      `addons: { web: { path: ${chart}, values: { greeting: ${written} } } }`,
    );
    await helmProgram(pin, store);
    expect(await charts.render(addon, {})).toContain(Buffer.from(greeting).toString('base64'));
  });
});

test.each(HELMS)("a bundle carries Helm %s, the chart and the pods' images, and then needs no server", async (pin) => {
  const addons = fromRepository(', values: { image: "registry.example.com/team/app:1" }');
  const mirror = `"registry.example.com": { mirrors: ["${plain.url}"] }, "${repository.host}"`;
  const { loaded, store } = await open(
    `${loginAt(repository.host).replace(`"${repository.host}"`, mirror)}\n${addons}`,
  );
  if (pin === HELM_3) await helmProgram(pin, store);
  const gathering = {
    source: 'packages' as const,
    architectures: ['amd64' as const],
    upgradeFrom: undefined,
    signal,
    onProgress() {},
  };
  const { files, images } = await gatherAddons(loaded, store, { ...gathering, scratch: temporaryFolder() });
  expect(images).toEqual(['registry.example.com/team/app:1']);
  expect(files[0].path).toContain(`artifacts/helm/${pin}/`);

  const { path } = await smallBundle({ images }, files);
  const requests = repository.requests.length;
  const beyond = await open(`artifacts: { bundle: ${path} }\n${addons}`);
  expect(await beyond.wanted()).toMatchObject({ changes: OBJECTS });
  expect(repository.requests).toHaveLength(requests);
  const archive = await beyond.store.fetchExtra(addonImageRef('registry.example.com/team/app:1', 'amd64'), () =>
    Promise.reject(new Error('fetched')),
  );
  expect(readImage(archive.path)).toMatchObject({
    name: images?.[0],
    layers: image.layers.map(({ content }) => content),
  });
  const other = await open(`artifacts: { bundle: ${path} }\n${addons.replace('1.0.0', '1.1.0')}`);
  expect((await other.wanted())?.error).toMatch(/artifacts\/chart\/1\.1\.0/);
});
