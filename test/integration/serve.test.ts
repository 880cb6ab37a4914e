import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { pki } from '../../src/pki/pki.ts';
import type { Site } from '../../src/schema/site.ts';
import { PROVISIONERS } from '../../src/serve/callers.ts';
import { openCluster } from '../../src/serve/cluster.ts';
import { issueHostToken } from '../../src/serve/host-token.ts';
import { rateLimit } from '../../src/serve/rate-limit.ts';
import { ROUTES } from '../../src/serve/routes.ts';
import { PublicText } from '../../src/util/secret.ts';
import { Scenario } from '../model/scenario.ts';
import { Session } from '../model/session.ts';
import { type Asking, ca, clientOf, keys, serving, startService } from '../support/service.ts';
import { SITE } from '../unit/site/helpers.ts';

const SCRIPT = '/api/v1.0/join-scripts?hostname=n1&ip=192.0.2.90';
const admin = await clientOf({ group: PROVISIONERS });
const bearing = (token: string) => ({ headers: { 'x-auth-token': token } });
const tokenOf = (host: string, ms = 60_000, signer = keys) => bearing(issueHostToken(signer, host, Date.now() + ms));

/** The model is the cluster, and the keys and the server are real. */
async function service(serve: Site['serve'] = {}) {
  const { datacenter, site } = await Scenario.installed({ cp1: 'cew', w1: 'ws' });
  const started = await startService({
    trust: async () => ({ keys, site: { ...site, serve } }),
    async withCluster(work) {
      const cluster = await openCluster(new Session(datacenter, 'serve'), site);
      return work({ ...cluster, keys, world: { ...cluster.world, pki } as typeof cluster.world });
    },
  });
  const json = async (path: string, asking?: Asking) => {
    const { status, text } = await started.ask(path, asking);
    const body = JSON.parse(text);
    expect(body.code).toBe(status);
    return body;
  };
  return { ...started, json, datacenter };
}

const failure = (code: number, message: string) => ({
  status: 'Failure',
  code,
  message: expect.stringContaining(message),
});

test('health, versions and the OpenAPI document need no credential, and the document has every route', async () => {
  const { ask } = await service();
  expect(await ask('/api/v1.0/health')).toMatchObject({ status: 204, text: '' });
  expect(JSON.parse((await ask('/versions')).text)).toEqual({ 'v1.0': { path: '/api/v1.0', status: 'stable' } });
  const { paths } = JSON.parse((await ask('/api/v1.0/openapi.json')).text);
  const listed = Object.entries<object>(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { security }]) => [method.toUpperCase(), path, security?.length === 0]),
  );
  expect(listed).toEqual(ROUTES.map(({ method, path, callers }) => [method, path, callers === 'anyone']));
});

test("an error has Promenade's body", async () => {
  const message = expect.stringContaining('X-Auth-Token');
  expect(await (await service()).json(SCRIPT)).toEqual({
    kind: 'status',
    apiVersion: 'v1.0',
    metadata: {},
    status: 'Failure',
    message,
    reason: 'Unauthorized',
    details: { errorType: 'unauthenticated', errorCount: 1, messageList: [{ message, error: true }] },
    code: 401,
    retry: false,
  });
});

test('a script holds an hour-long certificate for one name and address, and no other key', async () => {
  const { ask, events } = await service();
  const { status, type, text } = await ask(
    `${SCRIPT}&design_ref=deckhand%2Bhttps://design.example.com/1`,
    tokenOf('n1'),
  );
  expect({ status, type }).toEqual({ status: 200, type: 'text/x-shellscript' });
  expect(text.match(/BEGIN PRIVATE KEY/g)).toHaveLength(1);
  expect(text).not.toContain(keys.authorities.cluster.key.split('\n')[1]);
  const { subject, subjectAltName, validTo, keyUsage } = new X509Certificate(/^CERT='([^']*)/m.exec(text)?.[1] ?? '');
  expect([subject, subjectAltName, keyUsage]).toEqual([
    'CN=garboard:joining:n1',
    'IP Address:192.0.2.90',
    ['1.3.6.1.5.5.7.3.2'],
  ]);
  expect(Math.round((Date.parse(validTo) - Date.now()) / 600_000)).toBe(6);
  expect(events).toMatchObject([{ event: 'script-issued', caller: 'token for n1', from: '127.0.0.1', name: 'n1' }]);
});

const stranger = await pki.createKeys();

test.each<[string, Asking, number, string]>([
  ["another host's token", tokenOf('n2'), 403, 'n2'],
  ['an expired token', tokenOf('n1', -5000), 401, 'expired'],
  ["another cluster's token", tokenOf('n1', 60_000, stranger), 401, 'CA'],
  ['an altered token', bearing(tokenOf('n2').headers['x-auth-token'].replace('n2', 'n1')), 401, 'CA'],
  ['a Keystone token with no Keystone', bearing('gAAAA'), 401, 'serve.keystone'],
  ["a kubelet's certificate", await clientOf({ group: 'system:nodes' }), 403, PROVISIONERS],
  ['an expired certificate', await clientOf({ group: PROVISIONERS }, -5000), 401, 'expired'],
  ["another CA's certificate", await clientOf({ group: PROVISIONERS }, 60_000, stranger), 401, 'CA'],
  ["etcd's certificate", await clientOf({ group: PROVISIONERS, authority: 'etcd' }), 401, 'CA'],
  ["a server's certificate", await clientOf({ group: PROVISIONERS, usages: ['server'] }), 401, 'CA'],
])('%s is refused and logged, and changes nothing', async (_what, asking, code, message) => {
  const { json, events, datacenter } = await service();
  const { objects } = datacenter.api;
  expect(await json(SCRIPT, asking)).toMatchObject(failure(code, message));
  expect(datacenter.api.objects).toBe(objects);
  expect(events).toMatchObject([
    { event: 'refused', status: code, code: code === 401 ? 'unauthenticated' : 'forbidden' },
  ]);
});

test('node-labels is for administrators, and takes only a map', async () => {
  const { json, datacenter } = await service();
  const put = (node: string, body: string, asking: Asking = admin) =>
    json(`/api/v1.0/node-labels/${node}`, { ...asking, method: 'PUT', body });
  expect(await put('cp1', '\uFEFF{"a": "b", "c": null}\r\n')).toMatchObject({ code: 200, status: 'Success' });
  expect(datacenter.api.nodes.cp1.labels.a).toBe('b');
  expect(await put('cp1', '{}', tokenOf('cp1'))).toMatchObject(failure(403, 'token'));
  for (const body of ['', '[]', '{"a": 1}', '{'])
    expect(await put('cp1', body)).toMatchObject(failure(400, 'JSON map'));
  expect(await put('constructor', '{}')).toMatchObject(failure(404, 'constructor'));
  expect(await put('a%2F..', '{}')).toMatchObject(failure(400, 'hostname'));
  expect(await put('cp1', ' '.repeat(2 ** 20 + 1))).toMatchObject(failure(413, '1 MiB'));
  datacenter.powerOff('cp1');
  expect(await put('cp1', '{}')).toMatchObject({ code: 503, retry: true });
});

test('validatedesign judges the body, and reads no address, file or variable', async () => {
  const { json } = await service();
  const post = (body: string) => json('/api/v1.0/validatedesign', { ...admin, method: 'POST', body });
  expect(await post(`\uFEFF${SITE.replaceAll('\n', '\r\n')}`)).toMatchObject({ code: 200, reason: 'Validation' });
  expect((await post(SITE.replace('192.0.2.21', 'w1'))).details).toMatchObject({
    errorCount: 1,
    messageList: [{ error: true, message: expect.stringMatching(/^7:17: hosts\[w1\]\.ip: .*"w1"/) }],
  });
  expect(await post('{"href": "https://design.example.com/1"}')).toMatchObject(failure(400, 'href'));
  // Read, this file would be found to hold no certificate.
  expect(await post(`${SITE}trustedCas: [/etc/passwd]`)).toMatchObject({ code: 200 });
  expect(JSON.stringify(await post(SITE.replace('prod', '${PATH}')))).toMatch(/"message":"\d+:\d+: [^"]*\bPATH\b/);
  expect(await post('')).toMatchObject({ code: 400 });
});

test('other paths and methods are told apart', async () => {
  const { json } = await service();
  expect(await json('/api/v1.0/nothing')).toMatchObject({ code: 404 });
  expect(await json(SCRIPT, { method: 'POST' })).toMatchObject({ code: 405 });
  expect(await json('/api/v1.0/artifacts/runc/..%2F..%2Fkeys.json', admin)).toMatchObject({ code: 404 });
});

test('an address gets 60 requests at once, and then one a second', async () => {
  let now = 0;
  const limit = rateLimit(() => now);
  for (let count = 0; count < 60; count++) limit('a');
  expect(() => limit('a')).toThrow(expect.objectContaining({ code: 'too-many-requests' }));
  limit('b');
  now = 1000;
  limit('a');
  expect(() => limit('a')).toThrow(expect.objectContaining({ code: 'too-many-requests' }));

  const { ask } = await service();
  const statuses = await Promise.all(Array.from({ length: 150 }, async () => (await ask(SCRIPT)).status));
  expect(new Set(statuses)).toEqual(new Set([401, 429]));
  expect((await ask('/api/v1.0/health')).status).toBe(204);
});

describe('with Keystone', () => {
  const ROLES = { 'admin-token': ['reader', 'Admin'], 'member-token': ['member'] };

  async function keystone() {
    const server = createServer(serving, ({ url, headers }, response) => {
      const token = String(headers['x-subject-token']);
      const isAsked = url?.startsWith('/identity/v3/auth/tokens') && headers['x-auth-token'] === token;
      const roles = ROLES[token]?.map((name) => ({ name }));
      response.statusCode = token === 'crash' || !isAsked ? 500 : roles ? 200 : 401;
      response.end(JSON.stringify({ token: { user: { id: 'u1', name: 'drydock' }, project: { id: 'p1' }, roles } }));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}/identity/v3`;
    return { url, role: 'admin', projectId: 'p1', ca: Object.assign(new PublicText('./ca.crt', ca), { expires: 0 }) };
  }

  test('only a token with the role gets a script', async () => {
    const { ask, json, events } = await service({ keystone: await keystone() });
    expect((await ask(SCRIPT, { headers: { authorization: 'Bearer admin-token' } })).status).toBe(200);
    expect(events).toMatchObject([{ caller: 'Keystone user drydock (u1)' }]);
    expect(await json(SCRIPT, bearing('member-token'))).toMatchObject(failure(403, 'role admin'));
    expect(await json(SCRIPT, bearing('other'))).toMatchObject(failure(401, 'Keystone'));
    expect(await json(SCRIPT, bearing('crash'))).toMatchObject(failure(503, 'HTTP 500'));
    expect(JSON.stringify(events)).not.toContain('-token');
  });

  test('another project, or a Keystone that is not trusted, lets nobody in', async () => {
    const settings = await keystone();
    const ask = async (change: object) =>
      (await service({ keystone: { ...settings, ...change } })).json(SCRIPT, bearing('admin-token'));
    expect(await ask({ projectId: 'p2' })).toMatchObject(failure(403, 'p2'));
    expect(await ask({ projectId: undefined })).toMatchObject(failure(403, 'projectId'));
    expect(await ask({ ca: undefined })).toMatchObject(failure(503, 'certificate'));
  });
});
