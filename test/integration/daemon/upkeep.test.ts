import { generateKeyPairSync, randomUUID, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import type { CertificateSpec } from '../../../src/cluster/keys.ts';
import type { RecordedHost } from '../../../src/cluster/record.ts';
import { CERTIFICATE_NAMES, CERTIFICATES } from '../../../src/cluster/upkeep/certificates.ts';
import { lockThrough } from '../../../src/daemon/upkeep/core-host/lock-line.ts';
import { call, type Line, openCall, remoteSigner } from '../../../src/daemon/upkeep/renewal/call.ts';
import type { Lease } from '../../../src/host/host.ts';
import { pki } from '../../../src/pki/pki.ts';
import { DAY_MS, MINUTE_MS } from '../../../src/util/time.ts';
import { clusterWith } from '../../unit/render/fixtures.ts';
import { CP1, CP2, identitySpec, pemOf, startSigner, W1, W2 } from './upkeep-signer.ts';

const [KEYS, OTHER_KEYS] = await Promise.all([pki.createKeys(), pki.createKeys()]);
const PUBLIC_KEY = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  .publicKey.export({ type: 'spki', format: 'pem' })
  .toString();
const EVERYTHING = Object.fromEntries(CERTIFICATE_NAMES.map((name) => [name, PUBLIC_KEY]));
const NOT_AN_IDENTITY = "it does not take this host's identity";

let signer: Awaited<ReturnType<typeof startSigner>>;
beforeEach(async () => void (signer = await startSigner(KEYS)));
afterEach(() => {
  signer.server.closeAllConnections();
  signer.server.close();
});

const lineOf = async (host: RecordedHost, spec = identitySpec(host), lifetimeMs = DAY_MS) =>
  signer.lineFrom(host, await pemOf(KEYS, spec, lifetimeMs));
const checkIn = (line: Line, more = {}) =>
  remoteSigner(line).checkIn({ clock: Date.now(), expires: Date.now() + DAY_MS, ...more });
const sign = (line: Line) => remoteSigner(line).sign(EVERYTHING);
const holder = () => ({ runId: randomUUID(), operator: 'ada', command: 'defragment etcd', since: 'noon' });

async function namesGiven(line: Line) {
  const entries = Object.entries(await sign(line)).map(([name, pem]) => {
    const { subject, subjectAltName = '' } = new X509Certificate(pem);
    return [name, `${subject.replaceAll('\n', ' ')} ${subjectAltName}`.trim()];
  });
  return Object.fromEntries(entries);
}

async function expectNothing(line: Line, reason: string) {
  await expect(checkIn(line)).rejects.toThrow(reason);
  await expect(sign(line)).rejects.toThrow(reason);
  await expect(lockThrough(line, holder())).rejects.toThrow('could not acquire the lock');
  expect(signer.holders).toEqual([]);
}

async function post(line: Line, path: string, body: string) {
  const sent = (await openCall(line, path)).on('error', () => {});
  const [response] = (await once(sent.end(body), 'response')) as [IncomingMessage];
  await text(response);
  return response.statusCode;
}

test("a worker that asks for every certificate gets a worker's, in its own name", async () => {
  expect(await namesGiven(await lineOf(W1))).toEqual({
    identity: 'O=garboard:serial:0 CN=garboard:host:w1 IP Address:127.0.0.21',
    kubelet: 'O=system:nodes CN=system:node:w1 DNS:w1, IP Address:127.0.0.21',
    'kubelet-client': 'O=system:nodes CN=system:node:w1',
    'kube-proxy-client': 'CN=system:kube-proxy',
    routes: 'CN=garboard:routes',
    policy: 'CN=garboard:policy',
    speaker: 'CN=garboard:speaker',
    agent: 'CN=garboard:agent:w1 IP Address:127.0.0.21',
    metrics: 'CN=garboard:metrics IP Address:127.0.0.21',
  });
});

test("a certificate is for the caller's key, from the cluster's CA, for the record's lifetime, and no CA", async () => {
  const cert = new X509Certificate((await sign(await lineOf(W1))).kubelet ?? '');
  expect(cert.publicKey.export({ type: 'spki', format: 'pem' })).toBe(PUBLIC_KEY);
  expect([cert.verify(new X509Certificate(KEYS.authorities.cluster.cert).publicKey), cert.ca]).toEqual([true, false]);
  expect(Math.abs(Date.parse(cert.validTo) - Date.now() - DAY_MS)).toBeLessThan(MINUTE_MS);
});

test('nothing in a request names another host, address or group, or sets the dates', async () => {
  const line = await lineOf(W1);
  const wish = { name: 'w2', ip: W2.ip, roles: ['control-plane'], group: 'system:masters' };
  const plain = await namesGiven(line);
  for (const body of [{ ...EVERYTHING, ...wish }, { kubelet: { publicKey: PUBLIC_KEY, ...wish } }])
    expect(await post(line, '/certificates', JSON.stringify(body))).toBe(403);
  const terms = await checkIn(line, { ...wish, clock: Date.now() + 900 * DAY_MS, lifetimeMs: 900 * DAY_MS });
  expect(Math.abs(terms.now - Date.now())).toBeLessThan(MINUTE_MS);
  expect(await namesGiven(line)).toEqual(plain);
  const certs = await call<{ kubelet: string }>(line, '/certificates?name=w2&group=system:masters', EVERYTHING);
  expect(new X509Certificate(certs.kubelet).subject).toBe('O=system:nodes\nCN=system:node:w1');
});

test('a certificate in place of a key lends none of its names', async () => {
  const admin = await pki.issue(KEYS, CERTIFICATES.admin.spec(CP1, clusterWith()), DAY_MS);
  const { kubelet = '' } = await remoteSigner(await lineOf(W1)).sign({ kubelet: admin.cert });
  expect(new X509Certificate(kubelet).subject).toBe('O=system:nodes\nCN=system:node:w1');
});

test.each([W2, CP2])("the identity of $name counts for nothing from w1's address", async (host) => {
  await expectNothing(await lineOf(W1, identitySpec(host)), NOT_AN_IDENTITY);
});

test.each([
  ['at an address that it no longer has', { ...W1, ip: '127.0.0.23' }],
  ['that the record does not list', { ...W1, name: 'w9' }],
])('a host %s gets nothing', async (_name, host) => {
  await expectNothing(await lineOf(host), `its record does not list ${host.name} at that address`);
});

test('a removal counts at once', async () => {
  const line = await lineOf(W1);
  await checkIn(line);
  signer.record.hosts = [CP1, CP2, W2];
  await expectNothing(line, 'its record does not list w1');
});

test("no other certificate that a host holds is an identity, not even a control-plane host's", async () => {
  const host = { ...W1, roles: [...CP1.roles, ...W1.roles] };
  for (const name of CERTIFICATE_NAMES.filter((each) => each !== 'identity'))
    await expectNothing(await lineOf(W1, CERTIFICATES[name].spec(host, clusterWith())), NOT_AN_IDENTITY);
});

test.each<[string, Partial<CertificateSpec>]>([
  ['with no address, as from garboard kubeconfig', { names: [] }],
  ['with no serial', { group: undefined }],
  ["from etcd's CA", { authority: 'etcd' }],
  ["from the front proxy's CA", { authority: 'frontProxy' }],
])("a certificate in a host's name %s gets nothing", async (_name, change) => {
  await expectNothing(await lineOf(W1, { ...identitySpec(W1), ...change }), NOT_AN_IDENTITY);
});

test.each([W1, CP2])("another cluster's $name gets nothing", async (host) => {
  await expectNothing(signer.lineFrom(host, await pemOf(OTHER_KEYS, identitySpec(host))), NOT_AN_IDENTITY);
});

test('a caller with no certificate gets nothing', async () => {
  const sent = request({ host: CP1.ip, port: signer.port, path: '/report', rejectUnauthorized: false, agent: false });
  const [response] = (await once(sent.end(), 'response')) as [IncomingMessage];
  expect([response.statusCode, await text(response)]).toEqual([403, expect.stringContaining(NOT_AN_IDENTITY)]);
});

test('of expired identities, only the last that the host showed is renewed', async () => {
  const [older, last] = [await lineOf(W1, undefined, -MINUTE_MS), await lineOf(W1, undefined, 10 * MINUTE_MS)];
  await expectNothing(older, 'its identity has expired');
  await checkIn(last);
  vi.spyOn(signer.host.lookout, 'now').mockReturnValue(Date.now() + 3 * DAY_MS);
  await expectNothing(older, 'its identity has expired');
  expect(await sign(last)).toHaveProperty('identity');
});

test('an older identity that is still valid does not make itself the last', async () => {
  const [older, last] = [await lineOf(W1, undefined, 10 * MINUTE_MS), await lineOf(W1, undefined, DAY_MS)];
  await checkIn(last);
  await checkIn(older);
  vi.spyOn(signer.host.lookout, 'now').mockReturnValue(Date.now() + 3 * DAY_MS);
  await expectNothing(older, 'its identity has expired');
});

test('an identity from before rotate certificates gets nothing, and a new one gets the new serial', async () => {
  signer.record.certificateSerial = 1;
  await expectNothing(await lineOf(W1), 'from before a rotation');
  expect((await namesGiven(await lineOf(W1, identitySpec(W1, 1)))).identity).toContain('O=garboard:serial:1 ');
});

test('a worker can neither take the lock nor read a report', async () => {
  const line = await lineOf(W1);
  await expect(lockThrough(line, holder())).rejects.toThrow('could not acquire the lock');
  expect(await call(line, '/report', {})).toEqual({ unlistedAt: { epoch: 1, serial: 1 } });
  expect(signer.holders).toEqual([]);
});

test('a core host takes the lock in its own name, and holds it until it lets go or its connection ends', async () => {
  const line = await lineOf(CP2);
  const first = (await lockThrough(line, holder())) as Lease;
  expect(await lockThrough(line, holder())).toMatchObject({
    heldBy: { operator: 'the daemon on cp2', automatic: true },
  });
  expect(first.isHeld()).toBe(true);
  await first.release();
  const second = (await lockThrough(line, holder())) as Lease;
  signer.server.closeAllConnections();
  await expect.poll(() => second.isHeld(), { timeout: 20_000 }).toBe(false);
  const third = (await lockThrough(line, holder())) as Lease;
  expect(third.isHeld()).toBe(true);
  await Promise.all([second.release(), third.release()]);
});

test.each([
  ['of another cluster', OTHER_KEYS, CP1],
  ['with the name of another host', KEYS, { ...CP2, ip: CP1.ip }],
  ['for another address', KEYS, { ...CP1, ip: CP2.ip }],
])('a host sends nothing to a signer whose identity is %s', async (_name, keys, host) => {
  signer.own.identity = await pemOf(keys, identitySpec(host));
  const heard = vi.fn<() => void>();
  signer.server.on('request', heard);
  await expect(sign(await lineOf(W1))).rejects.toThrow('its certificate is not from a CA that this host trusts');
  expect(heard).not.toHaveBeenCalled();
});

test('bad requests are refused, and the server goes on', async () => {
  const line = await lineOf(CP2);
  const bodies = [
    '',
    '{',
    'null',
    '[]',
    '"a"',
    '{"clock":-1,"expires":1e300}',
    '{"kubelet":"no key"}',
    '{"kubelet":7}',
  ];
  const lock = `/lock?holder=${encodeURIComponent('{"runId":"$(id)","command":"a","since":"b"}')}`;
  for (const path of ['/check-in', '/certificates', '/lock', '/lock?holder=%7B', lock, '/other', '//'])
    for (const body of bodies) expect([path, body, await post(line, path, body)]).toEqual([path, body, 403]);
  // It may close the connection before the answer is read.
  expect(await post(line, '/check-in', ' '.repeat(1e6)).catch(() => 403)).toBe(403);

  const halfSent = (await openCall(line, '/check-in')).on('error', () => {});
  const arrived = once(signer.server, 'request');
  halfSent.write('{"clock":');
  await arrived;
  halfSent.destroy();
  const notTls = connect(signer.port, CP1.ip).on('error', () => {});
  await new Promise((resolve) => notTls.end('GET / HTTP/1.1\r\n\r\n').resume().on('close', resolve));

  expect(await checkIn(line)).toMatchObject({ lifetimeMs: DAY_MS });
  expect(signer.holders).toEqual([]);
});

test("a worker's fault reaches the signer as one short line", async () => {
  const heard = vi.spyOn(signer.host.signing, 'checkIn');
  await checkIn(await lineOf(W1), { fault: `a\n\u001b[2Jb ${'x'.repeat(900)}` });
  expect(heard.mock.calls[0][1].fault).toMatch(/^a \[2Jb x{293}$/);
});
