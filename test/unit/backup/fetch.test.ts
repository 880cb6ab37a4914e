import { mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listText } from '../../../src/cli/commands/backup.ts';
import { readBackupName } from '../../../src/cluster/backups/names.ts';
import { fetchBackup, obtainBackup } from '../../../src/operations/stored-backups/fetch.ts';
import type { Copy } from '../../../src/operations/stored-backups/find.ts';
import { backupOf, encrypted, flipped, folder, IDENTITY, SNAPSHOT, saved } from './fixtures.ts';

const NAME = 'prod_1a2b3c4d_cp1_20270115T080000Z.tar';
const BYTES = backupOf();

function copyOn(host: string | null, bytes: Buffer, more = {}): Copy {
  const listed = { name: NAME, kind: 'scheduled', created: 0, size: bytes.length, encrypted: false, host } as const;
  const chunks = [bytes.subarray(0, 5), bytes.subarray(5, 100_000), bytes.subarray(100_000)];
  return { listed: { ...listed, location: '/srv', ...more }, read: () => Readable.from(chunks) };
}

async function snapshotFrom(copies: Copy[], given = NAME, identities: string[] = []): Promise<Buffer> {
  const fetched = await fetchBackup({ copies, unreachable: [{ host: 'cp3', reason: 'off' }] }, given, { identities });
  return buffer(fetched.backup.snapshot.read()).finally(() => fetched.discard());
}

test('a fetched backup is never a file that anyone could find', async () => {
  const temporary = mkdtempSync(join(folder, 'tmp-'));
  vi.stubEnv('TMPDIR', temporary);
  onTestFinished(() => void vi.unstubAllEnvs());
  const fetched = await fetchBackup({ copies: [copyOn('cp1', BYTES)], unreachable: [] }, NAME, {});
  expect(readdirSync(temporary)).toEqual([]);
  expect((await buffer(fetched.backup.snapshot.read())).equals(SNAPSHOT)).toBe(true);
  await fetched.discard();
});

test('an encrypted one needs its identity', async () => {
  const copies = [copyOn(null, await encrypted(BYTES), { encrypted: true })];
  await expect(snapshotFrom(copies)).rejects.toMatchObject({ code: 'identity-missing' });
  expect((await snapshotFrom(copies, NAME, [saved(IDENTITY)])).equals(SNAPSHOT)).toBe(true);
});

test('a damaged copy gives way to the next, and is refused if it is the only one', async () => {
  const damaged = copyOn('cp1', flipped(BYTES, 200_000));
  expect((await snapshotFrom([damaged, copyOn(null, BYTES)])).equals(SNAPSHOT)).toBe(true);
  for (const copy of [damaged, copyOn('cp1', BYTES, { size: 1000 })])
    await expect(snapshotFrom([copy])).rejects.toMatchObject({ code: 'backup-altered' });
});

test('copies that differ must be chosen between, and a missing one names the places that were not read', async () => {
  const copies = [copyOn('cp1', BYTES.subarray(0, 200_000)), copyOn(null, BYTES)];
  await expect(snapshotFrom(copies)).rejects.toMatchObject({
    code: 'backup-ambiguous',
    evidence: expect.stringContaining(`S3:${NAME}`),
  });
  expect((await snapshotFrom(copies, `s3:${NAME}`)).equals(SNAPSHOT)).toBe(true);
  await expect(snapshotFrom(copies, `cp1:${NAME}`)).rejects.toMatchObject({ code: 'backup-cut' });
  await expect(snapshotFrom(copies, `cp2:${NAME}`)).rejects.toMatchObject({
    code: 'backup-not-found',
    evidence: expect.stringContaining('cp3'),
  });
});

test('a local file wins, and a path is never looked for on the hosts', async () => {
  const before = process.cwd();
  process.chdir(mkdtempSync(join(folder, 'here-')));
  onTestFinished(() => process.chdir(before));
  writeFileSync(NAME, BYTES);
  // With no site, any attempt to reach a host would throw.
  expect((await obtainBackup({}, NAME, {})).backup.host).toBe('cp1');
  await expect(obtainBackup({}, `absent/${NAME}`, {})).rejects.toMatchObject({ code: 'backup-unreadable' });
});

test('only the names that garboard gives are backups', () => {
  const created = Date.UTC(2027, 0, 15, 8);
  expect(readBackupName(`${NAME}.age`)).toEqual({ kind: 'scheduled', created, uid: '1a2b3c4d', host: 'cp1' });
  expect(readBackupName('20270115T080000Z-before-1.34.3.backup')).toEqual({ kind: 'safety', created });
  const others = [`../${NAME}`, `-${NAME}`, `${NAME}\n`, NAME.replace('cp1', '\x1b[2J'), NAME.replace('0115', '1345')];
  expect(others.filter(readBackupName)).toEqual([]);
});

test('the list is a table', async () => {
  const rows = [copyOn('cp1', BYTES), copyOn(null, BYTES, { encrypted: true, location: 's3://backups/\x1b[2J' })];
  await expect(`${listText(rows.map(({ listed }) => listed))}\n`).toMatchFileSnapshot('golden/list.txt');
});
