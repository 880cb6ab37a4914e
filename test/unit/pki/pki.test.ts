import { createPrivateKey, sign, verify, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect, createServer } from 'node:tls';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { type CertificateSpec, clusterKeysSchema } from '../../../src/cluster/keys.ts';
import { pki } from '../../../src/pki/pki.ts';
import { DAY_MS } from '../../../src/util/time.ts';

const SERVER_AUTH = '1.3.6.1.5.5.7.3.1';
const CLIENT_AUTH = '1.3.6.1.5.5.7.3.2';
const AUTHORITIES = ['cluster', 'etcd', 'frontProxy'] as const;

const keys = await pki.createKeys();
const authorities = AUTHORITIES.map((name) => new X509Certificate(keys.authorities[name].cert));
const issue = (spec: Partial<CertificateSpec> = {}) =>
  pki.issue(keys, { authority: 'cluster', commonName: 'someone', usages: ['client'], ...spec }, DAY_MS);
const certificate = async (spec: Partial<CertificateSpec> = {}) => new X509Certificate((await issue(spec)).cert);

afterEach(() => vi.useRealTimers());

test('a cluster has three self-signed CAs, each with its own name and key', () => {
  expect(authorities.map(({ subject }) => subject)).toEqual(['CN=kubernetes', 'CN=etcd-ca', 'CN=front-proxy-ca']);
  expect(new Set(AUTHORITIES.map((name) => keys.authorities[name].key)).size).toBe(3);
  for (const [index, ca] of authorities.entries()) {
    expect(ca.ca).toBe(true);
    expect(ca.verify(ca.publicKey)).toBe(true);
    expect(ca.checkPrivateKey(createPrivateKey(keys.authorities[AUTHORITIES[index]].key))).toBe(true);
  }
});

test('the token keys are a pair, the encryption key fits secretbox, and all survive being stored', () => {
  const token = Buffer.from('token');
  const { key, publicKey } = keys.serviceAccount;
  expect(verify('sha256', token, publicKey, sign('sha256', token, key))).toBe(true);
  expect(keys.encryption.map(({ secret }) => Buffer.from(secret, 'base64').length)).toEqual([32]);
  expect(clusterKeysSchema.parse(JSON.parse(JSON.stringify(keys)))).toEqual(keys);
});

test.each(AUTHORITIES)('a leaf of the %s CA chains to that one only, and is no CA', async (authority) => {
  const { cert, key } = await issue({ authority });
  const leaf = new X509Certificate(cert);
  const expected = AUTHORITIES.map((name) => name === authority);
  expect(authorities.map((ca) => leaf.verify(ca.publicKey))).toEqual(expected);
  expect(authorities.map((ca) => leaf.checkIssued(ca))).toEqual(expected);
  expect(leaf.checkPrivateKey(createPrivateKey(key))).toBe(true);
  expect(leaf.ca).toBe(false);
});

test('addresses become IP names and the rest DNS names', async () => {
  const leaf = await certificate({ names: ['cp1', '192.0.2.11', '*.example.com', '1.example.com'] });
  expect(leaf.subjectAltName).toBe('DNS:cp1, IP Address:192.0.2.11, DNS:*.example.com, DNS:1.example.com');
  expect((await certificate()).subjectAltName).toBeUndefined();
});

test('a certificate has just the usages that were asked for', async () => {
  expect((await certificate({ usages: ['client'] })).keyUsage).toEqual([CLIENT_AUTH]);
  expect((await certificate({ usages: ['server'] })).keyUsage).toEqual([SERVER_AUTH]);
  expect((await certificate({ usages: ['server', 'client'] })).keyUsage).toEqual([SERVER_AUTH, CLIENT_AUTH]);
});

test('serial numbers are positive and differ', async () => {
  const serials = [(await certificate()).serialNumber, (await certificate()).serialNumber];
  expect(serials[0]).toMatch(/^[0-7][0-9A-F]{31}$/);
  expect(serials[0]).not.toBe(serials[1]);
});

test('certificates are valid from an hour ago, also when they end after 2049', async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: new Date('2045-06-01T12:00:00Z') });
  const validity = (pem: string) => {
    const { validFrom, validTo } = new X509Certificate(pem);
    return [validFrom, validTo].map((time) => new Date(time).toISOString());
  };
  const [{ cert, expires }, later] = [await issue(), await pki.createKeys()];
  expect(validity(cert)).toEqual(['2045-06-01T11:00:00.000Z', '2045-06-02T12:00:00.000Z']);
  expect(expires).toBe(Date.parse('2045-06-02T12:00:00Z'));
  expect(validity(later.authorities.etcd.cert)).toEqual(['2045-06-01T11:00:00.000Z', '2055-05-30T12:00:00.000Z']);
  expect(later.uid).not.toBe(keys.uid);
});

test.each(['w1,O=system:masters', 'w1, O=system:masters', 'w1+O=system:masters', 'w1/O=system:masters'])(
  'the name %s adds no group',
  async (commonName) => {
    const { subject } = (await certificate({ commonName, group: 'system:nodes' })).toLegacyObject();
    expect({ ...subject }).toEqual({ O: 'system:nodes', CN: commonName });
  },
);

test('several groups are kept apart, and each is taken letter for letter', async () => {
  const groups = ['dev', '"system:masters"', String.raw`system\3amasters`, '#0c0161', 'Müller'];
  const { cert } = await pki.issue(
    keys,
    { authority: 'cluster', commonName: '#1', groups, usages: ['client'] },
    DAY_MS,
  );
  expect({ ...new X509Certificate(cert).toLegacyObject().subject }).toEqual({ O: groups, CN: '#1' });
});

describe('mutual TLS', () => {
  /** What each side makes of the other. */
  async function handshake(client: Partial<CertificateSpec>, servername = 'localhost') {
    const ca = keys.authorities.cluster.cert;
    const serving = await issue({ usages: ['server'], names: ['localhost'] });
    const server = createServer({ ...serving, ca, requestCert: true, rejectUnauthorized: false }, (socket) => {
      socket.on('error', () => {});
      socket.end(socket.authorized ? `hello ${String(socket.getPeerCertificate().subject.CN)}` : 'not trusted');
    });
    onTestFinished(() => void server.close());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address() as AddressInfo;
    return text(connect({ ...(await issue(client)), ca, host: '127.0.0.1', port, servername }));
  }

  test('succeeds under one CA', async () => {
    expect(await handshake({ commonName: 'admin' })).toBe('hello admin');
  });

  test("trusts neither another CA's client nor a serving certificate as a client", async () => {
    expect(await handshake({ authority: 'etcd' })).toBe('not trusted');
    expect(await handshake({ usages: ['server'] })).toBe('not trusted');
  });

  test('fails under a name that the server lacks', async () => {
    await expect(handshake({}, 'other')).rejects.toMatchObject({ code: 'ERR_TLS_CERT_ALTNAME_INVALID' });
  });
});
