import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { openBackup, readBackup, unlockerOf } from '../../../src/backup/read.ts';
import { scanSnapshot } from '../../../src/backup/snapshot-scan.ts';
import { EXIT } from '../../../src/errors/exit.ts';
import { verifyBackup } from '../../../src/operations/backup.ts';
import {
  backupOf,
  encrypted,
  encryptedWith,
  flipped,
  folder,
  IDENTITY,
  KEY,
  KEYS,
  OTHER_IDENTITY,
  RECIPIENT,
  RECORD,
  RETIRED,
  SNAPSHOT,
  saved,
  sha256,
  snapshotOf,
  tarOf,
} from './fixtures.ts';

const plain = backupOf();
const sealed = await encrypted(plain);
const identities = [saved(IDENTITY)];

async function refusalOf(path: string, given = identities, exitCode: number = EXIT.refused): Promise<string> {
  const error = await openBackup(path, { identities: given }).catch((thrown) => thrown);
  expect(error).toMatchObject({ exitCode, fix: expect.any(String) });
  expect(error.message).not.toMatch(/very-secret|AGE-SECRET/i);
  return error.code;
}

test.each([
  ['a plain', plain, false],
  ['an encrypted', sealed, true],
])('opens %s backup, and streams its snapshot more than once', async (_, bytes, isEncrypted) => {
  const backup = await openBackup(saved(bytes), { identities });
  expect(backup).toMatchObject({ created: 1_800_000_000_000, host: 'cp1', encrypted: isEncrypted, keys: KEYS });
  expect(backup.record).toEqual({ ...RECORD, version: 2 });
  expect(backup.snapshot).toMatchObject({ size: SNAPSHOT.length, sha256: sha256(SNAPSHOT), encryptionKeys: [KEY] });
  for await (const chunk of backup.snapshot.read()) if (chunk) break;
  expect(sha256(await buffer(backup.snapshot.read()))).toBe(sha256(SNAPSHOT));
});

test('the summary holds no secret', async () => {
  expect(await verifyBackup(saved(sealed), { identities })).toEqual({
    name: 'prod',
    uid: KEYS.uid,
    created: 1_800_000_000_000,
    host: 'cp1',
    versions: RECORD.cluster.versions,
    hosts: [{ name: 'cp1', ip: '192.0.2.11', roles: ['control-plane', 'etcd'] }],
    size: sealed.length,
    encrypted: true,
  });
});

test.each([0, 5, 300, 512, 700, 2000, 100_000, -1024, -1])('a plain file that ends at %i is truncated', async (end) => {
  expect(await refusalOf(saved(plain.subarray(0, end)))).toBe('backup-cut');
});

test.each([100_000, 200_000, -2000, -1])('an encrypted file that ends at %i is truncated', async (end) => {
  expect(await refusalOf(saved(sealed.subarray(0, end)))).toMatch(
    end === -1 ? /^backup-(cut|altered)$/ : /^backup-cut$/,
  );
});

test('an encrypted file is truncated also if its end is read before its manifest is judged', async () => {
  const cut = sealed.subarray(0, 100_000);
  const open = async () => ({ chunks: Readable.from([cut]), size: cut.length, encrypted: true, async close() {} });
  const reading = readBackup({ label: 'cut', open }, unlockerOf(identities, 'cut'));
  await expect(reading).rejects.toMatchObject({ code: 'backup-cut' });
});

test.each([
  ['a header', flipped(plain, 130)],
  ['the record', flipped(plain, plain.indexOf('machine'))],
  ['the keys', flipped(plain, plain.indexOf('very-secret'))],
  ['the snapshot', flipped(plain, 100_000)],
  ['the end', flipped(plain, plain.length - 1)],
  ['what follows the end', Buffer.concat([plain, plain])],
  ["the manifest's host", backupOf({ manifest: { host: 'cp2' } })],
  ['the snapshot before its digest was taken', backupOf({ snapshot: flipped(SNAPSHOT, 9) })],
  ["age's header", flipped(sealed, sealed.indexOf('\n--- ') + 10)],
  ['the ciphertext', flipped(sealed, 100_000)],
  ["the ciphertext's last byte", flipped(sealed, sealed.length - 1)],
])('a change to %s is found', async (_, bytes) => {
  expect(await refusalOf(saved(bytes))).toBe('backup-altered');
});

test.each([
  ['text', Buffer.from('apiVersion: garboard/v1\n'), 'not-a-backup'],
  ['a bare snapshot', SNAPSHOT, 'not-a-backup'],
  ['an image', tarOf({ 'manifest.json': Buffer.from('[{"Layers":[]}]') }), 'not-a-backup'],
  ['something else, encrypted', await encrypted(SNAPSHOT), 'not-a-backup'],
  ['a later format', backupOf({ manifest: { version: 2, entries: {} } }), 'backup-too-new'],
  ['a later record', backupOf({ record: { version: 99 } }), 'backup-too-new'],
  ['other keys', backupOf({ keys: { ...KEYS, retiredEncryption: [] } }), 'backup-keys-differ'],
  ['a lost key', backupOf({ snapshot: snapshotOf(encryptedWith('key-ffffffffffff')) }), 'backup-key-missing'],
])('refuses %s', async (_, bytes, code) => {
  expect(await refusalOf(saved(bytes))).toBe(code);
});

test('a path that is no file is invalid input', async () => {
  const absent = join(folder, 'absent');
  expect(await refusalOf(absent, identities, EXIT.invalid)).toBe('backup-unreadable');
  expect(await refusalOf(folder, identities, EXIT.invalid)).toBe('backup-unreadable');
  expect(await refusalOf(saved(sealed), [absent], EXIT.invalid)).toBe('identity-unreadable');
});

test('a retired key counts, and text that only looks like a key does not', async () => {
  const snapshot = snapshotOf([RETIRED, 'key1', KEY, 'key-ffffffffffff0'].map(encryptedWith).join(''));
  expect((await openBackup(saved(backupOf({ snapshot })))).snapshot.encryptionKeys).toEqual([KEY, RETIRED]);
});

test('finds a name and the checksum across any edge of chunks', async () => {
  const snapshot = snapshotOf(encryptedWith(KEY), 100);
  for (let step = 1; step <= snapshot.length; step++) {
    const chunks = Array.from({ length: Math.ceil(snapshot.length / step) }, (_, index) =>
      snapshot.subarray(index * step, (index + 1) * step),
    );
    expect(await scanSnapshot(Readable.from(chunks), snapshot.length)).toEqual({
      sealed: true,
      sha256: sha256(snapshot),
      encryptionKeys: [KEY],
    });
  }
});

test('a file that changes after its check never gives a whole snapshot', async () => {
  const path = saved(plain);
  const { snapshot } = await openBackup(path);
  writeFileSync(path, flipped(plain, 100_000));
  let given = 0;
  const reading = async (): Promise<void> => {
    for await (const chunk of snapshot.read()) given += chunk.length;
  };
  await expect(reading()).rejects.toMatchObject({ code: 'backup-altered' });
  expect(given).toBeLessThan(snapshot.size);
});

test('stops when told to', async () => {
  const opening = openBackup(saved(sealed), { identities, signal: AbortSignal.abort() });
  await expect(opening).rejects.toMatchObject({ name: 'AbortError' });
});

test.each([
  ['comments', `# created: 2026-01-01\n# public key: ${RECIPIENT}\n${IDENTITY} # ops\n`],
  ['a byte-order mark and CRLF', `\uFEFF${IDENTITY}\r\n\r\n`],
  ['UTF-16', Buffer.from(`\uFEFF# key\r\n${IDENTITY}\r\n`, 'utf16le')],
  ['indents and lower case', `  ${IDENTITY.toLowerCase()}\t`],
  ["age-keygen's message", `Public key: ${RECIPIENT}\n${IDENTITY}`],
  ['several keys', `${OTHER_IDENTITY}\r${IDENTITY}\r`],
])('reads an identity file with %s', async (_, text) => {
  const backup = await openBackup(saved(sealed), { identities: [saved(OTHER_IDENTITY), saved(text)] });
  expect(backup.host).toBe('cp1');
});

test.each([
  ['none', [], 'identity-missing'],
  ['another', [saved(OTHER_IDENTITY)], 'identity-wrong'],
  ['a public key', [saved(RECIPIENT)], 'identity-invalid'],
  ['part of a key', [saved(IDENTITY.slice(0, -2))], 'identity-invalid'],
  ['the key in place of its path', [IDENTITY], 'identity-invalid'],
])('refuses, as an identity, %s', async (_, given, code) => {
  expect(await refusalOf(saved(sealed), given)).toBe(code);
});
