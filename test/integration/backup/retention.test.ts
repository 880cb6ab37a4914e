import { mkdtempSync, readdirSync, readFileSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { openBackup } from '../../../src/backup/read.ts';
import { fingerprintsOf, keysText } from '../../../src/cluster/keys.ts';
import { exec } from '../../../src/system/exec.ts';
import { flipped, RECIPIENT, RECORD } from '../../unit/backup/fixtures.ts';
import { etcd, folder, host, inFolder, install, run, scheduled, STATE, status, stem, useBackupHost } from './host.ts';

useBackupHost();

const damage = (name: string): void =>
  writeFileSync(join(folder, name), flipped(readFileSync(join(folder, name)), 300_000));

test('a folder keeps the newest backups, and all that is not its own', async () => {
  install({ keep: 2 });
  await scheduled();
  const [first] = readdirSync(folder);
  const foreign = [first.replace('cp1', 'cp2'), 'prod_00000000_cp1_20200101T000000Z.tar', `${first}.mine`];
  for (const name of foreign) writeFileSync(join(folder, name), '');
  await scheduled();
  await scheduled();
  const own = readdirSync(folder)
    .filter((name) => !foreign.includes(name))
    .sort();
  expect([own.length, readdirSync(folder).length, own.includes(first)]).toEqual([2, 5, false]);
  expect(statSync(join(folder, own[1])).mode).toBe(0o100600);
  expect(status()).toEqual({ version: 1, lastGood: (await openBackup(join(folder, own[1]))).created });
});

test('a failed run expires nothing', async () => {
  install({ keep: 1 });
  await scheduled();
  const [before, { lastGood }] = [readdirSync(folder), status()];
  host.put(`${STATE}/keys.json`, '{}');
  expect((await run('scheduled')).code).toBe(1);
  expect([readdirSync(folder), status()]).toEqual([before, { version: 1, lastGood, error: expect.any(String) }]);
});

test.each([[[]], [[RECIPIENT]]])('damaged backups do not count as kept, with the recipients %j', async (recipients) => {
  install({ keep: 2, recipients });
  await scheduled();
  await scheduled();
  const [good, bad] = inFolder();
  damage(bad);
  const junk = `${stem}20990101T000000Z.tar`;
  writeFileSync(join(folder, junk), 'junk');
  await scheduled();
  expect(inFolder()).toEqual([good, bad, expect.not.stringContaining(junk)]);
  await scheduled();
  expect(inFolder().filter((name) => name <= bad)).toEqual([]);
});

test('a backup that fails its check never counts, encrypted or not', async () => {
  install({ keep: 1 });
  await scheduled();
  const [before, { lastGood }] = [inFolder(), status()];
  // The snapshot then needs a key that the backup lacks.
  const keys = { ...host.keys, encryption: [{ ...host.keys.encryption[0], name: 'key-000000000000' }] };
  const record = { ...RECORD, uid: keys.uid, cluster: { ...RECORD.cluster, keys: fingerprintsOf(keys) } };
  host.put(`${STATE}/record.json`, JSON.stringify(record));
  host.put(`${STATE}/keys.json`, keysText(keys));
  for (const recipients of [[], [RECIPIENT]]) {
    install({ keep: 1, recipients });
    expect((await run('scheduled')).code).toBe(1);
    const error = expect.stringContaining('missing an encryption key');
    expect([inFolder(), status()]).toEqual([before, { version: 1, lastGood, error }]);
  }
});

test('backups from a clock that was ahead push no newer one out', async () => {
  install({ keep: 2 });
  const ahead = mkdtempSync(join(host.root, 'clock-'));
  writeFileSync(
    join(ahead, 'date'),
    '#!/bin/sh\n[ $# = 1 ] && exec /bin/date -d "+20 years" "$1"\nexec /bin/date "$@"\n',
    { mode: 0o755 },
  );
  expect((await run('scheduled', { PATH: `${ahead}:${process.env.PATH}` })).code).toBe(0);
  const [future] = inFolder();
  await scheduled();
  await scheduled();
  expect([inFolder().length, inFolder().includes(future)]).toEqual([2, false]);
});

test("a backup that would take etcd's room is not begun, and expires nothing in vain", async () => {
  install({});
  await scheduled();
  await scheduled();
  const [before, { lastGood }] = [inFolder(), status()];
  install({}, [etcd], { etcd: { dataDir: join(host.root, 'whole'), quota: 2 ** 50 }, evictions: [] });
  expect((await run('scheduled')).code).toBe(1);
  const error = expect.stringMatching(/not enough disk space.*etcd\.quota/);
  expect([inFolder(), status()]).toEqual([before, { version: 1, lastGood, error, noRoom: true }]);
  expect((await run('write')).code).toBe(0);
});

test('older backups make room, but not for a trial, and the last good one stays', async () => {
  install({});
  await scheduled();
  await scheduled();
  const [good, bad] = inFolder();
  damage(bad);
  // It is sparse, so it only seems to free that much, whatever else is written to this machine's disk meanwhile.
  const large = `${stem}20200101T000000Z.tar`;
  await exec('truncate', ['--size', '100G', join(folder, large)]);
  const { bavail, bsize } = statfsSync(folder);
  install({}, [etcd], { evictions: [{ folder, bytes: bavail * bsize + 50 * 2 ** 30 }] });
  expect([(await run('trial')).stderr, inFolder()]).toEqual([expect.stringContaining('kubelet'), [large, good, bad]]);
  await scheduled();
  expect(inFolder().slice(0, 2)).toEqual([good, bad]);
  expect([(await run('scheduled')).code, inFolder().length]).toEqual([1, 3]);
});

test('ensure makes a backup only if none is good', async () => {
  install({ recipients: [RECIPIENT] });
  for (const _ of [1, 2]) expect([(await run('ensure')).code, inFolder().length]).toEqual([0, 1]);
  damage(inFolder()[0]);
  await sleep(1000);
  expect([(await run('ensure')).code, inFolder().length]).toEqual([0, 2]);
});
