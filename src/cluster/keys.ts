import * as z from 'zod';
import { digestOf } from '../util/digest.ts';
import { jsonText } from '../util/json.ts';
import { unique } from '../util/lists.ts';
import { DAY_MS } from '../util/time.ts';

const authority = z.object({
  cert: z.string(),
  key: z.string(),
  /** The issuers of an intermediate, up to the root. */
  chain: z.string().optional(),
  expires: z.number().optional(),
});
const authorities = z.object({ cluster: authority, etcd: authority, frontProxy: authority });
const serviceAccount = z.object({ publicKey: z.string(), key: z.string() });

export const PROVIDERS = ['secretbox', 'aescbc', 'aesgcm', 'identity'] as const;
/** Stands for Secrets that are stored as they are, so that a rotation leads away from that as from any key. */
export const IDENTITY_KEY = { name: 'identity', secret: '', provider: 'identity' } as const;

/** Only a key that came with an adopted cluster has a provider. garboard's own are secretbox's. */
const encryptionKeys = z.array(
  z.object({ name: z.string(), secret: z.string(), provider: z.enum(PROVIDERS).optional() }),
);

/** Every secret that a cluster cannot get back by issuing it again. Control-plane hosts hold them, and local state. */
export const clusterKeysSchema = z.object({
  version: z.literal(1),
  uid: z.string(),
  authorities,
  serviceAccount,
  /** The first one encrypts. */
  encryption: encryptionKeys,
  /** Kept for the snapshots that were taken while they were in use. */
  retiredEncryption: encryptionKeys.optional(),
  /** During a rotation: trusted, but signing nothing. */
  standby: z.object({ authorities: authorities.optional(), serviceAccount: serviceAccount.optional() }).optional(),
});

export type ClusterKeys = z.infer<typeof clusterKeysSchema>;
export type Authority = z.infer<typeof authority>;
export type AuthorityName = keyof ClusterKeys['authorities'];

const signerFingerprints = z.object({
  cluster: z.string(),
  etcd: z.string(),
  frontProxy: z.string(),
  serviceAccount: z.string(),
});

/** Digests that stand for the keys wherever no secret may go: the record, the planner, a plan. */
export const keyFingerprintsSchema = z.object({
  all: z.string(),
  ...signerFingerprints.shape,
  encryption: z.string(),
  standby: signerFingerprints.partial().optional(),
  /** Secrets are written with no encryption. */
  isPlain: z.literal(true).optional(),
  /** When the first of the CAs expires. */
  expires: z.number().optional(),
});

export type KeyFingerprints = z.infer<typeof keyFingerprintsSchema>;

/** The schema fixes the order of the fields, so the same keys always give the same text. */
export function keysText(keys: ClusterKeys): string {
  return jsonText(clusterKeysSchema.parse(keys));
}

const knownFingerprints = new WeakMap<ClusterKeys, KeyFingerprints>();

export function fingerprintsOf(keys: ClusterKeys): KeyFingerprints {
  const { authorities: own, standby } = keys;
  const ends = Object.values(own).flatMap(({ expires }) => expires ?? []);
  const fingerprints = knownFingerprints.get(keys) ?? {
    all: digestOf(keysText(keys)),
    ...authorityFingerprints(own),
    serviceAccount: digestOf(keys.serviceAccount.publicKey),
    encryption: digestOf(keys.encryption.map(({ name }) => name).join()),
    standby: standby && {
      ...(standby.authorities && authorityFingerprints(standby.authorities)),
      serviceAccount: standby.serviceAccount && digestOf(standby.serviceAccount.publicKey),
    },
    isPlain: keys.encryption[0]?.provider === 'identity' || undefined,
    expires: ends.length > 0 ? Math.min(...ends) : undefined,
  };
  knownFingerprints.set(keys, fingerprints);
  return fingerprints;
}

function authorityFingerprints({
  cluster,
  etcd,
  frontProxy,
}: ClusterKeys['authorities']): Record<AuthorityName, string> {
  return { cluster: digestOf(cluster.cert), etcd: digestOf(etcd.cert), frontProxy: digestOf(frontProxy.cert) };
}

/** In an order that does not depend on which of them signs, so that a switch of signers leaves the bundle alone. */
export const bundleOf = (texts: (string | undefined)[]): string =>
  unique(texts.filter((text) => text !== undefined))
    .sort()
    .join('');

export function trustedAuthorities(keys: ClusterKeys, name: AuthorityName): Authority[] {
  const standby = keys.standby?.authorities?.[name];
  return [keys.authorities[name], ...(standby ? [standby] : [])];
}

export const trustBundle = (keys: ClusterKeys, name: AuthorityName): string =>
  bundleOf(trustedAuthorities(keys, name).map(({ cert }) => cert));

/** For OpenSSL, which wants a root even where the cluster's CA is an intermediate. */
export const verifyingBundle = (keys: ClusterKeys, name: AuthorityName): string =>
  bundleOf(trustedAuthorities(keys, name).flatMap(({ cert, chain }) => [cert, chain]));

export interface CertificateSpec {
  authority: AuthorityName;
  commonName: string;
  group?: string;
  usages: ('server' | 'client')[];
  /** DNS names and addresses. */
  names?: string[];
}

/** How long before it expires a certificate is renewed. */
export const renewalMarginOf = (lifetimeSeconds: number): number => Math.min(30 * DAY_MS, (lifetimeSeconds * 1000) / 4);

/** Keys from a host or from local state. The latter says since when it has had them, in milliseconds since 1970. */
export interface FoundKeys {
  keys: ClusterKeys;
  since?: number;
  /** From the time of a file, which a copy resets. */
  isSinceGuessed?: boolean;
}
