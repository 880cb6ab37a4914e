import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { useLab } from '../lab/lab.ts';
import { eventually, inFolder } from '../lab/process.ts';
import { commandsIn } from '../model/operator.ts';

// The causes that show only on real hosts. Each test brings one about, does what `next` says, and expects health.
const lab = useLab('--workers', '0', '--spare', '1');
const HOSTS = ['cp1', 'cp2', 'cp3'];
let archives = 0;

async function expectAdviceWorks(code: string, byHand: (next: string) => unknown = () => {}) {
  const { next } = await eventually(async () => {
    const { causes } = await lab.json(0, 'diagnose', '--output', join(lab.directory, `${archives++}.tar.gz`));
    expect(causes.map((cause) => cause.code)).toContain(code);
    return causes.find((cause) => cause.code === code);
  });
  await byHand(next);
  for (const command of commandsIn(next)) await lab.succeed(...command.split(' ').slice(1), '--yes');
  await eventually(() => lab.succeed('status'));
}

/** Like a console, a login that is already open outlasts the fault. Returns what repairs it. */
async function breakFromConsole(host: string, fault: string, remedy: string) {
  const script = `sudo -n sh -ec '${fault}; echo broken; read line; ${remedy}'`;
  const login = spawn('ssh', ['-F', join(lab.directory, 'ssh_config'), host, script]);
  await once(login.stdout, 'data');
  return async () => {
    login.stdin.end('\n');
    expect(await once(login, 'close')).toEqual([0, null]);
  };
}

test('with no cluster', async () => {
  await expectAdviceWorks('not-installed');
});

test("another program on a unit's port", async () => {
  await lab.ssh(
    'cp2',
    `systemctl stop kube-scheduler
    systemd-run --quiet --unit squatter systemd-socket-activate --accept --listen 127.0.0.1:10259 /bin/true
    sleep 1; systemctl start kube-scheduler`,
  );
  await expectAdviceWorks('port-in-use', () => lab.ssh('cp2', 'systemctl stop squatter'));
});

test('a flag that a unit has been given by hand, and does not know', async () => {
  await lab.ssh(
    'cp2',
    `sed -i 's/--proxy-mode=/--no-such-flag --proxy-mode=/' /etc/systemd/system/kube-proxy.service
    systemctl daemon-reload; systemctl restart kube-proxy`,
  );
  await expectAdviceWorks('bad-flag');
});

test('a unit that crashes', async () => {
  const checkpoint = '/var/lib/kubelet/cpu_manager_state';
  await lab.ssh('cp3', `echo torn > ${checkpoint}; systemctl restart kubelet`);
  await expectAdviceWorks('unit-crashing', () => lab.ssh('cp3', `rm ${checkpoint}`));
});

test('a full disk', async () => {
  await lab.ssh('cp3', 'mount -t tmpfs -o size=1m small /var/log; head -c 1000k /dev/zero > /var/log/filler');
  await expectAdviceWorks('disk-full', () => lab.ssh('cp3', 'umount --lazy /var/log'));
});

test('a firewall between two members', async () => {
  const rule = `ip saddr ${lab.ips.cp1} tcp dport 2380 drop`;
  await lab.ssh('cp2', `nft 'table inet test { chain block { type filter hook input priority 0; ${rule}; }; }'`);
  await expectAdviceWorks('peer-unreachable', () => lab.ssh('cp2', 'nft delete table inet test'));
});

test.each([
  ['ssh-refused', 'systemctl stop ssh', 'systemctl start ssh'],
  ['ssh-denied', 'mv /etc/ssh/authorized_keys.ops /root', 'mv /root/authorized_keys.ops /etc/ssh'],
  ['no-sudo', 'mv /etc/sudoers.d /root/rules', 'mv /root/rules /etc/sudoers.d'],
])('a host that garboard cannot log in to: %s', async (code, fault, remedy) => {
  await expectAdviceWorks(code, await breakFromConsole('cp2', fault, remedy));
});

test("etcd's disk is not mounted", async () => {
  await lab.ssh(
    'cp3',
    `systemctl stop etcd; mv /var/lib/etcd /var/lib/disk; mkdir /var/lib/etcd
    echo '/var/lib/disk /var/lib/etcd none bind,noauto 0 0' >> /etc/fstab`,
  );
  await expectAdviceWorks('disk-unmounted', () => lab.ssh('cp3', 'mount /var/lib/etcd'));
});

test('a backup that has begun to fail', async () => {
  await Promise.all(HOSTS.map((host) => lab.ssh(host, 'mkdir -p /srv/backups')));
  lab.edit({ backup: { folder: '/srv/backups' } });
  await lab.apply();
  await lab.ssh('cp1', 'mount -t tmpfs -o ro broken /srv/backups; systemctl start garboard-backup-run || true');
  await expectAdviceWorks('backup-failing', () => lab.ssh('cp1', 'umount /srv/backups'));
});

test('DNS that forwards to itself', async () => {
  const onAll = (script: string) => Promise.all(HOSTS.map((host) => lab.ssh(host, script)));
  await onAll('cp /etc/resolv.conf /root; echo nameserver 10.96.0.10 > /etc/resolv.conf');
  await lab.kubectl('cp1', '-n kube-system delete pods -l k8s-app=kube-dns --wait=false');
  await expectAdviceWorks('dns-loop', async (next) => {
    await onAll('cat /root/resolv.conf > /etc/resolv.conf');
    await lab.kubectl('cp1', next.split('kubectl ').at(-1));
  });
});

test('a host that was re-imaged, and has a new key', async () => {
  const file = join(lab.directory, 'known_hosts');
  const known = readFileSync(file);
  await lab.act('wipe', 'cp2');
  writeFileSync(file, known);
  await expectAdviceWorks('host-key', async () => {
    await inFolder(lab.directory, 'ssh-keygen', '-f', file, '-R', lab.ips.cp2);
    await inFolder(lab.directory, 'ssh', '-F', 'ssh_config', '-o', 'StrictHostKeyChecking=accept-new', 'cp2', 'true');
  });
});

test('a member that is off for good', async () => {
  await lab.act('stop', 'cp1');
  await expectAdviceWorks('ssh-timeout', async (next) => {
    expect(next).toMatch(/cp1.*\bip\b/);
    writeFileSync(lab.siteFile, readFileSync(lab.siteFile, 'utf8').replace(lab.ips.cp1, lab.ips.spare1));
  });
});
