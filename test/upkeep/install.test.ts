import { existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { startWriter } from '../lab/api.ts';
import { TRACES } from '../lab/checks.ts';
import { useLab } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { done, inOrder, started } from '../lab/progress.ts';

const CONTROL_PLANES = ['cp1', 'cp2', 'cp3'];
const ALL = [...CONTROL_PLANES, 'w1', 'w2'];

const lab = useLab();
const onAll = (script: string, hosts = ALL) => Promise.all(hosts.map((host) => lab.ssh(host, script)));

describe('installing three control-plane hosts and two workers', () => {
  let firstCa = '';

  test('plan shows the install and changes nothing', async () => {
    const plan = await lab.json(2, 'plan', '--detailed-exitcode');
    expect(new Set(plan.steps.map((step) => step.host))).toEqual(new Set([...ALL, null]));
    const ids = plan.steps.map((step) => step.id);
    expect(new Set(ids).size).toBe(ids.length);
    expect(ids).toEqual(expect.arrayContaining(plan.steps.flatMap((step) => step.needs)));
    expect(await onAll('ls -d /var/lib/garboard /run/garboard /etc/kubernetes 2> /dev/null || true')).toEqual([
      '',
      '',
      '',
      '',
      '',
    ]);
    expect(existsSync(join(lab.directory, '.garboard'))).toBe(false);
  });

  test('with no terminal and no --yes, apply stops', async () => {
    expect(await lab.refusalsOf('apply')).toEqual(['not-approved']);
    expect(await lab.ssh('cp1', 'ls /var/lib/garboard 2> /dev/null || true')).toBe('');
  });

  test('an install is killed while it writes its first record', async () => {
    await lab.killApplyAt(done('record'));
    const keys = (await onAll('cat /var/lib/garboard/keys.json 2> /dev/null || true', CONTROL_PLANES)).find(Boolean);
    firstCa = JSON.parse(keys ?? '').authorities.cluster.cert.trim();
    expect(firstCa).toContain('BEGIN CERTIFICATE');
  });

  test('a second apply at the same time exits 5, and Ctrl-C stops the first cleanly', async () => {
    const first = lab.start('apply', '--yes', '--verbose');
    await first.reaches(started('artifacts'));
    // Frozen, so that it cannot finish while the second one tries.
    first.child.kill('SIGSTOP');
    const second = await lab.exits(5, 'apply', '--yes').finally(() => first.child.kill('SIGCONT'));
    expect(second.stderr).toMatch(/cp1.*\S+@\S+.*apply.*\d{4}-[^]*code: locked/);
    first.child.kill('SIGINT');
    const { code, stderr } = await first.result;
    expect([code, stderr.split('\n').at(-2)]).toEqual([1, '  code: interrupted']);
    await lab.ssh('cp1', 'flock --nonblock /run/garboard/lock true');
  });

  test('it is killed as etcd starts, and again as the API servers start, with the local state lost', async () => {
    await lab.killApplyAt(started('start:etcd'));
    rmSync(join(lab.directory, '.garboard'), { recursive: true });
    await lab.killApplyAt(inOrder(started('start:kube-apiserver'), done('start:containerd')));
    expect((await lab.json(1, 'status')).healthy).toBe(false);
  });

  test('a rerun finishes it, with the one CA that the first run made', async () => {
    const { stderr, all } = await lab.succeed('apply', '--yes');
    expect(stderr).not.toContain('\u001b');
    expect(all).not.toContain('PRIVATE KEY');
    expect(await onAll('cat /etc/kubernetes/pki/ca.crt')).toEqual(ALL.map(() => firstCa));
    expect(await lab.members('cp1')).toEqual(CONTROL_PLANES);
    const nodes = (await lab.kubectl('cp2', 'get nodes --no-headers'))
      .split('\n')
      .map((row) => row.split(/ +/).slice(0, 3).join(' '));
    expect(nodes).toEqual([
      ...CONTROL_PLANES.map((name) => `${name} Ready control-plane`),
      'w1 Ready worker',
      'w2 Ready worker',
    ]);
    const results = (await lab.runs()).map(({ result }) => result);
    expect(results).toEqual(['interrupted', 'unfinished', 'unfinished', 'done']);
  });

  test('verify shows that every path of a workload works', async () => {
    const { ok, checks } = await lab.json(0, 'verify');
    expect(ok).toBe(true);
    const counts = { pod: 5 * 4, 'large-packets': 5 * 4, webhook: 3 };
    const perNode = ['service', 'dns', 'node-port', 'host-port', 'denied', 'readiness', 'logs', 'exec'];
    const expected = [
      ...Object.entries(counts).flatMap(([kind, count]) => Array<string>(count).fill(kind)),
      ...perNode.flatMap((kind) => Array<string>(5).fill(kind)),
    ];
    const kindsOf = (some: typeof checks) => some.map(({ kind }) => kind).sort();
    expect(kindsOf(checks.filter(({ skipped }) => !skipped))).toEqual(expected.sort());
    expect(kindsOf(checks.filter(({ skipped }) => skipped))).toEqual(['load-balancer']);
    expect(checks).toContainEqual({
      from: 'w1',
      kind: 'pod',
      to: 'w2',
      address: expect.stringMatching(/:8080$/),
      ok: true,
      detail: expect.stringContaining('w2'),
    });
    expect(await lab.ssh('w1', 'ip route show proto 171')).toMatch(/dev garboard\.vx/);
  });

  test('plan has no steps, also without local state, and a second apply restarts nothing', async () => {
    const before = await lab.invocations(ALL);
    expect(before).toHaveLength(3 * 13 + 2 * 6);
    await lab.expectConverged();
    const state = join(lab.directory, '.garboard');
    rmSync(state, { recursive: true });
    await lab.expectConverged();
    expect((await lab.apply()).ran).toEqual([]);
    expect(await lab.restartedSince(before, ALL)).toEqual([]);
    expect(statSync(state).mode & 0o777).toBe(0o700);
    expect(JSON.parse(readFileSync(join(lab.directory, 'site.lock.json'), 'utf8')).versions.kubernetes).toBe('1.34.3');
  });
});

describe('drift', () => {
  test("one core host's lost record is copied from the others, with no restart", async () => {
    const before = await lab.invocations(ALL);
    await lab.ssh('cp2', 'rm /var/lib/garboard/record.json');
    expect((await lab.apply()).ran.map(({ id }) => id)).toEqual(['record:cp2']);
    expect(await lab.restartedSince(before, ALL)).toEqual([]);
  });

  test('with every etcd member stopped, status still reports, and apply starts them together', async () => {
    await onAll('systemctl stop etcd', CONTROL_PLANES);
    const status = await lab.json(1, 'status');
    expect(status.etcd.quorum).toBe(false);
    expect(status.hosts.map(({ units }) => units.etcd)).toEqual([
      'stopped',
      'stopped',
      'stopped',
      undefined,
      undefined,
    ]);
    await lab.apply();
    await lab.succeed('status');
  });
});

describe('changing settings', () => {
  test('a bad flag stops at the first host, which is rolled back, and its log is shown', async () => {
    const before = await lab.invocations(ALL);
    lab.setArgs('apiServer', { 'no-such-flag': 'x' });
    const { stderr } = await lab.exits(1, 'apply', '--yes');
    expect(stderr).toContain('unknown flag: --no-such-flag');
    expect(stderr).toContain('code: change-put-back');
    await lab.ssh('cp1', `curl -fsk https://${lab.ips.cp1}:6443/readyz`);
    expect(
      (await lab.restartedSince(before, ALL)).filter(
        (unit) => unit.endsWith('kube-apiserver') || !unit.startsWith('cp1'),
      ),
    ).toEqual(['cp1 kube-apiserver']);
    expect(
      await onAll('grep -c no-such-flag /etc/systemd/system/kube-apiserver.service || true', CONTROL_PLANES),
    ).toEqual(['0', '0', '0']);
  });

  test('args roll through the cluster from a saved plan, as plain text, and no write is lost', async () => {
    const awkward = `/tmp/a b'c"d $HOME %h \`id\` \\n;.log`;
    lab.setArgs('apiServer', { 'audit-log-path': awkward });
    lab.setArgs('etcd', { 'quota-backend-bytes': '3000000000' });
    const saved = join(lab.directory, '.garboard', 'reviewed.plan');
    await lab.succeed('plan', '--out', saved);
    const writer = await startWriter(lab, CONTROL_PLANES);
    try {
      await lab.succeed('apply', '--plan', saved);
      await writer.expectNothingLost('cp1');
    } finally {
      await writer.stop();
    }
    const argumentsOf = (unit: string) =>
      onAll(`tr '\\0' '\\n' < /proc/$(systemctl show -p MainPID --value ${unit})/cmdline`, CONTROL_PLANES);
    for (const list of await argumentsOf('kube-apiserver'))
      expect(list.split('\n')).toContain(`--audit-log-path=${awkward}`);
    for (const list of await argumentsOf('etcd')) expect(list).toContain('--quota-backend-bytes=3000000000');
    await lab.expectConverged();
  });
});

describe('power cuts', () => {
  // The controller manager gives up on a Node that has not renewed its lease for 50 s.
  const GRACE_MS = 55_000;
  const readiness = (via: string) =>
    lab.kubectl(
      via,
      `get nodes -o jsonpath='{range .items[*]}{.metadata.name} {.status.conditions[?(@.type=="Ready")].status} {.status.conditions[?(@.type=="Ready")].lastTransitionTime}{"\\n"}{end}'`,
    );

  test.each(CONTROL_PLANES)('with %s off, the API takes writes and no other Node goes NotReady', async (off) => {
    const via = CONTROL_PLANES.find((name) => name !== off) ?? '';
    const others = async () => (await readiness(via)).split('\n').filter((row) => !row.startsWith(off));
    const before = await others();
    expect(before.map((row) => row.split(' ')[1])).toEqual(['True', 'True', 'True', 'True']);
    await lab.act('stop', off);
    const graceEnds = sleep(GRACE_MS);

    await eventually(() => lab.kubectl(via, `create configmap while-${off}-is-off --request-timeout 5s`));
    const plan = await eventually(() => lab.json(1, 'plan'));
    expect(plan).toMatchObject({ refusals: [], unreachable: [off] });
    await graceEnds;
    // Once the dead Node is marked, the controller has judged the others too.
    await eventually(async () => expect(await readiness(via)).toContain(`${off} Unknown`));
    expect(await others()).toEqual(before);
    expect(await lab.json(1, 'status')).toMatchObject({
      etcd: { quorum: true, members: CONTROL_PLANES.map((name) => ({ name, state: name === off ? 'unknown' : 'up' })) },
    });

    await lab.act('start', off);
    await eventually(() => lab.succeed('status'));
  });

  test('with all hosts off and on, the cluster returns with no command', async () => {
    await lab.kubectl('cp1', 'create secret generic sample --from-literal=word=plain-to-see');
    await lab.act('stop', ALL);
    await lab.act('start', ALL);
    await eventually(() => lab.succeed('status'));
    await lab.succeed('verify');
    await lab.expectConverged();
    expect(await lab.kubectl('cp3', 'get secret sample -o jsonpath={.data.word}')).toBe(btoa('plain-to-see'));
  });
});

describe('reset', () => {
  const BINARIES = '/opt/garboard/kubernetes/1.34.3';
  const inodes = () => lab.ssh('w1', `cd ${BINARIES}; stat -c %i kubelet kube-proxy`);
  let placed: string[];

  beforeAll(() => lab.ssh('w1', `cp -r ${BINARIES} /root/binaries`));

  test('needs its waiver, and every host', async () => {
    expect((await lab.json(4, 'reset', '--yes')).refusals).toMatchObject([{ allow: 'destroy-cluster' }]);
    await lab.act('cut', 'w2');
    expect((await lab.json(4, 'reset', '--yes', '--allow', 'destroy-cluster')).refusals).toMatchObject([
      { allow: 'abandon-hosts' },
    ]);
    await lab.act('mend', 'w2');
  });

  test('when killed, it is finished by a rerun and leaves nothing but the backups', async () => {
    const killed = lab.start('reset', '--yes', '--allow', 'destroy-cluster');
    // reset has no --verbose, so its progress shows no step ids.
    await killed.reaches(/\] remove pods.* \.\.\./);
    killed.child.kill('SIGKILL');
    await killed.result;
    expect((await lab.json(4, 'apply', '--yes')).refusals).toMatchObject([{ code: 'reset-unfinished' }]);

    await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
    for (const host of ['cp1', 'cp2', 'cp3'])
      await lab.ssh(host, 'rm /var/lib/garboard/backups/*.tar; rmdir /var/lib/garboard/{backups,}');
    expect(await onAll(TRACES)).toEqual(['', '', '', '', '']);
  });

  test('followed by apply gives a working cluster, here with host routes and args for every component', async () => {
    lab.edit({ network: { backend: 'host-gw' } });
    const units = {
      controllerManager: 'kube-controller-manager',
      scheduler: 'kube-scheduler',
      kubelet: 'kubelet',
      kubeProxy: 'kube-proxy',
    };
    for (const component of Object.keys(units)) lab.setArgs(component, { v: '1' });
    lab.setArgs('containerd', { 'log-level': 'warn' });
    await lab.ssh(
      'w1',
      `mkdir -p ${BINARIES}; cd ${BINARIES}; cp /root/binaries/* .; printf X | dd of=kube-proxy conv=notrunc status=none`,
    );
    placed = (await inodes()).split('\n');
    await lab.apply();
    await lab.succeed('verify');
    expect(await lab.ssh('w1', 'ip route show proto 171')).toContain(`via ${lab.ips.w2} dev eth0`);
    const running = await lab.ssh('cp1', 'ps -eo args');
    for (const unit of Object.values(units)) expect(running).toMatch(new RegExp(`/${unit} .*--v=1`));
    expect(running).toMatch(/\/containerd .*--log-level=warn/);
  });

  test('of the binaries that a host had beforehand, a whole one was kept and a damaged one replaced', async () => {
    expect((await inodes()).split('\n').map((inode, index) => inode === placed[index])).toEqual([true, false]);
    await lab.ssh('w1', `diff -r /root/binaries ${BINARIES}`);
    await lab.expectConverged();
  });
});
