import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { fillEtcd, MEMBER, overwriteInDatabase } from '../lab/etcd-data.ts';
import { idsOf, LOCAL_BACKUPS, useLab } from '../lab/lab.ts';
import { create, sleeperSpec } from '../lab/pods.ts';
import { eventually } from '../lab/process.ts';

const CORES = ['cp1', 'cp2', 'cp3'];
const [RIGHT, WRONG] = ['the-value-as-written', 'the-value-as-altered'];

const lab = useLab('--workers', '1');
const inLab = (name: string) => join(lab.directory, name);
let files = 0;

const expectHealthy = async () => expect(await lab.json(0, 'status')).toMatchObject({ healthy: true, problems: [] });
const causesOf = async () => (await lab.json(0, 'diagnose', '--output', inLab(`${files++}.tar.gz`))).causes;
const valueOn = (host: string) =>
  lab.etcdctl(
    host,
    "get /registry/configmaps/default/precious --consistency s --print-value-only | grep -ao 'the-value-as-[a-z]*'",
  );
const asideOn = async (host: string) => Number(await lab.ssh(host, 'ls /var/lib/etcd/aside 2> /dev/null | wc -l'));

/** `status`, `plan` and `diagnose` agree that something is wrong. Returns the status. */
async function expectDegraded(cause: object) {
  const status = await lab.json(1, 'status');
  expect((await lab.garboard('plan', '--detailed-exitcode')).code).not.toBe(0);
  expect(await causesOf()).toContainEqual(expect.objectContaining(cause));
  return status;
}

async function expectRejoins(host: string) {
  const before = await asideOn(host);
  const ids = idsOf(await lab.apply());
  expect(ids.filter((id) => /^(remove-member|promote):/.test(id))).toEqual([
    `remove-member:${host}`,
    `promote:${host}`,
  ]);
  expect([await asideOn(host), await valueOn(host)]).toEqual([before + 1, RIGHT]);
  await expectHealthy();
}

test('a new cluster is healthy, and the test write stays outside the keys of Kubernetes', async () => {
  await lab.apply();
  await lab.kubectl('cp1', `create configmap precious --from-literal value=${RIGHT}`);
  expect(await lab.json(0, 'status')).toMatchObject({ healthy: true, notes: [LOCAL_BACKUPS], api: { state: 'up' } });
  expect(await lab.etcdctl('cp1', "get '' --from-key --keys-only | grep -v -e ^/registry -e ^compact_rev_key")).toBe(
    'garboard/health',
  );
});

describe('a Node', () => {
  test('whose runtime and kubelet are hung is degraded, and apply restarts them', async () => {
    await lab.ssh('w1', 'systemctl kill --signal STOP --kill-whom main containerd');
    await lab.ssh('cp2', 'systemctl kill --signal STOP --kill-whom main kubelet');
    const { hosts } = await lab.json(1, 'status');
    expect(hosts).toMatchObject([{}, { units: { kubelet: 'unhealthy' } }, {}, { units: { containerd: 'unhealthy' } }]);
    expect(idsOf(await lab.apply())).toEqual(expect.arrayContaining(['restart:containerd:w1', 'restart:kubelet:cp2']));
    await expectHealthy();
  });

  test('that was deleted comes back with its pod addresses', async () => {
    const rangeOf = () => lab.kubectl('cp1', 'get node w1 -o jsonpath={.spec.podCIDR}');
    const range = await rangeOf();
    await lab.kubectl('cp1', 'delete node w1');
    await expectDegraded({ code: 'node-missing', host: 'w1', next: 'garboard apply' });
    expect(idsOf(await lab.apply())).toContain('restart:kubelet:w1');
    expect(await rangeOf()).toBe(range);
  });

  test('that was deleted, and has registered by itself with other addresses, gets its pods back', async () => {
    await create(lab, {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'stays' },
      spec: sleeperSpec({ nodeName: 'w1' }),
    });
    await lab.kubectl('cp1', 'wait --for condition=Ready --timeout 100s pod/stays');
    await lab.kubectl('cp1', 'delete node w1');
    await lab.ssh('w1', 'systemctl restart kubelet');
    await eventually(() => lab.kubectl('cp1', 'wait --for condition=Ready node/w1'));
    await lab.apply();
    const share = (await lab.kubectl('cp1', 'get node w1 -o jsonpath={.spec.podCIDR}')).replace('0/24', '');
    await eventually(async () =>
      expect(await lab.kubectl('cp1', 'get pod stays -o jsonpath={.status.podIP}')).toContain(share),
    );
  });

  test('whose credential the API rejects is named, and the API is not called available', async () => {
    // A certificate of etcd's CA, which the API does not trust.
    const swap = (field: string, file: string) =>
      `sed -i "s|${field}: .*|${field}: $(base64 -w 0 /etc/kubernetes/pki/etcd/${file})|" /etc/kubernetes/admin.conf`;
    await lab.ssh('cp3', `${swap('client-certificate-data', 'peer.crt')}; ${swap('client-key-data', 'peer.key')}`);
    expect(await lab.json(1, 'status')).toMatchObject({
      api: { available: false, state: 'rejecting' },
      problems: [expect.stringMatching(/cp3.*admin\.conf/)],
    });
    await lab.apply();
    await lab.kubectl('cp3', 'get nodes');
  });

  test('that cannot reach DNS keeps apply from succeeding, although it has nothing to change', async () => {
    await lab.ssh(
      'w1',
      "nft 'table inet test { chain block { type filter hook output priority -200; udp dport 53 drop; }; }'",
    );
    const problems = [expect.stringMatching(/DNS.*w1/)];
    expect(await lab.json(2, 'plan', '--detailed-exitcode')).toMatchObject({
      steps: [{ id: 'await-health' }],
      problems,
    });
    expect(await lab.json(1, 'apply', '--yes', '--timeout', '1s')).toMatchObject({ status: 'incomplete', problems });
    await lab.ssh('w1', 'nft delete table inet test');
  });
});

test('a member whose host cannot be reached is unknown, and etcd still has its quorum', async () => {
  const site = readFileSync(lab.siteFile, 'utf8');
  lab.edit({ hosts: parse(site).hosts.map((host) => (host.name === 'cp3' ? { ...host, ssh: { port: 1 } } : host)) });
  const { etcd, problems } = await lab.json(1, 'status');
  writeFileSync(lab.siteFile, site);
  expect(etcd).toMatchObject({ quorum: true, members: [{ state: 'up' }, { state: 'up' }, { state: 'unknown' }] });
  expect(problems.filter((problem) => !problem.includes('cp3'))).toEqual([]);
});

describe('backups', () => {
  let recipients: string[];

  test('a target that does not work fails the apply that sets it, which names every host', async () => {
    writeFileSync(inLab('key.txt'), await generateIdentity());
    recipients = [await identityToRecipient(readFileSync(inLab('key.txt'), 'utf8'))];
    await Promise.all(CORES.map((host) => lab.ssh(host, 'touch /srv/backups')));
    lab.edit({ backup: { folder: '/srv/backups/lab', keep: 1, recipients } });
    const { error } = await lab.json(1, 'apply', '--yes');
    for (const host of CORES) expect(error.message).toContain(`try-backup:${host}`);
    await expectDegraded({ code: 'backup-failing', host: 'cp1' });
  });

  test('once it works, apply proves that', async () => {
    await Promise.all(CORES.map((host) => lab.ssh(host, 'rm /srv/backups')));
    expect(idsOf(await lab.apply()).sort()).toEqual(CORES.map((host) => `try-backup:${host}`));
    expect((await lab.json(0, 'status')).backup.lastGood).not.toBeNull();
  });

  test('a safety backup is encrypted to the recipients, and two hosts have it', async () => {
    await lab.succeed('rotate', 'encryption-key', '--yes');
    const sums = await Promise.all(
      CORES.map((host) => lab.ssh(host, 'sha256sum /var/lib/garboard/safety-backups/* 2> /dev/null || true')),
    );
    expect(sums).toEqual([expect.stringContaining('.backup'), sums[0], '']);
    await lab.copyFrom('cp2', '/var/lib/garboard/safety-backups/*', inLab('safety.backup'));
    const verify = ['backup', 'verify', inLab('safety.backup'), '--identity', inLab('key.txt')];
    expect(await lab.json(0, ...verify)).toMatchObject({ encrypted: true });
  });
});

describe("a member's data", () => {
  test('that differs while it runs is found, is kept out of backups, and is replaced', async () => {
    await overwriteInDatabase(lab, 'cp1', RIGHT, WRONG);
    expect(await valueOn('cp1')).toBe(WRONG);
    const { etcd } = await expectDegraded({ code: 'member-damaged', host: 'cp1', next: 'garboard apply' });
    expect(etcd.members.map(({ state }) => state)).toEqual(['damaged', 'up', 'up']);
    expect(await lab.ssh('cp1', "/opt/garboard/backup.sh write | grep -ao 'the-value-as-[a-z]*' | sort -u")).toBe(
      RIGHT,
    );
    await expectRejoins('cp1');
    expect(
      await lab.kubectl(
        'cp1',
        `--server https://${lab.ips.cp1}:6443 get --raw '/api/v1/namespaces/default/configmaps?resourceVersion=0'`,
      ),
    ).toContain(RIGHT);
  });

  test('that was altered while it was stopped is never served, and is replaced with the alarm cleared', async () => {
    await lab.ssh('cp2', 'systemctl stop etcd');
    await overwriteInDatabase(lab, 'cp2', RIGHT, WRONG);
    await lab.ssh('cp2', 'systemctl start etcd');
    await raiseCorrupt();
    await eventually(async () => expect((await lab.json(1, 'status')).etcd.members[1].state).toBe('damaged'));
    await expectRejoins('cp2');
  });

  test('that is cut short is replaced by the apply that first starts it, which shows the cause', async () => {
    await lab.ssh('cp3', `systemctl stop etcd; truncate --size 40000 ${MEMBER}/snap/db`);
    await expectRejoins('cp3');
  });

  test('that was rolled back is replaced', async () => {
    const { members } = (await lab.json(0, 'status')).etcd;
    const { name } = members.find(({ leader }) => !leader);
    await lab.ssh(name, `systemctl stop etcd; cp -a ${MEMBER} /var/tmp/older; systemctl start etcd`);
    await eventually(() => lab.etcdctl(name, 'put later write'));
    await lab.ssh(name, `systemctl stop etcd; rm -r ${MEMBER}; mv /var/tmp/older ${MEMBER}; systemctl start etcd`);
    await expectRejoins(name);
  });

  test('with no majority to trust, nothing is touched until the operator names a member', async () => {
    await overwriteInDatabase(lab, 'cp1', RIGHT, WRONG);
    await overwriteInDatabase(lab, 'cp2', RIGHT, 'the-value-as-mangled');
    await expectDegraded({ code: 'members-differ', next: expect.stringContaining('garboard recover --member HOST') });
    for (const command of ['apply', 'recover'])
      expect(await lab.json(4, command, '--yes')).toMatchObject({ ran: [], refusals: [{ code: 'members-differ' }] });
    expect((await lab.json(1, 'backup', '--output', inLab('none.backup'))).error.code).toBe('backup-failed');
    await lab.succeed('recover', '--member', 'cp3', '--yes');
    expect(await Promise.all(CORES.map(valueOn))).toEqual([RIGHT, RIGHT, RIGHT]);
    await lab.apply();
  });
});

/** As etcd's own check does when it finds two hashes that differ. */
function raiseCorrupt() {
  const pki = '/etc/kubernetes/pki/etcd';
  return lab.ssh(
    'cp1',
    `curl -sS --fail --cacert ${pki}/ca.crt --cert ${pki}/peer.crt --key ${pki}/peer.key https://127.0.0.1:2379/v3/maintenance/alarm \\
      --retry 5 --data '{"action": "ACTIVATE", "alarm": "CORRUPT"}'`,
  );
}

test('a record that is empty on every core host is rebuilt, with the same keys and no restart', async () => {
  const keys = await lab.ssh('cp1', 'sha256sum /var/lib/garboard/keys.json');
  const [{ uid, versions }, before] = [await lab.json(0, 'status'), await lab.invocations(CORES)];
  await Promise.all(CORES.map((host) => lab.ssh(host, ': > /var/lib/garboard/record.json')));
  await expectDegraded({ code: 'record-lost', next: 'garboard apply' });

  lab.edit({ network: { services: '10.99.0.0/16' } });
  expect((await lab.json(4, 'apply', '--yes')).refusals).toMatchObject([{ code: 'rebuild-record' }]);
  lab.edit({ network: undefined });
  await lab.apply();
  expect(await lab.json(0, 'status')).toMatchObject({ uid, versions });
  expect(await lab.ssh('cp1', 'sha256sum /var/lib/garboard/keys.json')).toBe(keys);
  expect(await lab.restartedSince(before, CORES)).toEqual([]);
});

test("with garboard's whole folder gone from every core host, the versions and settings are read from its files", async () => {
  await Promise.all(CORES.map((host) => lab.ssh(host, 'mv /var/lib/garboard /var/lib/moved')));
  const { versions } = parse(readFileSync(lab.siteFile, 'utf8'));
  expect(await lab.json(0, 'plan')).toMatchObject({ refusals: [] });
  lab.edit({ versions: { ...versions, kubernetes: '1.33.4' } });
  expect((await lab.json(4, 'plan')).refusals).toMatchObject([{ code: 'minor-downgrade' }]);
  lab.edit({ versions, network: { services: '10.99.0.0/16' } });
  expect((await lab.json(4, 'plan')).refusals).toMatchObject([{ code: 'rebuild-record' }]);
  lab.edit({ network: undefined });
  await Promise.all(CORES.map((host) => lab.ssh(host, 'mv -T /var/lib/moved /var/lib/garboard')));
});

describe("etcd's quota", () => {
  test('cannot be set below the size of the database', async () => {
    await fillEtcd(lab, 30);
    lab.edit({ etcd: { quota: '16Mi' } });
    expect(await lab.json(4, 'apply', '--yes')).toMatchObject({ ran: [], refusals: [{ code: 'quota-too-small' }] });
  });

  test('once it is reached no command reports health, and an apply that raises it clears the alarm', async () => {
    lab.edit({ etcd: { quota: '64Mi' } });
    await lab.apply();
    await fillEtcd(lab, 30);
    expect((await expectDegraded({ code: 'no-space' })).etcd.alarms).toEqual(['NOSPACE']);
    await lab.exits(1, 'apply', '--yes');
    lab.edit({ etcd: { quota: '128Mi' } });
    expect(idsOf(await lab.apply())).toContain('disarm:NOSPACE');
    await expectHealthy();
  });
});
