import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { apiClient } from '../lab/api.ts';
import { CORE, idsOf, useLab, WORKER } from '../lab/lab.ts';
import { startNodeClient } from '../lab/node-client.ts';
import { eventually, run } from '../lab/process.ts';
import { done, inOrder, started } from '../lab/progress.ts';
import { deployWorkload } from '../lab/workload.ts';

const CONTROL_PLANES = ['cp1', 'cp2', 'cp3'];
const ALL = [...CONTROL_PLANES, 'w1'];
const ABANDON = ['--allow', 'abandon-hosts'];

const lab = useLab('--workers', '1', '--kubernetes', '1.32.3');
const inLab = (name: string) => join(lab.directory, name);
const onAll = (script: string, hosts = ALL) => Promise.all(hosts.map((host) => lab.ssh(host, script)));
const change = (...args: string[]) => lab.json(0, ...args, '--yes');
let client: Awaited<ReturnType<typeof startNodeClient>>;
let workload: Awaited<ReturnType<typeof deployWorkload>>;
afterAll(() => client?.stop());

async function expectUndisturbed() {
  await client.expectUndisturbed();
  await workload.expectUndisturbed();
}

describe("with a client on a Node's load balancer, and a Service with a disruption budget", () => {
  test('Kubernetes 1.32 to begin with', async () => {
    lab.setHosts({ cp1: CORE, cp2: CORE, cp3: [...CORE, ...WORKER], w1: WORKER });
    await lab.apply();
    workload = await deployWorkload(lab, ALL);
    client = await startNodeClient(lab, 'w1');
    await expectUndisturbed();
  });

  test('an upgrade with a bad flag stops at the first host, rolls it back, and shows its log', async () => {
    const before = await lab.invocations(ALL);
    lab.edit({ versions: { kubernetes: '1.34.3' } });
    lab.setArgs('apiServer', { 'no-such-flag': 'true' });
    expect((await lab.exits(1, 'apply', '--yes')).stderr).toMatch(/no-such-flag[^]*code: change-put-back/);
    expect(await lab.restartedSince(before, ['cp2', 'cp3', 'w1'])).toEqual([]);
    await expectUndisturbed();
  });

  test('a changed flag, and 1.32.3 to 1.34.3, are one apply', async () => {
    lab.setArgs('apiServer', { 'event-ttl': '2h' });
    const plan = await lab.json(0, 'plan');
    const ids = idsOf(await lab.apply());
    // On a drained Node kube-proxy restarts beside the kubelet, and either may finish first.
    const disruptive = (list: string[]) =>
      [/^(restart(?!:kube-proxy)|drain)/, /^(restart(?!:kubelet)|drain)/].map((pattern) =>
        list.filter((id) => pattern.test(id)).map((id) => id.replace(/#.*/, '')),
      );
    expect(disruptive(ids)).toEqual(disruptive(plan.steps.map(({ id }) => id)));
    expect(ids.filter((id) => id === 'restart:kube-apiserver:cp1')).toHaveLength(3);
    expect(ids.filter((id) => id === 'drain:w1')).toHaveLength(2);
    const { hosts } = await lab.json(0, 'status');
    expect(hosts.map(({ node }) => node)).toEqual(
      ALL.map(() => ({ ready: true, cordoned: false, kubeletVersion: '1.34.3' })),
    );
    expect(await lab.ssh('cp2', 'ps -o args -C kube-apiserver')).toContain('--event-ttl=2h');
    expect(await onAll('ls /opt/garboard/kubernetes')).toEqual(ALL.map(() => '1.34.3'));
    await expectUndisturbed();
  });

  test('a finished minor cannot go back, and the refusal names the backup that can', async () => {
    lab.edit({ versions: { kubernetes: '1.33.4' } });
    expect((await lab.json(4, 'apply', '--yes', '--allow', 'downgrade')).refusals).toMatchObject([
      { code: 'minor-downgrade', fix: expect.stringContaining('garboard restore') },
    ]);
    lab.edit({ versions: { kubernetes: '1.34.3' } });
    await lab.copyFrom('cp1', '/var/lib/garboard/safety-backups/*-1.34.3.backup', inLab('safety.backup'));
    expect(await lab.json(0, 'backup', 'verify', inLab('safety.backup'))).toMatchObject({
      versions: { kubernetes: '1.33.4' },
    });
  });

  test('a CA rotation that is killed in each phase is finished by a rerun, and leaves no trust in the old CAs', async () => {
    const authorities = await lab.ssh('cp1', 'cd /etc/kubernetes/pki; cat ca.crt etcd/ca.crt front-proxy-ca.crt');
    const former = await apiClient(lab);
    expect((await lab.json(4, 'rotate', 'ca', '--yes')).refusals).toMatchObject([{ allow: 'restart-pods' }]);
    const rotate = ['rotate', 'ca', '--yes', '--allow', 'restart-pods'];
    for (const phase of ['trust', 'switch', 'drop']) {
      await lab.killAt(inOrder(done('record'), done('restart:kube-scheduler')), ...rotate);
      expect(JSON.parse(await lab.ssh('cp1', 'cat /var/lib/garboard/record.json')).cluster.rotation.phase).toBe(phase);
    }
    await lab.succeed(...rotate);
    await expectUndisturbed();

    const lines = authorities
      .split(/-----BEGIN CERTIFICATE-----\n/)
      .slice(1)
      .map((body) => body.split('\n')[0]);
    const decoded = `cat /etc/kubernetes/pki/*.crt /etc/kubernetes/pki/etcd/*.crt 2> /dev/null || true
      sed -n 's/.*certificate-authority-data: //p' /etc/kubernetes/*.conf | while read -r data; do base64 -d <<< "$data"; done`;
    const trusted = [...(await onAll(decoded)), await lab.kubectl('cp1', 'get configmaps -A -l "!from" -o yaml')].join(
      '\n',
    );
    expect([lines.length, lines.filter((line) => trusted.includes(line))]).toEqual([3, []]);
    await expect(former.write('cp1', 'with-the-old-ca')).rejects.toThrow(/certificate/);
    await lab.expectConverged();
  });

  test('after a rotation of the encryption key every stored Secret names the new one', async () => {
    for (const namespace of ['kube-system', 'kube-public'])
      await lab.kubectl('cp1', `-n ${namespace} create secret generic kept --from-literal=a=b`);
    const keysInUse = async () =>
      (await lab.etcdctl('cp1', "get --prefix /registry/secrets/ | grep -ao 'k8s:enc:secretbox:v1:[^:]*'")).split('\n');
    const [former] = await keysInUse();
    await change('rotate', 'encryption-key');
    const after = await keysInUse();
    expect([after.length, new Set(after).size, after.includes(former)]).toEqual([3, 1, false]);
    expect(await lab.ssh('cp2', 'cat /etc/kubernetes/encryption.yaml')).not.toContain(former.split(':').at(-1));
    await expectUndisturbed();
  });

  test('maintain takes a core host out, runs the command, and holds it against apply until it is released', async () => {
    const command = `echo "$(systemctl is-active etcd kube-apiserver | xargs) 'quoted'" | tee /root/seen`;
    expect((await lab.succeed('maintain', 'cp3', '--yes', '--hold', '--run', command)).stderr).toContain(
      "inactive inactive 'quoted'",
    );
    expect(idsOf(await lab.json(1, 'apply', '--yes')).filter((id) => id.endsWith(':cp3'))).toEqual([]);
    expect((await lab.json(4, 'maintain', 'cp2', '--yes', '--reboot')).refusals).toMatchObject([{ code: 'quorum' }]);
    await change('maintain', 'cp3', '--release');
    await lab.succeed('status');
    await expectUndisturbed();
    await Promise.all([client.stop(), workload.stopProbing()]);
  });
});

describe('disasters', () => {
  const revision = async () =>
    JSON.parse(await lab.etcdctl('cp1', 'endpoint status -w json'))[0].Status.header.revision;

  test('a cut backup, and an unreachable host, are refused before anything stops', async () => {
    await lab.succeed('backup', '--output', inLab('second.backup'));
    await run('cp', [inLab('second.backup'), inLab('cut.backup')]);
    await run('truncate', ['--size', '-4000', inLab('cut.backup')]);
    await lab.act('stop', 'cp2');
    const before = await lab.invocations(['cp1', 'cp3', 'w1']);
    expect((await lab.garboard('restore', inLab('cut.backup'), '--yes', ...ABANDON)).stderr).toContain(
      'code: backup-cut',
    );
    expect((await lab.json(4, 'restore', inLab('second.backup'), '--yes')).refusals).toMatchObject([
      { allow: 'abandon-hosts' },
    ]);
    expect(
      (await lab.restartedSince(before, ['cp1', 'cp3', 'w1'])).filter((unit) => /etcd|apiserver|kubelet/.test(unit)),
    ).toEqual([]);
  });

  test('a restore raises the revision, makes a watcher list again, and fences the host that missed it', async () => {
    const api = await apiClient(lab);
    await eventually(async () => expect(await api.write('cp1', 'later')).toBe(true));
    for (let batch = 0; batch < 50; batch++)
      await Promise.all(Array.from({ length: 20 }, (_, index) => api.write('cp1', `later-${batch}-${index}`)));
    expect(await api.written('cp1')).toHaveLength(1001);
    const seen = await revision();
    const watch = `/api/v1/namespaces/default/configmaps?watch=1&resourceVersion=${seen}`;
    const watching = api.send('cp1', 'GET', watch, undefined, undefined, 600_000).catch(() => undefined);

    await lab.killAt(started('restore-etcd'), 'restore', inLab('second.backup'), '--yes', ...ABANDON);
    await change('restore', inLab('second.backup'), ...ABANDON);
    await watching;
    expect(await lab.ssh('cp1', 'ls /var/lib/garboard/safety-backups')).toContain('-before-restore.backup');
    expect(await revision()).toBeGreaterThan(seen);
    expect(JSON.parse((await api.send('cp1', 'GET', watch)).body).object).toMatchObject({ code: 410 });
    expect(await api.written('cp1')).toEqual([]);
    expect(await lab.ssh('w1', 'cat /etc/garboard/haproxy.cfg')).not.toContain('cp2');

    await lab.act('start', 'cp2');
    expect((await lab.json(1, 'status')).problems.join('\n')).toMatch(/cp2.*restore/);
    await lab.apply();
    const statuses = JSON.parse(
      await lab.etcdctl('cp2', 'endpoint status --cluster -w json | sed -E \'s/:([0-9]{15,})/:"\\1"/g\''),
    );
    expect(statuses).toHaveLength(3);
    expect(new Set(statuses.map(({ Status }) => `${Status.header.cluster_id} ${Status.leader}`)).size).toBe(1);
    await workload.expectServing('cp2');
  });

  test('with two of three members gone for good, recover keeps all that the survivor had', async () => {
    await lab.kubectl('cp1', 'create configmap before-the-loss');
    const keys = () =>
      lab.etcdctl('cp3', "get --consistency s --prefix --keys-only /registry/configmaps/ | grep -v '^$'");
    await eventually(async () => expect(await keys()).toContain('before-the-loss'));
    await lab.act('stop', ['cp1', 'cp2']);
    const had = await keys();
    await eventually(async () =>
      expect((await lab.json(4, 'apply', '--yes')).refusals[0].fix).toContain('garboard recover'),
    );
    await change('recover', ...ABANDON);
    expect([await lab.members('cp3'), await keys()]).toEqual([['cp3'], had]);
  });

  test('and apply grows the cluster again, here with scheduled backups', async () => {
    await lab.act('wipe', ['cp1', 'cp2']);
    lab.edit({ backup: { schedule: '*:*:0/20', keep: 2 } });
    await lab.apply();
    expect(await lab.members('cp1')).toEqual(CONTROL_PLANES);
    await eventually(async () => expect((await lab.json(0, 'status')).backup.ageSeconds).toBeGreaterThanOrEqual(0));
    await eventually(() =>
      lab.copyFrom('cp3', '$(ls /var/lib/garboard/backups/*.tar | tail -n 1)', inLab('scheduled.backup')),
    );
  });

  test('with every host wiped and no local state, a scheduled backup brings back Secrets and workloads', async () => {
    await lab.act('wipe', ALL);
    rmSync(inLab('.garboard'), { recursive: true });
    // For the two tests that follow. Certificates that are this short do not renew themselves.
    lab.edit({ backup: undefined, pki: { certificateLifetime: '290s' } });
    lab.setArgs('etcd', { 'quota-backend-bytes': String(32 << 20) });
    await change('restore', inLab('scheduled.backup'));
    await workload.expectServing('w1');
    expect(await lab.kubectl('cp2', 'get configmap before-the-loss -o name')).toBe('configmap/before-the-loss');
    expect(await lab.members('cp1')).toEqual(CONTROL_PLANES);
  });

  test('status and diagnose name a NOSPACE alarm, and etcd defrag clears it', async () => {
    // The daemon would clear it first.
    await onAll('systemctl stop garboard-upkeep', CONTROL_PLANES);
    await lab.ssh('cp1', 'head -c 750000 /dev/urandom | base64 > /root/filler');
    await eventually(async () => {
      for (let turn = 0; turn < 10; turn++)
        await lab.etcdctl('cp1', 'put filler < /root/filler > /dev/null 2>&1 || true');
      expect(await lab.etcdctl('cp1', 'alarm list')).toContain('NOSPACE');
    });
    expect((await lab.json(1, 'status')).problems.join('\n')).toMatch(/NOSPACE.*garboard etcd defrag/);
    const from = ['--from', 'ops@cp2', '--ssh-config', inLab('ssh_config'), '--output', inLab('diagnosis.tar.gz')];
    expect((await lab.withoutSite('diagnose', ...from)).stdout).toContain('NOSPACE');
    expect((await run('tar', ['-xzOf', inLab('diagnosis.tar.gz')])).stdout).not.toMatch(/PRIVATE KEY|well-kept/);

    const ids = idsOf(await change('etcd', 'defrag')).map((id) => id.split(':')[0]);
    expect(ids.filter((id) => id !== 'record')).toEqual([
      'compact',
      'defragment',
      'defragment',
      'hand-over',
      'defragment',
      'disarm',
    ]);
    await lab.kubectl('cp2', 'create configmap room-again');
  });

  test('when every certificate has expired, apply renews them over SSH alone', async () => {
    const expired = async () =>
      (await lab.json(1, 'status')).hosts
        .flatMap(({ certificates }) => certificates)
        .every(({ daysLeft }) => daysLeft < 0);
    await eventually(async () => expect(await expired()).toBe(true), 400);
    expect((await lab.trySsh('cp1', 'kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes')).stderr).toContain(
      'expired',
    );
    lab.edit({ pki: undefined });
    await lab.apply();
    await lab.succeed('status');
    await workload.expectServing('cp1');
  });
});
