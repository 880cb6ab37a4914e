import 'reflect-metadata';
import { createPrivateKey, generateKeyPair, KeyObject, randomBytes, randomUUID, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import * as x509 from '@peculiar/x509';
import { type Authority, type CertificateSpec, type ClusterKeys, DAY_MS } from '../cluster/keys.ts';

const CURVE = { name: 'ECDSA', namedCurve: 'P-256' };
const SIGNATURE = { name: 'ECDSA', hash: 'SHA-256' };
const AUTHORITY_LIFETIME_MS = 3650 * DAY_MS;
/** A host whose clock is behind by less than this accepts a new certificate at once. */
const BACKDATE_MS = 3_600_000;
const USAGES = { server: x509.ExtendedKeyUsage.serverAuth, client: x509.ExtendedKeyUsage.clientAuth };

export interface Credential extends Authority {
  expires: number;
}

export interface Pki {
  /** The identity of a new cluster: its UID, three CAs, and the service-account and encryption keys. */
  createKeys(): Promise<ClusterKeys>;
  issue(keys: ClusterKeys, spec: CertificateSpec, lifetimeMs: number): Promise<Credential>;
}

export const pki: Pki = { createKeys, issue };

async function createKeys(): Promise<ClusterKeys> {
  const [cluster, etcd, frontProxy, tokens] = await Promise.all([
    createAuthority('kubernetes'),
    createAuthority('etcd-ca'),
    createAuthority('front-proxy-ca'),
    // RSA, because some cloud identity providers accept no other signature on a token.
    promisify(generateKeyPair)('rsa', { modulusLength: 2048 }),
  ]);
  return {
    version: 1,
    uid: randomUUID(),
    authorities: { cluster, etcd, frontProxy },
    serviceAccount: {
      publicKey: tokens.publicKey.export({ type: 'spki', format: 'pem' }).toString(),
      key: pemOf(tokens.privateKey),
    },
    encryption: [{ name: `key-${randomBytes(6).toString('hex')}`, secret: randomBytes(32).toString('base64') }],
  };
}

async function createAuthority(commonName: string): Promise<Authority> {
  const keys = await webcrypto.subtle.generateKey(CURVE, true, ['sign', 'verify']);
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [commonName] }],
    keys,
    ...common(AUTHORITY_LIFETIME_MS),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return { cert: `${cert.toString('pem')}\n`, key: pemOf(KeyObject.from(keys.privateKey)) };
}

async function issue(keys: ClusterKeys, spec: CertificateSpec, lifetimeMs: number): Promise<Credential> {
  const authority = keys.authorities[spec.authority];
  const issuer = new x509.X509Certificate(authority.cert);
  const signingKey = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const leaf = await webcrypto.subtle.generateKey(CURVE, true, ['sign', 'verify']);
  const names = (spec.names ?? []).map((value): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value }));
  const cert = await x509.X509CertificateGenerator.create({
    // Structured, because a comma in a string would start another attribute, such as a group.
    subject: [...(spec.group ? [{ O: [spec.group] }] : []), { CN: [spec.commonName] }],
    issuer: issuer.subjectName,
    publicKey: leaf.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', signingKey, CURVE, false, ['sign']),
    ...common(lifetimeMs),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(spec.usages.map((usage) => USAGES[usage])),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return {
    cert: `${cert.toString('pem')}\n`,
    key: pemOf(KeyObject.from(leaf.privateKey)),
    expires: cert.notAfter.getTime(),
  };
}

function common(lifetimeMs: number): {
  serialNumber: string;
  notBefore: Date;
  notAfter: Date;
  signingAlgorithm: typeof SIGNATURE;
} {
  const now = Date.now();
  return {
    // The leading byte keeps the number positive, as Go demands.
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    notBefore: new Date(now - BACKDATE_MS),
    notAfter: new Date(now + lifetimeMs),
    signingAlgorithm: SIGNATURE,
  };
}

function pemOf(key: KeyObject): string {
  return key.export({ type: 'pkcs8', format: 'pem' }).toString();
}
