import { expect, test } from 'vitest';
import { BUSYBOX, nodeOf, reaches, runPod, TRACES } from '../lab/checks.ts';
import { useLab } from '../lab/lab.ts';
import { eventually, run } from '../lab/process.ts';
import { bootWhenOff } from '../lab/reboots.ts';

const SYSTEMS = { cp1: 'debian-12', cp2: 'ubuntu-traits', cp3: 'rhel-traits', w1: 'debian-13', w2: 'ubuntu-traits' };
const HOSTS = Object.keys(SYSTEMS);
const lab = useLab('--systems', Object.values(SYSTEMS).join(), '--kubernetes', '1.33.4');
const pods = () =>
  lab.kubectl('cp1', 'get pods -n kube-system -o jsonpath={.items[*].status.containerStatuses[*].containerID}');

test('the hosts have their traits', async () => {
  const active = (host: string, units: string) =>
    eventually(() => lab.ssh(host, `for unit in ${units}; do systemctl is-active $unit; done`));
  await active('cp2', 'ufw systemd-resolved unattended-upgrades');
  await active('cp3', 'firewalld NetworkManager');
  expect(await lab.ssh('cp2', 'ufw status; sudo --version 2>&1; readlink /usr/bin/dd')).toMatch(
    /Status: active.*sudo-rs.*cargo/s,
  );
  expect(await lab.ssh('cp3', 'echo $PATH; nmcli -g GENERAL.STATE device show eth0')).toBe(
    '/sbin:/bin:/usr/sbin:/usr/bin\n100 (connected)',
  );
  expect(await lab.ssh('cp1', 'cat /etc/debian_version')).toMatch(/^12\./);
});

test('a host with no default route, a narrow link and a local resolver is named, and all install and pass verify', async () => {
  await lab.ssh(
    'w1',
    "ip route delete default; ip link set eth0 mtu 1400; sed -i '1i nameserver 127.0.0.1' /etc/resolv.conf",
  );
  expect((await lab.json(0, 'plan')).warnings).toEqual(
    expect.arrayContaining(
      [/^cp1.*glibc.*runc/, /^w1.*default route/, /^w1.*1400.*1350/, /^w1.*127\.0\.0\.1/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
    ),
  );
  await lab.apply();
  await lab.succeed('verify');
  await lab.expectConverged();
  expect(await runPod(lab, 'w2', BUSYBOX, 'cat /sys/class/net/eth0/mtu')).toBe('1350');
});

test('ufw lets in the cluster, and nobody else', async () => {
  const { code } = await run('timeout', ['2', 'bash', '-c', `: <> /dev/tcp/${lab.ips.cp2}/6443`]);
  expect([code, await reaches(lab, 'w1', lab.ips.cp2, 6443)]).toEqual([124, true]);
});

test('needrestart restarts no unit of the cluster after a library is replaced, and NetworkManager takes no interface', async () => {
  const [units, containers] = [await lab.invocations(['cp2']), await pods()];
  const ssh = () => lab.ssh('cp2', 'systemctl show -p InvocationID systemd-resolved');
  const before = await ssh();
  await lab.ssh(
    'cp2',
    'DEBIAN_FRONTEND=noninteractive apt-get -q update; apt-get -qy install --reinstall libc6; needrestart -l',
  );
  expect(await ssh()).not.toBe(before);
  expect(await lab.restartedSince(units, ['cp2'])).toEqual([]);
  const stateOfTunnel = () => lab.ssh('cp3', 'nmcli -g GENERAL.STATE device show garboard.vx');
  expect(await stateOfTunnel()).toBe('10 (unmanaged)');
  await lab.ssh('cp3', 'systemctl restart NetworkManager firewalld');
  await eventually(() => lab.ssh('cp3', 'nmcli -g GENERAL.STATE device show eth0 | grep ^100'));
  expect(await stateOfTunnel()).toBe('10 (unmanaged)');
  await lab.ssh('cp2', 'ufw reload');
  await eventually(() => lab.succeed('verify'));
  expect(await pods()).toBe(containers);
});

test("unattended-upgrades does not cut short the kubelet's delay of a shutdown", async () => {
  expect(await lab.ssh('w2', 'systemd-inhibit --list')).toMatch(/kubelet.*delay/);
});

test('every host reboots', async () => {
  const boots = () => Promise.all(HOSTS.map((host) => lab.ssh(host, 'cat /proc/sys/kernel/random/boot_id')));
  const before = await boots();
  const stop = bootWhenOff(lab);
  const { stdout } = await lab.succeed('maintain', ...HOSTS, '--reboot', '--yes').finally(stop);
  expect(stdout).toContain('Rebooted cp1, cp2, cp3, w1, w2.');
  expect((await boots()).filter((id) => before.includes(id))).toEqual([]);
  // The lab has given w1 an ordinary link again.
  await lab.apply();
  await lab.succeed('verify');
});

test('they are upgraded', async () => {
  lab.edit({ versions: { kubernetes: '1.34.3' } });
  await lab.apply();
  for (const host of HOSTS) expect((await nodeOf(lab, host)).status.nodeInfo.kubeletVersion).toBe('v1.34.3');
  await lab.succeed('verify');
  await lab.expectConverged();
});

test('a reset leaves nothing', async () => {
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster', '--allow', 'delete-data');
  for (const host of HOSTS)
    expect(await lab.ssh(host, `${TRACES}; iptables -S | grep garboard || true`), host).toMatch(
      /^(\/usr\/local\/bin\/sudo)?$/,
    );
});
