import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { commandsIn } from '../model/operator.ts';
import { useLab } from './support/lab.ts';
import { eventually } from './support/process.ts';

// The causes that show only on real hosts. Each test brings one about, does what `next` says, and expects health.
const lab = useLab('--workers', '0', '--spare', '1');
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

test('a member that is off for good', async () => {
  await lab.act('stop', 'cp1');
  await expectAdviceWorks('ssh-timeout', async (next) => {
    expect(next).toContain('give cp1 the ip of a blank machine');
    writeFileSync(lab.siteFile, readFileSync(lab.siteFile, 'utf8').replace(lab.ips.cp1, lab.ips.spare1));
  });
});
