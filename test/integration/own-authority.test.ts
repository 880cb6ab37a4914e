import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect, createSecureContext, createServer, type TlsOptions } from 'node:tls';
import { afterAll, afterEach, expect, onTestFinished, test, vi } from 'vitest';
import type { ClusterKeys } from '../../src/cluster/keys.ts';
import { pki } from '../../src/pki/pki.ts';
import { DAY_MS } from '../../src/util/time.ts';
import { failure } from '../support/failures.ts';

const folder = mkdtempSync(join(tmpdir(), 'garboard-ca-'));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.useRealTimers());

type Files = { cert: string; key: string };

const read = (path: string) => readFileSync(path, 'utf8');
let files = 0;
function save(content: string) {
  const path = join(folder, String(files++));
  writeFileSync(path, content);
  return path;
}
const openssl = (...args: string[]) => execFileSync('openssl', args, { encoding: 'utf8', stdio: 'pipe' });
const CONFIG = save('[req]\ndistinguished_name=name\nstring_mask=default\n[name]\n');
const CA = ['basicConstraints=critical,CA:TRUE', 'keyUsage=critical,keyCertSign'];

function make(name: string, { kind = 'P-256', extensions = CA, issuer = undefined as Files | undefined } = {}): Files {
  const [cert, key] = [save(''), save('')];
  const algorithm = kind.startsWith('P-') ? ['ec', '-pkeyopt', `ec_paramgen_curve:${kind}`] : [kind];
  const signer = issuer ? ['-CA', issuer.cert, '-CAkey', issuer.key] : [];
  const added = extensions.flatMap((extension) => ['-addext', extension]);
  const subject = ['-utf8', '-multivalue-rdn', '-subj', `/C=DE/O=Müller, Inc.+OU=Ops/CN=${name}`];
  const output = ['-nodes', '-days', '30', '-out', cert, '-keyout', key];
  openssl('req', '-x509', '-config', CONFIG, '-newkey', ...algorithm, ...subject, ...signer, ...added, ...output);
  return { cert, key };
}
const chained = (own: Files, ...issuers: Files[]) => ({
  ...own,
  cert: save([own, ...issuers].map(({ cert }) => read(cert)).join('')),
});
const keysWith = (own: Partial<Record<'cluster' | 'etcd' | 'frontProxy', Files>>) =>
  pki.createKeys({ certificateLifetime: 86_400, ...own });

const root = make('root');
const rsa = make('rsa', { kind: 'rsa:2048' });
const middle = make('middle', { issuer: root });
const lower = make('lower', { issuer: middle, extensions: [...CA, 'subjectKeyIdentifier=0102030405'] });

/** The server trusts only the cluster's CA, and the client that and its chain, as garboard does. */
async function handshake(keys: ClusterKeys, clientKeys = keys) {
  const { cert: ca, chain = '' } = keys.authorities.cluster;
  const spec = { authority: 'cluster', commonName: 'ada' } as const;
  const serving = await pki.issue(keys, { ...spec, usages: ['server'], names: ['localhost'] }, DAY_MS);
  const client = await pki.issue(clientKeys, { ...spec, usages: ['client'] }, DAY_MS);
  // Go takes an intermediate as an anchor. Node's server does so only with a context that was made apart.
  const context = createSecureContext({ ...serving, ca, allowPartialTrustChain: true });
  const options: TlsOptions = {
    requestCert: true,
    rejectUnauthorized: false,
    SNICallback: (_, use) => use(null, context),
  };
  const server = createServer(options, (socket) => {
    socket.on('error', () => {});
    socket.end(socket.authorized ? 'trusted' : 'not trusted');
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return text(connect({ ...client, ca: ca + chain, host: '127.0.0.1', port, servername: 'localhost' }));
}

const converted = (own: Files, ...how: string[]) => ({ ...own, key: save(openssl('pkey', '-in', own.key, ...how)) });
const fromWindows = (path: string) => save(`\uFEFF${read(path).replaceAll('\n', '\r\n')}`);
const both = save(read(rsa.key) + openssl('x509', '-text', '-in', rsa.cert));

test.each([
  ['ECDSA in PKCS#8', root],
  ['ECDSA in SEC1', converted(root, '-traditional')],
  ['P-384', make('p384', { kind: 'P-384' })],
  ['P-521', make('p521', { kind: 'P-521' })],
  ['RSA in PKCS#8', rsa],
  ['RSA in PKCS#1', converted(rsa, '-traditional')],
  ['a BOM and CRLF', { cert: fromWindows(root.cert), key: fromWindows(root.key) }],
  ['one file with commentary', { cert: both, key: both }],
  ['no key identifier or usage', make('bare', { extensions: [CA[0], 'subjectKeyIdentifier=none'] })],
  ['an intermediate with its own kind of key identifier', chained(lower, root, middle)],
])('a CA signs for mutual TLS: %s', async (_, cluster) => {
  const keys = await keysWith({ cluster });
  const { cert, key, expires } = keys.authorities.cluster;
  expect(cert).toBe(new X509Certificate(cert).toString());
  expect(key).toMatch(/^-----BEGIN PRIVATE KEY-----\n/);
  expect(expires).toBeCloseTo(Date.now() + 30 * DAY_MS, -6);
  expect(await handshake(keys)).toBe('trusted');
  // Go compares an issuer's name byte for byte, where OpenSSL is lenient.
  const leaf = await pki.issue(keys, { authority: 'cluster', commonName: 'ada', usages: ['client'] }, DAY_MS);
  const name = (field: string, pem: string) =>
    openssl('x509', '-noout', field, '-nameopt', 'dump_all,dump_der', '-in', save(pem)).replace(/^\w+=/, '');
  expect(name('-issuer', leaf.cert)).toBe(name('-subject', cert));
});

test('the chain runs up to the root, and the other CAs are still made', async () => {
  const { cluster, etcd } = (await keysWith({ cluster: chained(lower, root, middle) })).authorities;
  expect(cluster).toMatchObject({ cert: read(lower.cert), chain: read(middle.cert) + read(root.cert) });
  expect(etcd.chain).toBeUndefined();
  expect(etcd.expires).toBe(Date.parse(new X509Certificate(etcd.cert).validTo));
});

test('a client of another intermediate of the same root is not trusted', async () => {
  const sibling = await keysWith({ cluster: chained(make('sibling', { issuer: root }), root) });
  expect(await handshake(await keysWith({ cluster: chained(middle, root) }), sibling)).toBe('not trusted');
});

const last = make('last', { extensions: [`${CA[0]},pathlen:0`] });
const PASSPHRASE = ['-aes256', '-passout', 'pass:example'];

test.each([
  ['a missing file', 'ENOENT', { cluster: { ...root, cert: join(folder, 'missing') } }],
  ['no certificate in its file', 'openssl x509', { cluster: { ...root, cert: root.key } }],
  ['no private key in its file', 'PKCS#8', { cluster: { ...root, key: root.cert } }],
  ['a damaged certificate', 'damaged', { cluster: { ...root, cert: save(read(root.cert).replace(/\n.*/, '')) } }],
  ['a leaf certificate', 'CA:TRUE', { etcd: make('leaf', { extensions: ['basicConstraints=CA:FALSE'] }) }],
  ['the wrong key usage', 'keyCertSign', { cluster: make('crl', { extensions: [CA[0], 'keyUsage=cRLSign'] }) }],
  [
    'too narrow an extended key usage',
    'serverAuth and clientAuth',
    { cluster: make('web', { extensions: [...CA, 'extendedKeyUsage=serverAuth'] }) },
  ],
  ['an unsupported key', 'P-256', { cluster: make('edwards', { kind: 'ed25519' }) }],
  ["another certificate's key", 'pki.cluster.key', { cluster: { ...root, key: rsa.key } }],
  ['a passphrase', 'openssl pkey', { cluster: converted(root, ...PASSPHRASE) }],
  ['a passphrase', 'openssl pkey', { cluster: converted(rsa, '-traditional', ...PASSPHRASE) }],
  ['no issuer', 'CN=middle', { cluster: middle }],
  ['no root', 'CN=middle', { cluster: chained(lower, middle) }],
  ['the wrong root', 'CN=middle', { cluster: chained(middle, make('root')) }],
  ['too long a chain', 'pathlen', { cluster: chained(make('below', { issuer: last }), last) }],
  ['two uses', 'pki.cluster and pki.frontProxy', { cluster: root, frontProxy: converted(root, '-traditional') }],
  ["etcd's CA as its issuer", 'issuer of pki.cluster', { cluster: chained(middle, root), etcd: root }],
])('a CA is refused with %s', async (_, fact, own) => {
  const error = await keysWith(own).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'invalid-ca', exitCode: 3 });
  expect(`${error.message} ${error.fix}`).toContain(fact);
});

test.each([
  ['after it has expired', 31, 'validTo'],
  ['before it is valid', -1, 'validFrom'],
])('a CA is refused %s', async (_, days, limit) => {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + days * DAY_MS });
  await expect(keysWith({ cluster: root })).rejects.toMatchObject({
    exitCode: 3,
    ...failure('invalid-ca', new Date(new X509Certificate(read(root.cert))[limit]).toISOString()),
  });
});
