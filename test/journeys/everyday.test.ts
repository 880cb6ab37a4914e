import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { describe, expect, test } from 'vitest';
import { apiClient } from '../lab/api.ts';
import { nodeOf, TRACES } from '../lab/checks.ts';
import { CORE, idsOf, WORKER } from '../lab/lab.ts';
import { eventually, run } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';

const lab = useSavedLab('workers');
const ALL = ['cp1', 'w1', 'w2'];
const ADMIN = 'kubectl --kubeconfig /etc/kubernetes/admin.conf';

describe('the cluster is closed by default', () => {
  test('anonymous callers get the health paths only', async () => {
    const api = await apiClient(lab);
    expect(api.config.contexts.map(({ name }) => name)).toEqual(['lab-cp1']);
    const anonymous = async (path: string) => (await api.send('cp1', 'GET', path, undefined, {})).status;
    expect(await Promise.all(['/readyz', '/version', '/api/v1/secrets'].map(anonymous))).toEqual([200, 401, 401]);
    expect(await lab.ssh('w1', `curl -sk -o /dev/null -w '%{http_code}' https://${lab.ips.w2}:10250/pods`)).toBe('401');
  });

  test('Secrets are encrypted in etcd, which takes no certificate from the cluster CA', async () => {
    await lab.kubectl('cp1', 'create secret generic sample --from-literal=word=plain-to-see');
    const raw = await lab.etcdctl('cp1', 'get /registry/secrets/default/sample --print-value-only');
    expect(raw).toMatch(/^k8s:enc:secretbox:v1:key-/);
    expect(raw).not.toContain('plain-to-see');
    const pki = '/etc/kubernetes/pki';
    const asWorker = await lab.trySsh(
      'w1',
      `curl -sSk --cert ${pki}/routes.crt --key ${pki}/routes.key https://${lab.ips.cp1}:2379/version`,
    );
    expect(asWorker.stderr).toMatch(/alert/);
  });

  test('a worker holds no CA key, and its credentials reach little', async () => {
    expect(
      await lab.ssh(
        'w1',
        'find /etc/kubernetes /var/lib/garboard -name "*.key" -printf "%f\\n" -o -name keys.json -print | sort -u',
      ),
    ).toBe('kubelet.key\npolicy.key\nroutes.key');
    const asKubelet = 'kubectl --kubeconfig /etc/kubernetes/kubelet.conf';
    expect((await lab.trySsh('cp1', `${asKubelet} label node w1 a=b`)).stderr).toMatch(/forbidden/i);
    expect((await lab.trySsh('cp1', `${asKubelet} label node cp1 node-restriction.kubernetes.io/a=b`)).stderr).toMatch(
      /not allowed to modify labels/,
    );
    expect((await lab.trySsh('cp1', `${ADMIN} --as garboard:routes get pods`)).stderr).toMatch(/forbidden/i);
  });
});

test('status, kubectl, kubeconfig and backup work from one host, with no site file', async () => {
  const from = ['--from', 'ops@cp1', '--ssh-config', join(lab.directory, 'ssh_config')];
  const output = join(lab.directory, 'from-host.backup');
  expect(await lab.withoutSite('status', ...from)).toMatchObject({ code: 0, stdout: expect.stringContaining('w2') });
  expect((await lab.withoutSite('kubectl', ...from, '--', 'get', 'node', 'w2', '-o', 'name')).stdout).toBe('node/w2\n');
  expect((await lab.withoutSite('kubeconfig', ...from)).stdout).toContain(`https://${lab.ips.cp1}:6443`);
  expect(await lab.withoutSite('backup', '--output', output, ...from)).toMatchObject({ code: 0 });
  await lab.succeed('backup', 'verify', output);
});

test('edits, deletions and stopped units show in plan, and apply repairs them and restarts only their readers', async () => {
  const before = await lab.invocations(ALL);
  await lab.ssh(
    'w1',
    'echo "maxPods: 7" >> /etc/kubernetes/kubelet-config.yaml; systemctl stop kube-proxy; rm /opt/cni/bin/bridge',
  );
  await lab.ssh(
    'w2',
    'dpkg --remove jq; echo 0 > /proc/sys/net/ipv4/ip_forward; ctr -n k8s.io images rm localhost/garboard/busybox:1.37.0; rm /var/lib/garboard/record.json',
  );
  await lab.ssh('cp1', 'rm /etc/kubernetes/pki/scheduler.key; echo x >> /usr/local/bin/etcdutl');
  await lab.kubectl('cp1', '-n kube-system delete configmap coredns');

  const { steps } = await lab.json(2, 'plan', '--detailed-exitcode');
  expect(steps.map(({ id }) => id)).toEqual(
    expect.arrayContaining(['restart:kubelet:w1', 'start:kube-proxy:w1', 'packages:w2', 'kernel:w2', 'objects:dns']),
  );
  expect(steps.flatMap(({ files }) => files)).toEqual(
    expect.arrayContaining([
      { path: '/etc/kubernetes/kubelet-config.yaml', reason: 'edited', diff: expect.stringContaining('-maxPods: 7') },
      { path: '/etc/kubernetes/pki/scheduler.key', reason: 'deleted', diff: null },
    ]),
  );
  expect((await lab.json(1, 'status')).hosts[1].units['kube-proxy']).toBe('stopped');

  await lab.apply();
  await lab.expectConverged();
  expect(await lab.restartedSince(before, ALL)).toEqual(
    expect.arrayContaining(['cp1 kube-scheduler', 'w1 kube-proxy', 'w1 kubelet']),
  );
  expect(await lab.restartedSince(before, ALL)).toHaveLength(3);
  expect(await lab.ssh('w2', 'jq -n 1; cat /proc/sys/net/ipv4/ip_forward')).toBe('1\n1');
});

test('diagnose names a deleted Node and holds no key, and apply brings the Node back with its pod addresses', async () => {
  const [range, output] = [(await nodeOf(lab, 'w1')).spec.podCIDR, join(lab.directory, 'diagnosis.tar.gz')];
  await lab.kubectl('cp1', 'delete node w1');
  expect((await lab.json(0, 'diagnose', '--output', output)).causes).toContainEqual(
    expect.objectContaining({ code: 'node-missing', host: 'w1' }),
  );
  expect((await run('tar', ['-xzOf', output])).stdout).toMatch(/^(?![^]*(PRIVATE KEY|plain-to-see))[^]*kubelet/);
  await lab.apply();
  expect((await nodeOf(lab, 'w1')).spec.podCIDR).toBe(range);
});

test('a saved plan sets up encrypted backups, and the schedule makes one that is whole', async () => {
  const [key, plan, backup] = ['key.txt', 'reviewed.plan', 'scheduled.backup'].map((name) => join(lab.directory, name));
  writeFileSync(key, await generateIdentity());
  lab.edit({ backup: { schedule: '*:*:0/5', recipients: [await identityToRecipient(readFileSync(key, 'utf8'))] } });
  await lab.succeed('plan', '--out', plan);
  await lab.succeed('apply', '--plan', plan);
  await eventually(() =>
    lab.ssh(
      'cp1',
      'systemctl show garboard-backup-run -p ExecMainCode -p Result | sort | xargs | grep "=1 Result=success"',
    ),
  );
  await lab.copyFrom('cp1', '$(ls /var/lib/garboard/backups/*.age | tail -n 1)', backup);
  expect(await lab.json(0, 'backup', 'verify', backup, '--identity', key)).toMatchObject({ encrypted: true });
  expect(await lab.ssh('cp1', 'command -v age || true')).toBe('');
  lab.edit({ backup: undefined });
});

test('a worker joins and another leaves, only with its waiver, and no old worker is restarted', async () => {
  const before = await lab.invocations(['w1']);
  lab.setHosts({ cp1: CORE, w1: WORKER, spare1: WORKER });
  expect(await lab.refusalsOf('apply', '--yes')).toEqual(['remove-host']);
  expect(idsOf(await lab.apply('--limit', 'spare1')).filter((id) => id.endsWith(':w2'))).toEqual([]);
  expect(idsOf(await lab.apply('--allow', 'remove-host=w2'))).toEqual(expect.arrayContaining(['drain:w2', 'clean:w2']));
  expect(await lab.kubectl('cp1', 'get nodes -o name')).toBe('node/cp1\nnode/spare1\nnode/w1');
  expect(await lab.restartedSince(before, ['w1'])).toEqual([]);
});

test('reset leaves no file, process, link or rule', async () => {
  expect(await lab.refusalsOf('reset', '--yes')).toEqual(['destroy-cluster']);
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster', '--allow', 'delete-data');
  expect(await Promise.all([...ALL, 'spare1'].map((host) => lab.ssh(host, TRACES)))).toEqual(['', '', '', '']);
});
