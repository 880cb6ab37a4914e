import { z } from 'zod';
import { digestOf } from './digest.ts';

const authority = z.object({ cert: z.string(), key: z.string() });

/** Every secret that a cluster cannot get back by issuing it again. Control-plane hosts hold them, and local state. */
export const clusterKeysSchema = z.object({
  version: z.literal(1),
  uid: z.string(),
  authorities: z.object({ cluster: authority, etcd: authority, frontProxy: authority }),
  serviceAccount: z.object({ publicKey: z.string(), key: z.string() }),
  /** The first one encrypts. */
  encryption: z.array(z.object({ name: z.string(), secret: z.string() })),
});

export type ClusterKeys = z.infer<typeof clusterKeysSchema>;
export type Authority = z.infer<typeof authority>;
export type AuthorityName = keyof ClusterKeys['authorities'];

/** Digests that stand for the keys wherever no secret may go: the record, the planner, a plan. */
export const keyPrintsSchema = z.object({
  all: z.string(),
  cluster: z.string(),
  etcd: z.string(),
  frontProxy: z.string(),
  serviceAccount: z.string(),
  encryption: z.string(),
});

export type KeyPrints = z.infer<typeof keyPrintsSchema>;

export function keysText(keys: ClusterKeys): string {
  return `${JSON.stringify(keys, null, 2)}\n`;
}

export function printsOf(keys: ClusterKeys): KeyPrints {
  return {
    all: digestOf(keysText(keys)),
    cluster: digestOf(keys.authorities.cluster.cert),
    etcd: digestOf(keys.authorities.etcd.cert),
    frontProxy: digestOf(keys.authorities.frontProxy.cert),
    serviceAccount: digestOf(keys.serviceAccount.publicKey),
    encryption: digestOf(keys.encryption.map(({ name }) => name).join()),
  };
}

export interface CertificateSpec {
  authority: AuthorityName;
  commonName: string;
  group?: string;
  usages: ('server' | 'client')[];
  /** DNS names and addresses. */
  names?: string[];
}

export const DAY_MS = 86_400_000;
export const LEAF_LIFETIME_MS = 365 * DAY_MS;
export const RENEW_BEFORE_MS = 30 * DAY_MS;
