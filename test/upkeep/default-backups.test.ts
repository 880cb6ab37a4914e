import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CORE, idsOf, LOCAL_BACKUPS, useLab, WORKER } from '../lab/lab.ts';

const FOLDER = '/var/lib/garboard/backups';
const HOSTS = ['cp1', 'cp2', 'cp3'];
const BOTH = [...CORE, ...WORKER];
const lab = useLab('--workers', '0');

const listed = async (...flags: string[]): Promise<{ name: string; host: string }[]> =>
  (await lab.json(0, 'backup', 'list', ...flags)).backups;
const filesOn = (host: string) => lab.ssh(host, `ls -A ${FOLDER} 2> /dev/null || true`);

test('the apply that installs a cluster leaves a private backup on each control-plane host', async () => {
  lab.setHosts({ cp1: BOTH, cp2: BOTH, cp3: BOTH });
  await lab.apply();
  for (const host of HOSTS) expect(await lab.ssh(host, `stat -c '%a %U' ${FOLDER}{,/*}`)).toBe('700 root\n600 root');
  expect((await listed()).map(({ host }) => host).sort()).toEqual(HOSTS);
  expect(await lab.json(0, 'status')).toMatchObject({
    notes: [LOCAL_BACKUPS],
    backup: { scheduled: true, lastGood: expect.any(String) },
  });
  await lab.expectConverged();
});

test("with all but one host's disk lost, and no local state, a name from the list brings it back", async () => {
  await lab.kubectl('cp1', 'create secret generic marker --from-literal=word=still-here');
  await lab.ssh('cp2', 'systemctl start garboard-backup-run.service');
  await lab.kubectl('cp1', 'delete secret marker');
  await lab.act('wipe', ['cp1', 'cp3']);
  rmSync(join(lab.directory, '.garboard'), { recursive: true });

  const backups = await listed();
  expect(backups).toMatchObject([{ host: 'cp2', encrypted: false }, { host: 'cp2' }]);
  const from = ['--from', 'ops@cp2', '--ssh-config', join(lab.directory, 'ssh_config')];
  expect((await lab.withoutSite('backup', 'list', ...from)).stdout).toContain(backups[0].name);
  await lab.succeed('restore', backups[0].name, '--yes');
  expect(await lab.kubectl('cp3', 'get secret marker -o jsonpath={.data.word}')).toBe(btoa('still-here'));
  expect(await lab.members('cp1')).toEqual(HOSTS);
  await lab.expectConverged();
});

test('hosts that leave the control plane lose their backups, once the one that stays has a good one', async () => {
  await lab.ssh('cp1', `truncate --size -4000 ${FOLDER}/*`);
  const damaged = await filesOn('cp1');
  lab.setHosts({ cp1: BOTH, cp2: WORKER });
  const ids = idsOf(await lab.apply('--allow', 'remove-role=cp2', '--allow', 'remove-host=cp3'));
  expect(ids).toEqual(expect.arrayContaining(['delete-backups:cp2', 'delete-backups:cp3']));
  expect([await filesOn('cp2'), await filesOn('cp3')]).toEqual(['', '']);
  expect(await filesOn('cp1')).not.toBe(damaged);
  await lab.expectConverged();
});

test('reset names the backups that it leaves, and the list still finds them', async () => {
  const names = (await filesOn('cp1')).split('\n');
  const { warnings } = await lab.json(4, 'reset', '--yes');
  for (const name of names) expect(warnings).toContainEqual(expect.stringContaining(name));
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
  expect((await listed()).map(({ name }) => name)).toEqual(expect.arrayContaining(names));
});
