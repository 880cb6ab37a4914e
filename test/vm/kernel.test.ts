import { expect, test } from 'vitest';
import { editHost } from '../lab/checks.ts';
import { CORE } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { createClaim, startPod } from '../lab/volumes.ts';
import { MAX_WAIT_SECONDS, useGuest } from './guest.ts';

const SWAP_THREE_WAYS = `for file in /swap /byunit; do fallocate -l 64M $file; chmod 600 $file; mkswap $file; done
  echo '/swap none swap sw 0 0' >> /etc/fstab; swapon -a
  cd /etc/systemd/system
  printf '[Swap]\\nWhat=/byunit\\n[Install]\\nWantedBy=swap.target\\n' > byunit.swap
  zram='modprobe zram && echo 64M > /sys/block/zram0/disksize && mkswap /dev/zram0 && swapon /dev/zram0'
  printf '[Service]\\nType=oneshot\\nExecStart=/bin/sh -c "%s"\\n[Install]\\nWantedBy=multi-user.target\\n' "$zram" > zram.service
  systemctl enable --now byunit.swap zram.service; sync`;

const { lab, boot, cutPower } = useGuest({ packages: ['nfs-common'], onOffer: ['nfs-ganesha-vfs'] });
const SETTINGS =
  'cat /proc/sys/vm/max_map_count /proc/sys/fs/inotify/max_user_{instances,watches}; grep -c ^dummy /proc/modules || true';
let formerMapCount: string;

const podAnswers = () =>
  eventually(
    async () =>
      expect(await lab.kubectl('cp1', 'exec lasting -- cat /proc/sys/kernel/random/boot_id')).toBe(
        await lab.ssh('cp1', 'cat /proc/sys/kernel/random/boot_id'),
      ),
    MAX_WAIT_SECONDS,
  );

test('a host with a real kernel, cgroup v2, unloaded modules and swap becomes a cluster', async () => {
  expect(await lab.ssh('cp1', 'stat -fc %T /sys/fs/cgroup; ls -d /sys/module/br_netfilter 2> /dev/null || true')).toBe(
    'cgroup2fs',
  );
  await lab.ssh('cp1', SWAP_THREE_WAYS);
  formerMapCount = await lab.ssh('cp1', 'sysctl -n vm.max_map_count');
  lab.edit({ nodes: { sysctls: { 'vm.max_map_count': 300_000 }, modules: ['dummy'] } });
  await lab.apply();
  await lab.succeed('verify');
  expect(await lab.ssh('cp1', SETTINGS)).toBe('300000\n8192\n524288\n1');
});

test('it runs a pod, loses power, and comes back with no command', async () => {
  await lab.kubectl(
    'cp1',
    'run lasting --image localhost/garboard/busybox:1.37.0 --image-pull-policy Never -- sleep 99999',
  );
  await podAnswers();
  await cutPower();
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
  expect(await lab.ssh('cp1', SETTINGS)).toBe('300000\n8192\n524288\n1');
});

test('a module and a sysctl that are changed by hand are drift, and are undone when they are deleted', async () => {
  await lab.ssh('cp1', 'rmmod dummy; sysctl vm.max_map_count=70000');
  expect((await lab.json(0, 'plan')).steps[0].summary).toMatch(/drift: vm.max_map_count is 70000, dummy is not loaded/);
  await lab.apply();
  expect(await lab.ssh('cp1', SETTINGS)).toBe('300000\n8192\n524288\n1');
  lab.edit({ nodes: undefined });
  await lab.apply();
  expect(await lab.ssh('cp1', SETTINGS)).toBe(`${formerMapCount}\n8192\n524288\n0`);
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
