import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { editHost } from '../lab/checks.ts';
import { CORE, TestLab } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { createClaim, startPod } from '../lab/volumes.ts';
import { createQemuHost } from './qemu-host.ts';

// Without KVM the guest is some twenty times slower than a real machine.
const MAX_WAIT_SECONDS = 1200;
const BOOT_SECONDS = 400;

const SWAP_THREE_WAYS = `for file in /swap /byunit; do fallocate -l 64M $file; chmod 600 $file; mkswap $file; done
  echo '/swap none swap sw 0 0' >> /etc/fstab; swapon -a
  cd /etc/systemd/system
  printf '[Swap]\\nWhat=/byunit\\n[Install]\\nWantedBy=swap.target\\n' > byunit.swap
  zram='modprobe zram && echo 64M > /sys/block/zram0/disksize && mkswap /dev/zram0 && swapon /dev/zram0'
  printf '[Service]\\nType=oneshot\\nExecStart=/bin/sh -c "%s"\\n[Install]\\nWantedBy=multi-user.target\\n' "$zram" > zram.service
  systemctl enable --now byunit.swap zram.service; sync`;

const lab = new TestLab(join(tmpdir(), 'garboard-test-vm'));
let vm: Awaited<ReturnType<typeof createQemuHost>>;

async function boot() {
  vm.powerOn();
  await eventually(() => lab.ssh('cp1', 'true'), BOOT_SECONDS).catch((cause) => {
    throw new Error(`The guest is unreachable. Its console ends:\n${vm.readConsole().slice(-6000)}`, { cause });
  });
}

const podAnswers = () =>
  eventually(
    async () =>
      expect(await lab.kubectl('cp1', 'exec lasting -- cat /proc/sys/kernel/random/boot_id')).toBe(
        await lab.ssh('cp1', 'cat /proc/sys/kernel/random/boot_id'),
      ),
    MAX_WAIT_SECONDS,
  );

beforeAll(async () => {
  await lab.down();
  vm = await createQemuHost(lab.directory);
  lab.edit({ timeouts: { connect: 120, request: 240, wait: MAX_WAIT_SECONDS } });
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
  await lab.ssh('cp1', SWAP_THREE_WAYS);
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
  await eventually(() => lab.succeed('status'), MAX_WAIT_SECONDS);
  await lab.expectConverged();
  expect(
    await lab.ssh(
      'cp1',
      'cat /proc/sys/net/ipv4/ip_forward /proc/sys/net/bridge/bridge-nf-call-iptables; swapon --noheadings --show=NAME | sort',
    ),
  ).toBe('1\n1\n/byunit\n/dev/zram0\n/swap');
});

test("a pod mounts an NFS volume with the kernel's client, and what it writes is on the host", async () => {
  editHost(lab, 'cp1', { roles: [...CORE, 'worker', 'nfs'] });
  lab.edit({ storage: { volumes: { files: { type: 'nfs', size: '1Gi' } } } });
  await lab.apply();
  await createClaim(lab, 'files', 'nfs');
  const pod = await startPod(lab, 'files', 'cp1', 'files', MAX_WAIT_SECONDS);
  expect(
    await pod('echo hello > /data/note; awk \'$2 == "/data" { print $3 }\' /proc/mounts; stat -c %u /data/note'),
  ).toBe('nfs4\n1234');
  expect(await lab.ssh('cp1', 'cat /var/lib/garboard-storage/nfs/files/note')).toBe('hello');
});
