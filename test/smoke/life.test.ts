import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { startWriter } from '../lab/api.ts';
import { CORE, idsOf, useLab, WORKER } from '../lab/lab.ts';
import { started } from '../lab/progress.ts';

// One cluster's life. Every other lab test is a journey of its own, or a long suite.
const lab = useLab('--workers', '0', '--kubernetes', '1.33.4');
const HOSTS = ['cp1', 'cp2', 'cp3'];
const BOTH = [...CORE, ...WORKER];
const backup = join(lab.directory, 'life.backup');
let writer: Awaited<ReturnType<typeof startWriter>>;
afterAll(() => writer?.stop());

test('an install that is killed as etcd starts is finished by a rerun, with the CA that it had made', async () => {
  lab.setHosts({ cp1: BOTH });
  await lab.killApplyAt(started('start:etcd'));
  const ca = await lab.ssh('cp1', 'cat /etc/kubernetes/pki/ca.crt');
  await lab.apply();
  expect(await lab.ssh('cp1', 'cat /etc/kubernetes/pki/ca.crt')).toBe(ca);
  expect((await lab.runs()).map(({ result }) => result)).toEqual(['unfinished', 'done']);
  await lab.expectConverged();
});

test('it grows to three members, which join one at a time as learners', async () => {
  writer = await startWriter(lab, HOSTS);
  lab.setHosts({ cp1: BOTH, cp2: CORE, cp3: CORE });
  const ids = idsOf(await lab.apply()).filter((id) => /^(add-learner|promote):/.test(id));
  expect(ids).toEqual(['add-learner:cp2', 'promote:cp2', 'add-learner:cp3', 'promote:cp3']);
  expect(await lab.members('cp2')).toEqual(HOSTS);
});

test('it is upgraded by a minor, with the API up and no write lost', async () => {
  lab.edit({ versions: { kubernetes: '1.34.3' } });
  expect(idsOf(await lab.apply())).toEqual(expect.arrayContaining(HOSTS.map((host) => `drain:${host}`)));
  const { hosts } = await lab.json(0, 'status');
  expect(hosts.map(({ node }) => node)).toEqual(
    HOSTS.map(() => ({ ready: true, cordoned: false, kubeletVersion: '1.34.3' })),
  );
  await writer.expectNothingLost('cp3');
  expect(writer.outages()).toBe(0);
  await writer.stop();
});

test('a restore brings back what its backup had, and pods reach each other and DNS', async () => {
  await lab.kubectl('cp1', 'create secret generic kept --from-literal=word=still-here');
  await lab.succeed('backup', '--output', backup);
  await lab.kubectl('cp1', 'delete secret kept');
  await lab.succeed('restore', backup, '--yes');
  expect(await lab.kubectl('cp2', 'get secret kept -o jsonpath={.data.word}')).toBe(btoa('still-here'));
  expect(await lab.members('cp3')).toEqual(HOSTS);
  expect(await lab.json(0, 'verify')).toMatchObject({ ok: true });
});
