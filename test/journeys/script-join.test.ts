import { expect, test } from 'vitest';
import { nodeOf, siteOf, TRACES } from '../lab/checks.ts';
import { idsOf, WORKER } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';

const lab = useSavedLab('single');

test('a host joins by its script, and then follows a change with no login to it', async () => {
  const joiner = { name: 'spare1', ip: lab.ips.spare1, roles: WORKER, join: 'script', labels: { tier: 'web' } };
  lab.edit({ hosts: [...siteOf(lab).hosts, joiner] });
  await lab.apply();
  expect((await lab.json(0, 'status')).hosts[1]).toMatchObject({ awaited: true });
  const { stdout: script } = await lab.succeed('join-script', 'spare1');
  await lab.ssh('spare1', `echo ${btoa(script)} | base64 -d | sh`);
  expect((await nodeOf(lab, 'spare1')).metadata.labels).toMatchObject({ tier: 'web' });

  const logins = async () => Number(await lab.ssh('spare1', 'journalctl -u ssh --no-pager | grep -c Accepted'));
  const before = await logins();
  lab.setArgs('kubeProxy', { v: '1' });
  expect(idsOf(await lab.apply())).toContain('restart:kube-proxy:spare1');
  // The one more is that of this count.
  expect(await logins()).toBe(before + 1);
});

test('it is removed through its agent, and the join service goes with it', async () => {
  lab.edit({ hosts: siteOf(lab).hosts.slice(0, 1) });
  expect(idsOf(await lab.apply('--allow', 'remove-host'))).toContain('clean:spare1');
  await eventually(async () => expect(await lab.ssh('spare1', TRACES)).toBe(''), 30);
  expect((await lab.json(0, 'status')).hosts[0].units).not.toHaveProperty('garboard-serve');
});
