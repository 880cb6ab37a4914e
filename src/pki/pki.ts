import { generateKeyPair, KeyObject, randomBytes, randomUUID, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import type { Authority, CertificateSpec, ClusterKeys } from '../cluster/keys.ts';
import type { Site } from '../schema/site.ts';
import { adoptKeys } from './adopted-keys.ts';
import { AUTHORITY_LIFETIME_MS, AUTHORITY_NAMES, BACKDATE_MS } from './origin.ts';
import { readOwnAuthorities } from './own-authority.ts';
import { pemOf, signerOf } from './signer.ts';
import * as x509 from './x509.ts';

const CURVE = { name: 'ECDSA', namedCurve: 'P-256' };
const SIGNATURE = { name: 'ECDSA', hash: 'SHA-256' };
const USAGES = { server: x509.ExtendedKeyUsage.serverAuth, client: x509.ExtendedKeyUsage.clientAuth };

export interface Credential extends Authority {
  expires: number;
}

export interface LeafSpec extends CertificateSpec {
  /** Groups besides `group`. */
  groups?: string[];
}

export interface Pki {
  /**
   * The identity of a new cluster: its UID, three CAs, and the service-account and encryption keys. A CA that
   * `own` names is read, not made.
   */
  createKeys(own?: Site['pki']): Promise<ClusterKeys>;
  /** The identity of a cluster that kubeadm runs, from its hosts' files. */
  adoptKeys: typeof adoptKeys;
  issue(keys: ClusterKeys, spec: LeafSpec, lifetimeMs: number): Promise<Credential>;
}

export const pki: Pki = { createKeys, adoptKeys, issue };

async function createKeys(own?: Site['pki']): Promise<ClusterKeys> {
  const given = await readOwnAuthorities(own ?? {});
  const [cluster, etcd, frontProxy, tokens] = await Promise.all([
    given.cluster ?? createAuthority(AUTHORITY_NAMES.cluster),
    given.etcd ?? createAuthority(AUTHORITY_NAMES.etcd),
    given.frontProxy ?? createAuthority(AUTHORITY_NAMES.frontProxy),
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

export async function createAuthority(commonName: string): Promise<Authority> {
  const keys = await webcrypto.subtle.generateKey(CURVE, true, ['sign', 'verify']);
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [commonName] }],
    keys,
    signingAlgorithm: SIGNATURE,
    ...common({ now: Date.now(), lifetimeMs: AUTHORITY_LIFETIME_MS }),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return {
    cert: `${cert.toString('pem')}\n`,
    key: pemOf(KeyObject.from(keys.privateKey)),
    expires: cert.notAfter.getTime(),
  };
}

export async function issue(
  keys: Pick<ClusterKeys, 'authorities'>,
  spec: LeafSpec,
  lifetimeMs: number,
): Promise<Credential> {
  const leaf = await promisify(generateKeyPair)('ec', { namedCurve: CURVE.namedCurve });
  const signed = await certify(keys, spec, leaf.publicKey, { now: Date.now(), lifetimeMs });
  return { ...signed, key: pemOf(leaf.privateKey) };
}

export interface Term {
  now: number;
  lifetimeMs: number;
}

/** For a key whose private half stays with its holder. */
export async function certify(
  keys: Pick<ClusterKeys, 'authorities'>,
  spec: LeafSpec,
  publicKey: KeyObject,
  term: Term,
): Promise<Omit<Credential, 'key'>> {
  const authority = keys.authorities[spec.authority];
  const issuer = new x509.X509Certificate(authority.cert);
  // Verifiers match it byte for byte, and another tool may have derived it in another way.
  const issuerKeyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const groups = new Set([...(spec.group ? [spec.group] : []), ...(spec.groups ?? [])]);
  const names = (spec.names ?? []).map((value): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value }));
  const cert = await x509.X509CertificateGenerator.create({
    // Typed values, because the library reads quotes, escapes and a leading # in a string, which could spell another group.
    subject: new x509.Name([
      ...[...groups].map((group) => ({ O: [{ utf8String: group }] })),
      { CN: [{ utf8String: spec.commonName }] },
    ]),
    issuer: issuer.subjectName,
    publicKey: publicKey.export({ type: 'spki', format: 'der' }),
    ...(await signerOf(authority.key)),
    ...common(term),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(spec.usages.map((usage) => USAGES[usage])),
      ...(issuerKeyId ? [new x509.AuthorityKeyIdentifierExtension(issuerKeyId)] : []),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return {
    cert: `${cert.toString('pem')}\n`,
    expires: cert.notAfter.getTime(),
  };
}

function common({ now, lifetimeMs }: Term): {
  serialNumber: string;
  notBefore: Date;
  notAfter: Date;
} {
  return {
    // The leading byte keeps the number positive, as Go demands.
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    notBefore: new Date(now - BACKDATE_MS),
    notAfter: new Date(now + lifetimeMs),
  };
}
