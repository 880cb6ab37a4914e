import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { TestLab } from '../lab/support/lab.ts';
import { eventually } from '../lab/support/process.ts';
import { createQemuHost } from './qemu-host.ts';

// Without KVM the guest is some twenty times slower than a real machine.
const PATIENCE_SECONDS = 1200;

const lab = new TestLab(join(tmpdir(), 'garboard-test-vm'));
let vm: Awaited<ReturnType<typeof createQemuHost>>;

async function boot() {
  vm.powerOn();
  await eventually(() => lab.ssh('cp1', 'true'), PATIENCE_SECONDS);
}

const podAnswers = () =>
  eventually(
    async () =>
      expect(await lab.kubectl('cp1', 'exec lasting -- cat /proc/sys/kernel/random/boot_id')).toBe(
        await lab.ssh('cp1', 'cat /proc/sys/kernel/random/boot_id'),
      ),
    PATIENCE_SECONDS,
  );

beforeAll(async () => {
  await lab.down();
  vm = await createQemuHost(lab.directory);
  lab.edit({ timeouts: { connect: 120, request: 240, wait: PATIENCE_SECONDS } });
  // They would lose their leases to the slow clock, and there is nobody to take over.
  for (const component of ['controllerManager', 'scheduler']) lab.setArgs(component, { 'leader-elect': 'false' });
  await boot();
});

afterAll(async () => {
  await vm?.cutPower();
  await lab.down();
});

test('a host with a real kernel, cgroup v2, unloaded modules and swap becomes a cluster', async () => {
  expect(await lab.ssh('cp1', 'stat -fc %T /sys/fs/cgroup; ls -d /sys/module/br_netfilter 2> /dev/null || true')).toBe(
    'cgroup2fs',
  );
  await lab.ssh(
    'cp1',
    'fallocate -l 64M /swap; chmod 600 /swap; mkswap /swap; echo "/swap none swap sw 0 0" >> /etc/fstab; swapon -a; sync',
  );
  await lab.apply();
  await lab.succeed('verify');
});

test('it runs a pod, loses power, and comes back with no command', async () => {
  await lab.kubectl(
    'cp1',
    'run lasting --image localhost/garboard/busybox:1.37.0 --image-pull-policy Never -- sleep 99999',
  );
  await podAnswers();
  await vm.cutPower();
  await boot();
  await podAnswers();
  await eventually(() => lab.succeed('status'), PATIENCE_SECONDS);
  await lab.expectConverged();
  expect(
    await lab.ssh(
      'cp1',
      'cat /proc/sys/net/ipv4/ip_forward /proc/sys/net/bridge/bridge-nf-call-iptables; swapon --noheadings --show=NAME',
    ),
  ).toBe('1\n1\n/swap');
});
