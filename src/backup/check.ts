import { buffer } from 'node:stream/consumers';
import * as z from 'zod';
import { type ClusterKeys, clusterKeysSchema, fingerprintsOf } from '../cluster/keys.ts';
import { readRecord } from '../cluster/read-record.ts';
import { type ClusterRecord, type HostRecord, RECORD_VERSION } from '../cluster/record.ts';
import { sha256Of } from '../system/digest.ts';
import { BLOCK, spaceFor } from '../system/tar.ts';
import { MEBIBYTE } from '../util/bytes.ts';
import { jsonOf } from '../util/json.ts';
import type { Archive } from './archive.ts';
import { altered, notABackup, refusal, tooNew, truncated } from './refusals.ts';
import { scanSnapshot } from './snapshot-scan.ts';

const FORMAT_VERSION = 1;
const MANIFEST = 'manifest.json';
/** The entries before the snapshot are held in memory. A record of 5,000 hosts takes about 1 MiB. */
const MAX_JSON_BYTES = 32 * MEBIBYTE;

const entry = (name: string): z.ZodType<Entry> =>
  z.object({ name: z.literal(name), size: z.int().nonnegative(), sha256: z.string() });

const manifestSchema = z.object({
  version: z.literal(FORMAT_VERSION),
  created: z.int().min(0).max(8.64e15),
  host: z.string(),
  cluster: z.object({ uid: z.string(), name: z.string() }),
  entries: z.tuple([entry('record.json'), entry('keys.json'), entry('snapshot.db')]),
});

type Manifest = z.infer<typeof manifestSchema>;

interface Entry {
  name: string;
  size: number;
  sha256: string;
}

export interface Contents {
  /** Milliseconds since 1970, by the host's clock. */
  created: number;
  host: string;
  record: HostRecord & { cluster: ClusterRecord };
  keys: ClusterKeys;
  snapshot: { size: number; sha256: string; encryptionKeys: string[] };
}

/** Reads a whole backup, and throws unless it can rebuild its cluster. A known `size` finds a truncated one early. */
export async function checkBackup(archive: Archive, size = Infinity): Promise<Contents> {
  const { label } = archive;
  const { manifest, record, keys, snapshot } = await readHead(archive, size);
  const { sha256, sealed, encryptionKeys } = await scanSnapshot(archive.content(snapshot.size), snapshot.size);
  if (sha256 !== snapshot.sha256) throw altered(label, 'snapshot.db does not match its digest');
  if (!sealed) throw altered(label, "snapshot.db does not match etcd's own checksum");
  await archive.end();

  const held = new Set([...keys.encryption, ...(keys.retiredEncryption ?? [])].map(({ name }) => name));
  const missing = encryptionKeys.filter((name) => !held.has(name));
  if (missing.length > 0) {
    throw refusal(
      'backup-key-missing',
      `${label} is missing an encryption key that its Secrets need: ${missing.join(', ')}`,
      'Use a backup from another host or another time.',
    );
  }
  const { created, host } = manifest;
  return { created, host, record, keys, snapshot: { size: snapshot.size, sha256, encryptionKeys } };
}

/** Reads and checks all that comes before the snapshot's first byte. */
export async function readHead(
  archive: Archive,
  size = Infinity,
): Promise<Pick<Contents, 'record' | 'keys'> & { manifest: Manifest; snapshot: Entry }> {
  const { label } = archive;
  const manifest = await readManifest(archive);
  if (size < manifest.entries.reduce((sum, each) => sum + spaceFor(each.size), 4 * BLOCK)) throw truncated(label);
  const [recordEntry, keysEntry, snapshot] = manifest.entries;

  const recordJson = await readJson(archive, recordEntry);
  requireKnownVersion(label, 'record', recordJson, RECORD_VERSION);
  const { record } = readRecord(recordJson);
  if (!record?.cluster) throw altered(label, 'record.json is not the record of a cluster');
  if (
    record.uid !== manifest.cluster.uid ||
    record.site !== manifest.cluster.name ||
    record.host.name !== manifest.host
  ) {
    throw altered(label, 'its manifest and its record name different clusters or hosts');
  }
  const keys = clusterKeysSchema.safeParse(await readJson(archive, keysEntry)).data;
  if (keys?.uid !== record.uid || fingerprintsOf(keys).all !== record.cluster.keys.all) {
    throw refusal(
      'backup-keys-differ',
      `the keys in ${label} do not match the key fingerprint in its record`,
      'Use a backup from another host or another time.',
    );
  }
  await openEntry(archive, snapshot);
  return { manifest, record: { ...record, cluster: record.cluster }, keys, snapshot };
}

async function readManifest(archive: Archive): Promise<Manifest> {
  const { label } = archive;
  const start = (await archive.peek()).toString('latin1', 0, MANIFEST.length + 1);
  // An empty file, too, may be a copy that failed.
  if (!`${MANIFEST}\0`.startsWith(start)) throw notABackup(label);
  const size = await archive.open(MANIFEST);
  if (size > MAX_JSON_BYTES) throw notABackup(label);
  const bytes = await buffer(archive.content(size));
  // Images and other archives start with a file of this name too.
  if (!bytes.includes('"garboard-backup"')) throw notABackup(label);
  const json = jsonOf(bytes.toString());
  requireKnownVersion(label, 'format', json, FORMAT_VERSION);
  const manifest = manifestSchema.safeParse(json).data;
  if (!manifest) throw altered(label, 'its manifest cannot be read');
  return manifest;
}

function requireKnownVersion(label: string, what: string, json: unknown, known: number): void {
  const version = z.object({ version: z.number() }).safeParse(json).data?.version ?? known;
  if (version > known) throw tooNew(label, what, version);
}

async function openEntry(archive: Archive, { name, size }: Entry): Promise<void> {
  if ((await archive.open(name)) !== size) throw altered(archive.label, `${name} has the wrong size`);
}

async function readJson(archive: Archive, entry: Entry): Promise<unknown> {
  if (entry.size > MAX_JSON_BYTES) throw altered(archive.label, `${entry.name} is too large`);
  await openEntry(archive, entry);
  const bytes = await buffer(archive.content(entry.size));
  if (sha256Of(bytes) !== entry.sha256) {
    throw altered(archive.label, `${entry.name} does not match its digest`);
  }
  return jsonOf(bytes.toString());
}
