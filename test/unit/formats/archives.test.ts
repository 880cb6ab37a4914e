import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { contentOf, openBundle } from '../../../src/artifacts/bundle/read.ts';
import { openBackup } from '../../../src/backup/read.ts';
import { IDENTITY, saved } from '../backup/fixtures.ts';
import { samplesOf } from './samples.ts';

// Each release's own code wrote these, around a tiny snapshot or a few stand-in bytes. Never make them anew.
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

test.each([
  ['080124Z.tar', false],
  ['080143Z.tar.age', true],
])('the scheduled backup %s of 0.3.0 is read whole', async (end, encrypted) => {
  const [stem, { jsonOf: sampleOf }] = ['0.3.0/backups/prod_uid-1_cp1_20270102T', samplesOf('0.3.0')];
  const backup = await openBackup(pathOf(stem + end), { identities: [saved(IDENTITY)] });
  expect(backup).toMatchObject({ host: 'cp1', encrypted });
  expect([backup.record, backup.keys]).toEqual([sampleOf('record.cp1.json'), sampleOf('keys.json')]);
  const snapshot = await buffer(backup.snapshot.read());
  expect([snapshot.length, snapshot.includes('/registry/configmaps/default/a')]).toEqual([20_512, true]);
});

test.each([
  ['0.2.0', 4],
  ['0.3.0', 7],
])('a bundle of %s is read whole', async (release, members) => {
  const sample = `${release}/prod.bundle`;
  const bundle = await openBundle(pathOf(sample));
  expect(bundle.manifest).toEqual(jsonOf(sample, 'manifest.json'));
  expect(bundle.members.size).toBe(members);
  for (const [name, member] of bundle.members)
    expect(await buffer(contentOf(bundle, member))).toEqual(entryOf(sample, name));
});
