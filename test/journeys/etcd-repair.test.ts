import { expect, test } from 'vitest';
import { MEMBER, overwriteInDatabase } from '../lab/etcd-data.ts';
import { idsOf } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';

const lab = useSavedLab('three');
const HOSTS = ['cp1', 'cp2', 'cp3'];
const [RIGHT, WRONG] = ['the-value-as-written', 'the-value-as-altered'];
const valueOn = (host: string) => lab.etcdctl(host, 'get precious --consistency s --print-value-only');

test('etcd is defragmented one member at a time', async () => {
  const ids = idsOf(await lab.json(0, 'etcd', 'defrag', '--yes')).filter((id) => id.startsWith('defragment'));
  expect(ids.sort()).toEqual(HOSTS.map((host) => `defragment:${host}`));
});

test('a record that is damaged on every host is rebuilt, with the same keys and no restart', async () => {
  const [{ uid }, before] = [await lab.json(0, 'status'), await lab.invocations(HOSTS)];
  await Promise.all(HOSTS.map((host) => lab.ssh(host, 'truncate --size 100 /var/lib/garboard/record.json')));
  await lab.exits(1, 'status');
  await lab.apply();
  expect([(await lab.json(0, 'status')).uid, await lab.restartedSince(before, HOSTS)]).toEqual([uid, []]);
});

test('a member whose data differs is found and replaced', async () => {
  await lab.etcdctl('cp1', `put precious ${RIGHT}`);
  // For a moment after a write, a member serves it from memory.
  await eventually(async () => {
    await overwriteInDatabase(lab, 'cp1', RIGHT, WRONG);
    expect(await valueOn('cp1')).toBe(WRONG);
  });
  expect((await lab.json(1, 'status')).etcd.members.map(({ state }) => state)).toEqual(['damaged', 'up', 'up']);
  expect(idsOf(await lab.apply()).filter((id) => /^(remove-member|promote):/.test(id))).toEqual([
    'remove-member:cp1',
    'promote:cp1',
  ]);
  expect(await valueOn('cp1')).toBe(RIGHT);
});

test('with the data of two members gone, apply refuses, and recover keeps the last write', async () => {
  await lab.etcdctl('cp3', 'put precious last-write');
  await Promise.all(
    ['cp1', 'cp2'].map((host) =>
      lab.ssh(host, `systemctl kill --signal KILL etcd; systemctl stop etcd; rm -r ${MEMBER}`),
    ),
  );
  await eventually(async () => expect(await lab.refusalsOf('plan')).toEqual(['quorum']));
  await lab.succeed('recover', '--yes');
  expect(await Promise.all(HOSTS.map(valueOn))).toEqual(HOSTS.map(() => 'last-write'));
});
