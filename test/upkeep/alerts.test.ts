import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startReceiver, webhookOn } from '../lab/daemon.ts';
import { useLab } from '../lab/lab.ts';
import { eventually, run } from '../lab/process.ts';

const HOSTS = ['cp1', 'cp2', 'cp3'];
const BACKUPS = '/mnt/backups';

const lab = useLab('--workers', '0');
const onAll = (script: string) => Promise.all(HOSTS.map((host) => lab.ssh(host, script)));
const automatic = async () => (await lab.json(0, 'history')).filter((entry) => entry.automatic);
let receiver: Awaited<ReturnType<typeof startReceiver>>;

const sizes = async () =>
  JSON.parse(await lab.etcdctl('cp1', 'endpoint status --cluster -w json')).map(({ Status }) => Status.dbSize);
const fill = (turns: number, key: string) =>
  lab.ssh(
    'cp1',
    `. /etc/garboard/etcdctl.env; head -c 750000 /dev/urandom | base64 > /root/filler
    for turn in $(seq ${turns}); do etcdctl put ${key} < /root/filler &> /dev/null || true; done`,
  );

test('a CA near its end is told', async () => {
  const [cert, key] = ['crt', 'key'].map((ending) => join(lab.directory, `short.${ending}`));
  const flags = '-x509 -newkey rsa:2048 -nodes -days 100 -subj /CN=short -addext keyUsage=keyCertSign'.split(' ');
  expect((await run('openssl', ['req', ...flags, '-out', cert, '-keyout', key])).code).toBe(0);
  await onAll(`mkdir -p ${BACKUPS}; mount -t tmpfs -o size=2g,mode=700 tmpfs ${BACKUPS}`);
  lab.edit({
    pki: { frontProxy: { cert, key } },
    etcd: { quota: '64Mi' },
    backup: { folder: BACKUPS },
    alerts: { webhook: webhookOn(lab, 'cp3') },
  });
  await lab.apply();
  receiver = await startReceiver(lab, 'cp3');
  await receiver.hears('+AuthorityExpiring');
});

test('a real NOSPACE alarm is told, and clears itself with every key kept', async () => {
  await lab.kubectl('cp1', 'create configmap kept');
  await fill(80, 'filler');
  expect(await lab.etcdctl('cp1', 'alarm list')).toContain('NOSPACE');
  await receiver.hears('+EtcdAlarm NOSPACE', '-EtcdAlarm NOSPACE');
  await lab.kubectl('cp2', 'create configmap room-again');
  expect(await lab.kubectl('cp2', 'get configmap kept -o name')).toBe('configmap/kept');
  expect(await lab.etcdctl('cp2', 'get filler --print-value-only | wc -c')).toMatch(/^1\d{6}$/);
  await eventually(async () =>
    expect(await automatic()).toContainEqual(
      expect.objectContaining({
        command: expect.stringMatching(/^defragment etcd on cp., cp., cp., and clear/),
        result: 'done',
      }),
    ),
  );
});

test('members are defragmented in turn when it pays, the leader last', async () => {
  // Each daemon pauses for an hour after its own defragmentation.
  await onAll('systemctl restart garboard-upkeep');
  await fill(35, 'filler');
  const statuses = JSON.parse(await lab.etcdctl('cp1', 'endpoint status --cluster -w json'));
  const leader = statuses.find(({ Status }) => Status.leader === Status.header.member_id).Endpoint;
  await lab.etcdctl('cp1', `compaction --physical ${statuses[0].Status.header.revision}`);
  await eventually(async () => expect(Math.max(...(await sizes()))).toBeLessThan(15e6));
  const last = HOSTS.find((host) => leader.includes(`${lab.ips[host]}:`));
  await eventually(async () =>
    expect((await automatic()).map(({ command }) => command)).toContain(
      `defragment etcd on ${[...HOSTS.filter((host) => host !== last), last].join(', ')}`,
    ),
  );
});

test('an API server whose own certificate nears its end restarts under the lock, and apply waits for that', async () => {
  const before = await lab.invocations(HOSTS);
  await lab.ssh('cp2', `sed -i 's/"marginDays": 60/"marginDays": 5000/' /etc/garboard/upkeep.json`);
  await lab.ssh('cp1', 'timeout 100 sh -c "until grep -qs automatic /run/garboard/holder; do sleep 0.1; done"');
  expect((await lab.succeed('apply', '--yes')).stderr).toContain(
    'Waiting: the daemon on cp2 has the lock, to restart its API server',
  );
  expect(await lab.restartedSince(before, HOSTS)).toEqual(['cp2 kube-apiserver']);
  await lab.expectConverged();
});

test('with the API down, text tells once of a member, a full disk and a failed backup, and once of their end', async () => {
  lab.edit({ alerts: { webhook: webhookOn(lab, 'cp3'), format: 'text' } });
  await lab.apply();
  await onAll('systemctl stop kube-controller-manager kube-scheduler kube-apiserver');
  await lab.ssh('cp1', 'systemctl stop etcd');
  const backUp = 'systemctl start garboard-backup-run.service';
  await lab.ssh(
    'cp2',
    `fallocate -l $(($(df -B1 --output=avail ${BACKUPS} | tail -n 1) - 4096)) ${BACKUPS}/filler; ! ${backUp}`,
  );
  const told = async (state: string) =>
    (await receiver.lines())
      .flatMap((line) => new RegExp(`${state} (\\w+):.*?(cp\\d)`).exec(line)?.slice(1).join(' ') ?? [])
      .sort();
  const expected = [
    'BackupFailed cp2',
    ...HOSTS.map((host) => `ControlPlaneDown ${host}`),
    'DiskFilling cp2',
    'EtcdMemberDown cp1',
  ];
  await eventually(async () => expect(await told('FIRING')).toEqual(expected));
  expect((await lab.exits(1, 'status', '--oneline')).stdout).toMatch(/^CRITICAL: cluster \S+ is degraded: [^\n]+\n$/);

  // The host that has told goes silent, and another ends its alerts.
  const knows = () =>
    lab.ssh('cp2', `jq -e '.told["EtcdMemberDown cp1"].isFiring' /var/lib/garboard/upkeep/alerts.json`);
  await eventually(knows);
  await lab.ssh('cp1', 'systemctl stop garboard-upkeep; systemctl start etcd');
  await lab.ssh('cp2', `rm ${BACKUPS}/filler; ${backUp}`);
  await eventually(async () =>
    expect(await told('RESOLVED')).toEqual(expected.filter((each) => !each.startsWith('Control'))),
  );
  await lab.apply();
  await eventually(async () => expect([await told('FIRING'), await told('RESOLVED')]).toEqual([expected, expected]));
});

test('a rotation of the CAs ends their alert', async () => {
  lab.edit({ pki: undefined });
  await lab.succeed('rotate', 'ca', '--yes', '--allow', 'restart-pods', '--allow', 'change-setting');
  await eventually(async () => expect((await receiver.lines()).join('\n')).toContain('RESOLVED AuthorityExpiring'));
  expect((await lab.json(0, 'status')).notes.join('\n')).not.toContain('daemon');
});
