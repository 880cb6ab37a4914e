import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { startWriter } from '../lab/api.ts';
import { CORE, idsOf, LOCAL_BACKUPS, useLab, WORKER } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { done, inOrder, started, waiting } from '../lab/progress.ts';

const [A, B, C, D, E] = ['spare1', 'spare2', 'spare3', 'spare4', 'spare5'];
const REMOVE = ['--allow', 'remove-host'];

const lab = useLab('--control-planes', '1', '--workers', '1', '--spare', '5', '--kubernetes', '1.32.3');
let writer: Awaited<ReturnType<typeof startWriter>>;
let clusterId = '';
afterAll(() => writer?.stop());

const setCore = (names: string[], others: Record<string, string[]> = {}) =>
  lab.setHosts({ ...Object.fromEntries(names.map((name) => [name, CORE])), w1: WORKER, ...others });
const memberId = async (name: string, code = 0) =>
  (await lab.json(code, 'status')).etcd.members.find((member) => member.name === name).id;
const firewall = (host: string, hook: string, rule: string) =>
  lab.ssh(host, `nft 'table inet test { chain block { type filter hook ${hook} priority 0; ${rule}; }; }'`);
const openFirewall = (host: string) => lab.ssh(host, 'nft delete table inet test');

async function expectCluster(members: string[], apiServer = members[0]) {
  expect(await lab.members(members[0])).toEqual(members.toSorted());
  expect((await lab.json(0, 'status')).etcd.clusterId).toBe(clusterId);
  await lab.expectConverged();
  await writer.expectNothingLost(apiServer);
}

/** One pod, which its disruption budget forbids to evict. */
async function startGuardedPod(via: string, node: string) {
  const metadata = { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' } };
  const pod = JSON.stringify({ metadata, spec: { nodeName: node, terminationGracePeriodSeconds: 1 } });
  const image = '--image localhost/garboard/busybox:1.37.0 --image-pull-policy Never';
  await lab.kubectl(via, `run guarded ${image} --overrides '${pod}' -- sleep 9999`);
  await lab.kubectl(via, 'create pdb keep-one --selector run=guarded --min-available 1');
  await lab.kubectl(via, 'wait --for condition=Ready pod/guarded --timeout 200s');
}

describe('growing, with a client writing throughout', () => {
  test('one member to begin with', async () => {
    await lab.apply();
    clusterId = (await lab.json(0, 'status')).etcd.clusterId;
    writer = await startWriter(lab, ['cp1', A, B, C, D]);
    await expectCluster(['cp1']);
  });

  test('a join to a blocked peer port fails, names the address, and adds no member', async () => {
    await Promise.all([A, B].map((host) => firewall(host, 'input', 'tcp dport 2380 drop')));
    setCore(['cp1', A, B]);
    expect((await lab.exits(1, 'apply', '--yes')).stderr).toMatch(
      new RegExp(`${lab.ips[A]}:2380[^]*code: peer-unreachable`),
    );
    expect(await lab.members('cp1')).toEqual(['cp1']);
    await writer.expectNothingLost('cp1');
    await Promise.all([A, B].map(openFirewall));
  });

  test('1 to 3: a learner that a killed run left is found and removed when its host is swapped', async () => {
    const worker = await lab.invocations(['w1']);
    await lab.killApplyAt(done('add-learner'));
    expect((await lab.members('cp1')).filter((member) => member.endsWith('*'))).toHaveLength(1);

    setCore(['cp1', B, C]);
    expect((await lab.json(4, 'apply', '--yes')).refusals).toMatchObject([{ allow: `remove-host=${A}` }]);
    expect(idsOf(await lab.apply('--allow', `remove-host=${A}`))).toContain(`remove-member:${A}`);
    await expectCluster(['cp1', B, C]);
    expect(await lab.restartedSince(worker, ['w1'])).toEqual([]);
    expect(
      await lab.ssh('w1', 'sed -n "/^listen api/,\\$p" /etc/garboard/haproxy.cfg | grep "^  server" | sort -u | wc -l'),
    ).toBe('3');
  });

  test('3 to 5: members join one at a time, as learners, and the forecast is what runs', async () => {
    setCore(['cp1', A, B, C, D]);
    const membership = (ids: string[]) => ids.filter((id) => /^(add-learner|promote|remove-member)/.test(id));
    const forecast = membership((await lab.json(0, 'plan')).steps.map(({ id }) => id));
    expect(forecast).toEqual([`add-learner:${A}`, `promote:${A}`, `add-learner:${D}`, `promote:${D}`]);
    expect(membership(idsOf(await lab.apply()))).toEqual(forecast);
    await expectCluster(['cp1', A, B, C, D]);
    expect(writer.outages()).toBe(0);
  });
});

describe('shrinking', () => {
  test('a removal that etcd does not get fails the run, and the next plan still has the member', async () => {
    const all = ['cp1', A, B, C, D];
    await lab.etcdctl(
      'cp1',
      `--endpoints ${all.map((host) => `https://${lab.ips[host]}:2379`).join(',')} move-leader ${await memberId(D)}`,
    );
    setCore(['cp1', B, C]);
    const running = lab.start('apply', '--yes', ...REMOVE, '--timeout', '20s', '--verbose');
    await running.reaches(started('stop-control-plane'));
    running.child.kill('SIGSTOP');
    // Only garboard's tunnels, which sshd opens as the SSH user.
    await Promise.all(
      all.map((host) => firewall(host, 'output', 'meta skuid ops tcp dport 2379 reject with tcp reset')),
    );
    running.child.kill('SIGCONT');
    expect((await running.result).code).toBe(1);
    await Promise.all(all.map(openFirewall));
    expect(await lab.members('cp1')).toHaveLength(5);
    expect((await lab.json(0, 'plan', ...REMOVE)).steps.map(({ id }) => id)).toContain(`remove-member:${A}`);
  });

  test('5 to 3: the leader leaves last, and a removed host loses its keys but keeps its data aside', async () => {
    const ids = idsOf(await lab.apply(...REMOVE));
    expect(ids.filter((id) => id.startsWith('remove-member'))).toEqual([`remove-member:${A}`, `remove-member:${D}`]);
    await expectCluster(['cp1', B, C]);
    expect(
      await lab.ssh(D, 'ls -d /etc/kubernetes /var/lib/garboard/keys.json /var/lib/etcd/member 2> /dev/null || true'),
    ).toBe('');
    expect(await lab.ssh(D, 'ls /var/lib/etcd/aside/*/member')).toBe('snap\nwal');
    expect(
      await lab.ssh('cp1', `etcdutl snapshot status /var/lib/garboard/snapshots/*-before-removing-${D}.db`),
    ).toMatch(/^[0-9a-f]+, \d+, \d+/);
    expect(await lab.kubectl('cp1', 'get nodes -o name')).toBe(`node/cp1\nnode/${B}\nnode/${C}\nnode/w1`);
    expect(writer.outages()).toBe(0);
  });

  test('with one member off, swapping a healthy one is refused before any change, with the vote count', async () => {
    await lab.act('stop', B);
    setCore(['cp1', B, A]);
    await eventually(async () => expect((await lab.json(1, 'status')).etcd.quorum).toBe(true));
    const { refusals, ran } = await lab.json(4, 'apply', '--yes', ...REMOVE);
    expect([ran, refusals]).toMatchObject([[], [{ code: 'quorum', message: expect.stringMatching(`2 of 3.*${B}`) }]]);
    expect(await lab.ssh(A, 'ls /var/lib/garboard/record.json 2> /dev/null || true')).toBe('');
  });

  test('with two gone, going to one is refused and recovery is offered', async () => {
    await lab.act('stop', C);
    setCore(['cp1']);
    const [refusal] = (await lab.json(4, 'apply', '--yes', ...REMOVE)).refusals;
    expect(refusal).toMatchObject({
      code: 'quorum',
      message: expect.stringContaining('1 of 3'),
      fix: expect.stringContaining('recover'),
    });
  });

  test('with every service stopped on all three, apply starts them before it waits', async () => {
    await lab.act('start', [B, C]);
    setCore(['cp1', B, C]);
    const units = 'kubelet kube-proxy garboard-routes garboard-haproxy kube-scheduler kube-controller-manager';
    await Promise.all(
      ['cp1', B, C].map((host) =>
        lab.ssh(
          host,
          `systemctl stop ${units}; systemctl kill -s KILL kube-apiserver || true; systemctl stop kube-apiserver etcd`,
        ),
      ),
    );
    await lab.apply();
    await expectCluster(['cp1', B, C]);
  });
});

describe('replacing', () => {
  test('the first host, re-imaged, comes back as a new member of the same cluster', async () => {
    const formerId = await memberId('cp1');
    await lab.act('wipe', 'cp1');
    await eventually(async () => expect((await lab.json(1, 'status')).etcd.quorum).toBe(true));
    const { stdout, stderr } = await lab.succeed('apply', '--yes', '--json');
    // Its pods are gone with the disk, whatever the API still says of them.
    expect(stderr).not.toMatch('being probed again');
    expect(idsOf(JSON.parse(stdout)).filter((id) => /^(remove-member|add-learner)/.test(id))).toEqual([
      'remove-member:cp1',
      'add-learner:cp1',
    ]);
    await expectCluster(['cp1', B, C]);
    expect(await memberId('cp1')).not.toBe(formerId);
  });

  test('the first listed host, dead, is replaced while a worker is added', async () => {
    await lab.act('stop', 'cp1');
    setCore([A, B, C], { [E]: WORKER });
    const result = await lab.apply('--allow', 'remove-host=cp1');
    expect(result.warnings.join('\n')).toMatch(/cp1.*garboard rotate ca/);
    await expectCluster([A, B, C]);
  });

  test('if it comes back it cannot rejoin, and status explains it', async () => {
    await lab.act('start', 'cp1');
    await eventually(() =>
      lab.ssh('cp1', 'journalctl -u kubelet -o cat | grep "this host is not in the site file" > /dev/null'),
    );
    expect(await lab.kubectl(A, 'get nodes -o name')).not.toContain('cp1');
    expect((await lab.json(0, 'status')).notes).toEqual([
      expect.stringMatching(/cp1.*garboard rotate ca/),
      LOCAL_BACKUPS,
    ]);
    await expectCluster([A, B, C]);
    await lab.act('stop', 'cp1');
  });

  test('a changed address is followed by certificates, peer URL and load balancers', async () => {
    const [from, to] = [lab.ips[C], lab.ips[C].replace(/\d+$/, '222')];
    const knownHosts = join(lab.directory, 'known_hosts');
    appendFileSync(
      knownHosts,
      `${to} ${new RegExp(`^${C},\\S+ (.*)`, 'm').exec(readFileSync(knownHosts, 'utf8'))?.[1]}\n`,
    );
    await lab.ssh(C, `echo 1 > /proc/sys/net/ipv4/conf/eth0/promote_secondaries; ip address add ${to}/24 dev eth0`);
    await lab.ssh(to, `ip address delete ${from}/24 dev eth0`);
    lab.ips[C] = to;
    setCore([A, B, C], { [E]: WORKER });
    await lab.apply();
    await expectCluster([A, B, C], C);
    expect(await lab.etcdctl(A, 'member list')).toContain(`https://${to}:2380`);
    expect(await lab.ssh('w1', 'cat /etc/garboard/haproxy.cfg')).toContain(`server ${C} ${to}:6443`);
    await lab.succeed('verify');
  });

  test('a renamed host is caught before any change', async () => {
    lab.ips.renamed = lab.ips[E];
    setCore([A, B, C], { renamed: WORKER });
    expect(await lab.json(4, 'apply', '--yes', ...REMOVE)).toMatchObject({
      ran: [],
      refusals: [{ code: 'renamed-host' }],
    });
  });
});

describe('workers', () => {
  test('a drain waits for a disruption budget, and names it and the pod when time runs out', async () => {
    await startGuardedPod(A, E);
    await lab.kubectl(A, 'cordon w1');
    setCore([A, B, C]);
    const { stderr } = await lab.exits(1, 'apply', '--yes', ...REMOVE, '--timeout', '8s');
    expect(stderr).toMatch(/default\/guarded.*keep-one[^]*code: timeout/);
  });

  test("with the host listed again, garboard's cordon is lifted and the operator's is not", async () => {
    setCore([A, B, C], { [E]: WORKER });
    expect(idsOf(await lab.apply())).toContain(`mark-node:${E}`);
    expect(await lab.kubectl(A, 'get nodes --field-selector spec.unschedulable=true -o name')).toBe('node/w1');
    await lab.kubectl(A, 'uncordon w1');
    await lab.kubectl(A, 'delete pdb keep-one');
  });

  test('--limit does one host and says what is left, and no old worker is changed', async () => {
    const touched = () =>
      lab.ssh('w1', 'find /etc/kubernetes /etc/garboard /var/lib/garboard -type f -printf "%p %T@\\n" | sort');
    const [files, units] = [await touched(), await lab.invocations(['w1'])];
    setCore([A, B, C], { [D]: ['worker'] });
    const limited = await lab.apply('--limit', D);
    expect(limited.warnings).toContainEqual(expect.stringMatching(`--limit.*${E}`));
    await lab.apply(...REMOVE);
    expect(await lab.kubectl(A, 'get nodes,pods -o name')).toBe(
      [A, B, C, D, 'w1'].map((name) => `node/${name}`).join('\n'),
    );
    expect([await touched(), await lab.restartedSince(units, ['w1'])]).toEqual([files, []]);
  });
});

describe('changing roles', () => {
  test('etcd moves off the control-plane hosts, onto a former worker, with the API up', async () => {
    const outages = writer.outages();
    lab.setHosts({ [A]: ['control-plane'], [B]: ['control-plane'], [C]: ['control-plane'], [D]: ['etcd'], w1: WORKER });
    await lab.exits(4, 'apply', '--yes', ...REMOVE);
    await lab.apply('--allow', 'remove-role');
    await expectCluster([D], A);
    expect(await lab.ssh(A, 'ls /etc/systemd/system/etcd.service /usr/local/bin/etcd 2> /dev/null || true')).toBe('');
    expect(await lab.ssh(A, 'ls /etc/kubernetes/manifests')).not.toContain('etcd');
    // What stays beside etcd's keys is its link for kube-bench, and what the daemon renews certificates with.
    const left = 'cd /etc/kubernetes; find * ! -type d ! -path "pki/etcd/*" | sort; pgrep -l "kube|containerd" || true';
    expect(await lab.ssh(D, left)).toBe('manifests/etcd.manifest\npki/ca.crt\npki/host.pem');
    expect(writer.outages()).toBe(outages);
  });

  test('and back', async () => {
    const outages = writer.outages();
    setCore([A, B, C]);
    await lab.apply(...REMOVE);
    await expectCluster([A, B, C]);
    expect(writer.outages()).toBe(outages);
  });

  test('3 to 1 in one edit: members leave one at a time, before any host is cleaned', async () => {
    setCore([B]);
    const ids = idsOf(await lab.apply(...REMOVE)).filter((id) => /^(remove-member|clean)/.test(id));
    expect(ids.map((id) => id.split(':')[0])).toEqual(['remove-member', 'remove-member', 'clean', 'clean']);
    await expectCluster([B]);
    await lab.succeed('verify');
    // The host that bootstrapped the cluster is long gone.
    expect((await lab.runs())[0]).toMatchObject({ command: 'apply', result: 'done' });
  });
});

describe('upgrading, with the first host long gone', () => {
  const cordoned = () => lab.kubectl(B, 'get nodes --field-selector spec.unschedulable=true -o name');

  test('a disruption budget holds up the drain for a bounded time, and is named with its pod', async () => {
    await startGuardedPod(B, 'w1');
    await lab.kubectl(B, `cordon ${B}`);
    lab.edit({ versions: { kubernetes: '1.33.4' } });
    await lab.killApplyAt(inOrder(waiting('drain:w1'), /default\/guarded/));
    const { stderr } = await lab.exits(1, 'apply', '--yes', '--timeout', '8s');
    expect(stderr).toMatch(/default\/guarded.*keep-one[^]*code: timeout/);
    expect(await cordoned()).toBe(`node/${B}\nnode/w1`);
  });

  test("a rerun finishes, and lifts garboard's cordon but not the operator's", async () => {
    await lab.kubectl(B, 'delete pdb keep-one');
    await lab.apply();
    expect(await cordoned()).toBe(`node/${B}`);
    expect((await lab.json(0, 'status')).hosts.map(({ node }) => node.kubeletVersion)).toEqual(['1.33.4', '1.33.4']);
    await expectCluster([B]);
  });

  test('maintain reboots the only core host, and waits for it', async () => {
    const running = lab.start('maintain', B, '--yes', '--reboot');
    // A lab host that reboots stays off, having no firmware to start it.
    await eventually(async () => expect((await lab.list()).find(({ name }) => name === B)?.state).toBe('stopped'));
    await lab.act('start', B);
    expect(await running.result).toMatchObject({ code: 0 });
    await expectCluster([B]);
  });
});
