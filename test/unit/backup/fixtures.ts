import { createHash, randomUUID } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { Header } from 'tar/header';
import { inject } from 'vitest';
import { encrypt } from '../../../src/backup/age.ts';
import { type ClusterKeys, fingerprintsOf, keysText } from '../../../src/cluster/keys.ts';
import { needsOf } from '../../../src/versions/minors.ts';

/** Made for these tests. They protect nothing. */
export const IDENTITY = 'AGE-SECRET-KEY-1MK0WWWCEC4PYA6MFAKXAZ422ZHSL9AUFJ6JKEC5JLU23AHK6636QVQP30W';
export const OTHER_IDENTITY = 'AGE-SECRET-KEY-1KKSVG7X9DRWHMVMGK4NQ535E3XFYNRMADUN380TEH00VWGXU5QCS08VCGH';
export const RECIPIENT = 'age1h04fmlcgwrvj8fnql6zm5vhfuzujpp8a0qsz99pc3h40plmglf8qzd45dy';

export const folder = mkdtempSync(join(inject('scratch'), 'backup-'));

export function saved(content: string | Uint8Array): string {
  const path = join(folder, randomUUID());
  writeFileSync(path, content);
  return path;
}

export const sha256 = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex');

const authority = { cert: 'cert', key: 'very-secret' };
export const [KEY, RETIRED] = ['key-0123456789ab', 'key-ba9876543210'];
export const KEYS: ClusterKeys = {
  version: 1,
  uid: '1a2b3c4d-0000-4000-8000-000000000000',
  authorities: { cluster: authority, etcd: authority, frontProxy: authority },
  serviceAccount: { publicKey: 'public', key: 'very-secret' },
  encryption: [{ name: KEY, secret: 'very-secret' }],
  retiredEncryption: [{ name: RETIRED, secret: 'very-secret' }],
};

const roles = ['control-plane', 'etcd'];
export const RECORD = {
  version: 1,
  uid: KEYS.uid,
  site: 'prod',
  host: { name: 'cp1', machineId: 'machine', roles },
  cluster: {
    epoch: 1,
    serial: 4,
    garboard: '0.1.0',
    voters: [{ name: 'cp1', ip: '192.0.2.11' }],
    hosts: [{ name: 'cp1', ip: '192.0.2.11', roles, ssh: {} }],
    abandoned: [],
    settings: { network: { pods: '10.244.0.0/16', services: '10.96.0.0/12', backend: 'vxlan' }, api: { port: 6443 } },
    versions: { ...needsOf('1.34.3').defaults, kubernetes: '1.34.3' },
    keys: fingerprintsOf(KEYS),
  },
};

export const markOf = (name: string): string => `k8s:enc:secretbox:v1:${name}:`;
/** As etcd stores it at the start of a value. */
export const encryptedWith = (name: string): string => `\x18\x07\x20\x01\x2a\x60${markOf(name)}`;

/** With etcd's checksum at its end. */
export function snapshotOf(text: string, size = 300_000): Buffer {
  const body = Buffer.alloc(size, 'x');
  body.write(text, size >> 1);
  return Buffer.concat([body, Buffer.from(sha256(body), 'hex')]);
}

export const SNAPSHOT = snapshotOf(encryptedWith(KEY));

export function tarOf(files: Record<string, Buffer>): Buffer {
  const blocks = Object.entries(files).flatMap(([path, content]) => {
    const header = Buffer.alloc(512);
    new Header({ path, type: 'File', mode: 0o600, size: content.length, mtime: new Date(0) }).encode(header);
    return [header, content, Buffer.alloc(-content.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

export function backupOf({ record = {}, keys = KEYS, snapshot = SNAPSHOT, manifest = {} } = {}): Buffer {
  const files = {
    'record.json': Buffer.from(JSON.stringify({ ...RECORD, ...record })),
    'keys.json': Buffer.from(keysText(keys)),
    'snapshot.db': snapshot,
  };
  const entries = Object.entries(files).map(([name, bytes]) => ({ name, size: bytes.length, sha256: sha256(bytes) }));
  const head = { format: 'garboard-backup', version: 1, created: 1_800_000_000_000, host: 'cp1' };
  const text = JSON.stringify({ ...head, cluster: { uid: KEYS.uid, name: 'prod' }, entries, ...manifest });
  return tarOf({ 'manifest.json': Buffer.from(text), ...files });
}

export const encrypted = (bytes: Buffer): Promise<Buffer> => buffer(encrypt(Readable.from([bytes]), [RECIPIENT]));

export function flipped(bytes: Buffer, at: number): Buffer {
  const copy = Buffer.from(bytes);
  copy[at] ^= 1;
  return copy;
}
