import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { nodeOf } from '../lab/checks.ts';
import { expectImportToWork } from '../lab/imported-site.ts';
import { useLab } from '../lab/lab.ts';
import { promenadeFiles } from '../lab/sources.ts';

const lab = useLab('--control-planes', '1', '--workers', '1');

test('a Promenade site imports, applies and passes verify', async () => {
  const envFile = join(lab.directory, 'promenade.env');
  writeFileSync(envFile, `GENESIS_IP=${lab.ips.cp1}\nWORKER_IP=${lab.ips.w1}\n`);
  await expectImportToWork(lab, 'promenade', promenadeFiles(), '--env-file', envFile);
});

test("its labels, its kubelet's settings and its lines in /etc/hosts are in place", async () => {
  const [genesis, worker] = [await nodeOf(lab, 'cp1'), await nodeOf(lab, 'w1')];
  expect(genesis.metadata.labels).toMatchObject({ 'kubernetes-etcd': 'enabled', 'ucp-control-plane': 'enabled' });
  expect(genesis.spec.taints ?? []).toEqual([]);
  expect(worker.metadata.labels).toMatchObject({ disk: 'ssd', 'ceph-osd': 'enabled' });
  expect(worker.status.capacity.pods).toBe('77');
  const lines = async (host: string) => (await lab.ssh(host, 'cat /etc/hosts')).split('\n');
  const entry = '192.0.2.1 depot depot.lab.test';
  expect(await lines('cp1')).toEqual(expect.arrayContaining([`${lab.ips.cp1} cp1.local cp1`, entry]));
  expect(await lines('w1')).toEqual(expect.arrayContaining(['127.0.0.1 w1.lab.test w1', entry]));
});
