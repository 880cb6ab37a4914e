import { expect, test } from 'vitest';
import { siteOf } from '../lab/checks.ts';
import { useLab } from '../lab/lab.ts';

const lab = useLab('--control-planes', '1', '--workers', '1');

test('with dual stack and a firewall, pods reach each other in both families', async () => {
  const hosts = siteOf(lab).hosts.map((host, index) => ({ ...host, secondaryIp: `fd00:1ab::1${index}` }));
  for (const { name, secondaryIp } of hosts)
    await lab.ssh(name, `ip address add ${secondaryIp}/64 dev eth0 nodad; ip -6 route add default via fd00:1ab::1`);
  lab.edit({
    hosts,
    firewall: {},
    network: { pods: '10.244.0.0/16,fd00:10:244::/56', services: '10.96.0.0/12,fd00:10:96::/112' },
  });
  await lab.apply();
  expect((await lab.json(0, 'verify')).checks.filter(({ kind }) => kind === 'pod')).toHaveLength(4);
});
