import { expect, test } from 'vitest';
import { listen, nodeOf, reaches } from '../../lab/checks.ts';
import { fetchFrom, inPod, policy, service, startPods } from '../../lab/pod-network.ts';
import { create } from '../../lab/pods.ts';
import { eventually } from '../../lab/process.ts';
import { useSavedLab } from '../../lab/saved.ts';
import { aptInstall } from '../../lab/services.ts';

const lab = useSavedLab('workers');
const [HOST_PORT, CLOSED_PORT, OUTSIDE_PORT] = [8088, 7777, 7778];
const client = { name: 'client', node: 'w1' };
const far = { name: 'far', node: 'w2', labels: { app: 'far' } };
let urls: Record<'near' | 'far' | 'denied' | 'service', string>;

const fromOutside = async (url: string) => (await lab.trySsh('spare1', `curl -s -m 2 ${url}`)).stdout.trim();
const problems = async () => (await lab.garboard('status', '--json').then(({ stdout }) => JSON.parse(stdout))).problems;
const causes = async () => (await lab.json(0, 'diagnose', '--output', `${lab.directory}/${Date.now()}.tar.gz`)).causes;

/** Every path through w1. The limit is wide: the benchmark has the time that a repair takes. */
const expectWorking = () =>
  eventually(async () => {
    const paths = {
      near: fetchFrom(client, urls.near),
      far: fetchFrom(client, urls.far),
      back: fetchFrom(far, urls.near),
      service: fetchFrom(client, urls.service),
      denied: fetchFrom(client, urls.denied),
      hostPort: fromOutside(`http://${lab.ips.w1}:${HOST_PORT}`),
      // That host has no route to the pods.
      masqueraded: inPod(client, [
        'timeout',
        '2',
        'bash',
        '-c',
        `: <> /dev/tcp/${lab.ips.spare1}/${OUTSIDE_PORT}`,
      ]).result.then(({ code }) => code === 0),
    };
    const results = await Promise.all(Object.entries(paths).map(async ([name, result]) => [name, await result]));
    expect(Object.fromEntries(results)).toEqual({
      near: 'near',
      far: 'far',
      back: 'near',
      service: 'far',
      denied: '',
      hostPort: 'near',
      masqueraded: true,
    });
  }, 60);

test('with no firewall, only the cluster can send into the tunnel', async () => {
  await listen(lab, 'spare1', OUTSIDE_PORT);
  await create(
    lab,
    policy('default', 'deny', { podSelector: { matchLabels: { app: 'denied' } } }),
    service('default', 'far', far.labels, { ports: [{ port: 80 }] }),
  );
  const pods = await startPods(lab, [
    { name: 'near', node: 'w1', ports: [{ containerPort: 80, hostPort: HOST_PORT }] },
    far,
    { name: 'denied', node: 'w1', labels: { app: 'denied' } },
    client,
  ]);
  const [near, other, denied] = pods.map(({ addresses }) => `http://${addresses[0]}`);
  urls = {
    near,
    far: other,
    denied,
    service: `http://${await lab.kubectl('cp1', 'get service far -o jsonpath={.spec.clusterIP}')}`,
  };
  await expectWorking();

  // A frame in the tunnel's network, from a hardware address by which w1 can count it.
  const send = `printf '\\x08\\0\\0\\0\\0\\0\\x01\\0\\xff\\xff\\xff\\xff\\xff\\xff\\x02\\x01\\x02\\x03\\x04\\x05\\x08\\x06%046d' 0 > /dev/udp/${lab.ips.w1}/8472`;
  await lab.ssh(
    'w1',
    "nft 'table netdev count { chain frames { type filter hook ingress device garboard.vx priority 0; ether saddr 02:01:02:03:04:05 counter; }; }'",
  );
  await lab.ssh('spare1', send);
  for (const pod of [client, far]) expect((await inPod(pod, ['bash', '-c', send]).result).code).toBe(0);
  await lab.ssh('w2', send);
  expect(await lab.ssh('w1', 'nft list table netdev count; nft delete table netdev count')).toContain('packets 1 ');
});

test('after a restart of nftables, which flushes the ruleset, every rule comes back with no operator', async () => {
  lab.edit({ firewall: { allow: [{ port: HOST_PORT }] } });
  await lab.apply();
  await listen(lab, 'w1', CLOSED_PORT);
  for (const flush of ['systemctl restart nftables', 'iptables -t nat -F; nft flush table inet garboard-policy']) {
    await lab.ssh('w1', flush);
    await expectWorking();
    await eventually(async () => expect(await reaches(lab, 'spare1', lab.ips.w1, CLOSED_PORT)).toBe(false), 60);
  }
  await eventually(() => lab.expectConverged(), 60);
  lab.edit({ firewall: undefined });
  await lab.apply();
});

test("pod traffic passes beside a FORWARD policy of DROP, beside a host's own nftables rules, and beside ufw", async () => {
  await lab.ssh('w1', 'iptables -P FORWARD DROP');
  await expectWorking();
  await lab.ssh(
    'w1',
    `nft 'table inet own { chain forward { type filter hook forward priority 0; policy drop; }
      chain input { type filter hook input priority 0; iif lo accept; ct state established accept; tcp dport 22 accept; reject; }; }'`,
  );
  await expectWorking();
  await lab.ssh('w1', `${aptInstall('ufw')}; ufw allow 22/tcp; ufw --force enable`);
  await expectWorking();
  expect(await reaches(lab, 'spare1', lab.ips.w1, CLOSED_PORT)).toBe(false);
  await lab.succeed('verify');
});

test('status shows pods that do not answer, and diagnose names the cause', async () => {
  const drop = (rule: string) =>
    `nft 'table inet mistake { chain forward { type filter hook forward priority 10; ${rule} drop; }; }'`;
  const subnet = (await nodeOf(lab, 'w2')).spec.podCIDR;
  for (const [rule, cause] of [
    [`ip daddr ${subnet}`, { code: 'pods-unreachable', host: 'w2', evidence: expect.stringContaining('mistake') }],
    ['meta length > 1300', { code: 'mtu-too-large' }],
  ] as const) {
    await lab.ssh('w2', drop(rule));
    await eventually(async () => expect(await causes()).toContainEqual(expect.objectContaining(cause)), 90);
    expect((await problems()).join()).toContain('w2');
    await lab.ssh('w2', 'nft delete table inet mistake');
  }
  await eventually(() => lab.succeed('status'), 60);
});

test('a daemon that hangs is shown, and apply restarts it', async () => {
  await lab.ssh('w2', 'systemctl kill --signal STOP garboard-routes');
  await eventually(async () => expect((await problems()).join()).toContain('garboard-routes on w2'), 60);
  await lab.apply();
});

test("a host that is removed keeps none of the daemon's rules in its own firewalls", async () => {
  await lab.kubectl('cp1', 'delete pods --all');
  lab.setHosts({ cp1: ['control-plane', 'etcd'], w2: ['worker'] });
  await lab.apply('--allow', 'remove-host');
  const rules = await lab.ssh('w1', 'nft list ruleset; iptables-save; ip6tables-save; ip link');
  expect(rules).toContain('table inet own');
  expect(rules).not.toMatch(/garboard|0x00000010/);
});
