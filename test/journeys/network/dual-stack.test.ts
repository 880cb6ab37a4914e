import { expect, test } from 'vitest';
import { labId } from '../../../src/lab/layout.ts';
import { switchName } from '../../../src/lab/network.ts';
import { exec } from '../../../src/system/exec.ts';
import { siteOf } from '../../lab/checks.ts';
import { useLab } from '../../lab/lab.ts';
import { eventually } from '../../lab/process.ts';

const lab = useLab('--control-planes', '1', '--workers', '1');

const ADVERTISE = new URL('../../support/advertise.py', import.meta.url).pathname;
const learnedRoute = () => lab.ssh('w1', 'ip -6 route show default proto ra');

/** The lab's switch is w1's router. */
const advertise = () =>
  eventually(async () => {
    const [address] = /fe80::[\da-f:]+/.exec(await lab.ssh('w1', 'ip -6 address show dev eth0 scope link'));
    await exec('ip', ['netns', 'exec', switchName(labId(lab.directory)), 'python3', ADVERTISE, 'bridge0', address]);
    expect(await learnedRoute()).toContain('dev eth0');
  }, 30);

test('with dual stack and a firewall, pods reach each other in both families', async () => {
  const hosts = siteOf(lab).hosts.map((host, index) => ({ ...host, secondaryIp: `fd00:1ab::1${index}` }));
  for (const { name, secondaryIp } of hosts) await lab.ssh(name, `ip address add ${secondaryIp}/64 dev eth0 nodad`);
  await lab.ssh('cp1', 'ip -6 route add default via fd00:1ab::1');
  await advertise();
  lab.edit({
    hosts,
    firewall: {},
    network: { pods: '10.244.0.0/16,fd00:10:244::/56', services: '10.96.0.0/12,fd00:10:96::/112' },
  });
  await lab.apply();
  expect((await lab.json(0, 'verify')).checks.filter(({ kind }) => kind === 'pod')).toHaveLength(4);
});

test('a host that takes its route from router advertisements keeps it, also with the settings of a boot', async () => {
  expect(await learnedRoute()).toContain('dev eth0');
  await lab.expectConverged();
  expect(await lab.ssh('cp1', 'cat /etc/sysctl.d/99-zz-garboard.conf')).not.toContain('accept_ra');
  // A real boot would take away the address that was added by hand.
  await lab.ssh(
    'w1',
    `echo 1 > /proc/sys/net/ipv6/conf/eth0/accept_ra; ip -6 route flush default proto ra
    /usr/lib/systemd/systemd-sysctl --prefix /net/ipv6 /etc/sysctl.d/99-zz-garboard.conf`,
  );
  await advertise();
  await lab.expectConverged();
});
