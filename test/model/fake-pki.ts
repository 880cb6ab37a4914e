import { createHash } from 'node:crypto';
import { type ClusterKeys, keysText } from '../../src/cluster/keys.ts';
import type { Pki } from '../../src/pki/pki.ts';
import { DAY_MS } from '../../src/util/time.ts';
import type { Datacenter } from './datacenter.ts';

/** Every private key holds this, so a test can look for it. */
export const SECRET = 'TOP-SECRET';

export const AUTHORITY_MS = 3650 * DAY_MS;

export function fakePki(datacenter: Datacenter): Pki {
  return {
    createKeys: async () => fakeKeys(`uid-${++datacenter.authoritiesMade}`, datacenter.clock.now + AUTHORITY_MS),
    adoptKeys: (found) => JSON.parse(Object.values(found).flatMap(({ privateKeys }) => privateKeys)[0]),
    issue: async (keys, spec, lifetimeMs) => ({
      cert: `${spec.commonName} in <${spec.group ?? ''}> by ${keys.authorities[spec.authority].cert} until ${keys.authorities[spec.authority].expires}`,
      key: SECRET,
      expires: datacenter.clock.now + lifetimeMs,
    }),
  };
}

function fakeKeys(uid: string, expires: number): ClusterKeys {
  const authority = (name: string) => ({
    cert: `${name} CA of ${uid}\n`,
    key: `${SECRET} for ${name} CA of ${uid}`,
    expires,
  });
  return {
    version: 1,
    uid,
    authorities: { cluster: authority('cluster'), etcd: authority('etcd'), frontProxy: authority('front-proxy') },
    serviceAccount: { publicKey: `tokens of ${uid}\n`, key: `${SECRET} for tokens of ${uid}` },
    encryption: [{ name: `key-${uid}`, secret: `${SECRET} storage ${uid}` }],
  };
}

function remembering<Key>(make: (key: Key) => string): (key: Key) => string {
  const known = new Map<Key, string>();
  return (key) => known.get(key) ?? (known.set(key, make(key)).get(key) as string);
}

export const digestOfText = remembering((text: string) => createHash('sha256').update(text).digest('hex'));
export const digestOfKeys = remembering((keys: ClusterKeys) => digestOfText(keysText(keys)));
