import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { contentOf, openBundle } from '../../../src/artifacts/bundle/read.ts';
import { openBackup } from '../../../src/backup/read.ts';
import { IDENTITY, saved } from '../backup/fixtures.ts';

// Each release's own code wrote these, around a few stand-in bytes for a snapshot or a binary. Never make them anew.
const pathOf = (name: string) => join(import.meta.dirname, name);
const entryOf = (archive: string, name: string) => execFileSync('tar', ['-xOf', pathOf(archive), name]);
const jsonOf = (archive: string, name: string) => JSON.parse(String(entryOf(archive, name)));

test.each(['cluster.backup', 'cluster.backup.age'])('%s of 0.1.0 is read whole', async (name) => {
  const plain = '0.1.0/cluster.backup';
  const { record, keys, snapshot } = await openBackup(pathOf(`0.1.0/${name}`), { identities: [saved(IDENTITY)] });
  expect(record).toEqual({ ...jsonOf(plain, 'record.json'), version: 2 });
  expect(keys).toEqual(jsonOf(plain, 'keys.json'));
  expect(await buffer(snapshot.read())).toEqual(entryOf(plain, 'snapshot.db'));
});

test('a bundle of 0.2.0 is read whole', async () => {
  const sample = '0.2.0/prod.bundle';
  const bundle = await openBundle(pathOf(sample));
  expect(bundle.manifest).toEqual(jsonOf(sample, 'manifest.json'));
  expect(bundle.members.size).toBe(4);
  for (const [name, member] of bundle.members)
    expect(await buffer(contentOf(bundle, member))).toEqual(entryOf(sample, name));
});
