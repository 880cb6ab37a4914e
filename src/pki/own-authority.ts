import type { X509Certificate } from 'node:crypto';
import type { Authority, AuthorityName } from '../cluster/keys.ts';
import { invalidCa, readCertificates, readPrivateKey } from './pem-file.ts';
import { algorithmOf, pemOf, SUPPORTED_KEYS } from './signer.ts';
import * as x509 from './x509.ts';

interface Files {
  cert: string;
  key: string;
}

interface OwnAuthority {
  name: AuthorityName;
  authority: Authority;
  cert: X509Certificate;
  issuers: X509Certificate[];
}

const NAMES = ['cluster', 'etcd', 'frontProxy'] as const;
const ANY_USAGE = '2.5.29.37.0';

/** The CAs that the operator brings, checked for all that would otherwise show only once the cluster fails to start. */
export async function readOwnAuthorities(
  own: Partial<Record<AuthorityName, Files | undefined>>,
): Promise<Partial<Record<AuthorityName, Authority>>> {
  const all: OwnAuthority[] = [];
  for (const name of NAMES) {
    const files = own[name];
    if (files) all.push(await readAuthority(name, files));
  }
  for (const one of all) for (const other of all) if (one !== other) requireApart(one, other);
  return Object.fromEntries(all.map(({ name, authority }) => [name, authority]));
}

async function readAuthority(name: AuthorityName, files: Files): Promise<OwnAuthority> {
  // A renewed certificate may lie beside the one that it replaces.
  const all = (await readCertificates(files.cert)).sort((a, b) => endOf(b) - endOf(a));
  const key = await readPrivateKey(files.key);
  if (!algorithmOf(key)) throw invalidCa(`garboard cannot sign with the key in ${files.key}`, `Use ${SUPPORTED_KEYS}.`);
  const cert = all.find((each) => each.checkPrivateKey(key));
  if (!cert)
    throw invalidCa(
      `the key in ${files.key} does not match any certificate in ${files.cert}`,
      `Check pki.${name}.cert and pki.${name}.key.`,
    );
  const check = (each: X509Certificate, depth: number): void =>
    requireUsable(each, `${titleOf(each)} in ${files.cert}`, depth, name);
  check(cert, 0);
  const issuers = issuersOf(cert, all, files.cert);
  for (const [index, issuer] of issuers.entries()) check(issuer, index + 1);
  const authority = {
    cert: cert.toString(),
    key: pemOf(key),
    ...(issuers.length > 0 && { chain: issuers.map((issuer) => issuer.toString()).join('') }),
    // garboard's own requests check the whole chain, so it expires when the first of its certificates does.
    expires: Math.min(...[cert, ...issuers].map(endOf)),
  };
  return { name, authority, cert, issuers };
}

/** Nearest first, up to the root. The order in the file means nothing. */
function issuersOf(cert: X509Certificate, all: X509Certificate[], path: string): X509Certificate[] {
  const signed = (child: X509Certificate, parent: X509Certificate): boolean =>
    child.issuer === parent.subject && child.verify(parent.publicKey);
  const issuers: X509Certificate[] = [];
  for (let last = cert; !signed(last, last); ) {
    const child = last;
    const candidates = all.filter((each) => each !== cert && !issuers.includes(each) && signed(child, each));
    const issuer = candidates.find((each) => signed(each, each) && endOf(each) > Date.now()) ?? candidates[0];
    if (!issuer)
      throw invalidCa(
        `the chain in ${path} is broken: no certificate in it signed ${titleOf(child)}`,
        'Add every issuer of the intermediate CA to that file, including the root CA.',
      );
    issuers.push(issuer);
    last = issuer;
  }
  return issuers;
}

/** `depth` counts the CAs between this one and a leaf. */
function requireUsable(cert: X509Certificate, title: string, depth: number, name: AuthorityName): void {
  const parsed = new x509.X509Certificate(cert.toString());
  const constraints = parsed.getExtension(x509.BasicConstraintsExtension);
  if (!constraints?.ca) throw invalidCa(`${title} is not a CA`, 'Use a certificate with basicConstraints CA:TRUE.');
  // A certificate with no such extension may be put to any use.
  const keyUsage = parsed.getExtension(x509.KeyUsagesExtension);
  if (keyUsage && !(keyUsage.usages & x509.KeyUsageFlags.keyCertSign))
    throw invalidCa(`${title} may not sign certificates`, 'Use a CA whose key usage has keyCertSign.');
  const allowed = parsed.getExtension(x509.ExtendedKeyUsageExtension)?.usages;
  const needed = name === 'frontProxy' ? (['clientAuth'] as const) : (['serverAuth', 'clientAuth'] as const);
  if (allowed && !allowed.includes(ANY_USAGE) && !needed.every((use) => allowed.includes(x509.ExtendedKeyUsage[use])))
    throw invalidCa(
      `${title} has an extended key usage that is too restrictive`,
      `Use a CA whose extended key usage has ${needed.join(' and ')}.`,
    );
  if (depth > (constraints.pathLength ?? depth))
    throw invalidCa(
      `the chain is broken: ${title} has more CAs below it than its path length allows`,
      'Use an issuer with a greater pathlen.',
    );
  if (parsed.notAfter.getTime() <= Date.now())
    throw invalidCa(`${title} expired on ${parsed.notAfter.toISOString()}`, 'Renew it, or use another CA.');
  if (parsed.notBefore.getTime() > Date.now())
    throw invalidCa(
      `${title} is not valid before ${parsed.notBefore.toISOString()}`,
      "Check this machine's clock, or wait until then.",
    );
}

/** Whoever trusts a CA trusts those below it, so a Node's certificate could otherwise open etcd. */
function requireApart(one: OwnAuthority, other: OwnAuthority): void {
  const isOne = ({ publicKey }: X509Certificate): boolean => publicKey.equals(one.cert.publicKey);
  const fix =
    'Use a separate CA for each, such as two intermediate CAs of one root, or leave one out so that garboard creates it.';
  if (isOne(other.cert)) throw invalidCa(`pki.${one.name} and pki.${other.name} are the same CA`, fix);
  if (other.issuers.some(isOne)) throw invalidCa(`pki.${one.name} is an issuer of pki.${other.name}`, fix);
}

const endOf = ({ validTo }: X509Certificate): number => Date.parse(validTo);
const titleOf = ({ subject }: X509Certificate): string => `the certificate "${String(subject).replaceAll('\n', ', ')}"`;
