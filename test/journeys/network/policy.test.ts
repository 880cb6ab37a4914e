import { afterAll, expect, test } from 'vitest';
import { hostPort } from '../../../src/util/ip.ts';
import { nodeOf, siteOf } from '../../lab/checks.ts';
import { ECHO_TCP, HOLD, KNOCK, startProbing } from '../../lab/connections.ts';
import { idsOf, useLab } from '../../lab/lab.ts';
import {
  fetchFrom,
  inPod,
  nodeScript,
  podManifest,
  policy,
  readyPods,
  service,
  startPods,
} from '../../lab/pod-network.ts';
import { create } from '../../lab/pods.ts';
import { eventually } from '../../lab/process.ts';
import { isAllowed } from '../../support/policy/evaluator.ts';

const lab = useLab('--control-planes', '1', '--workers', '2');
const NETWORK = { pods: '10.244.0.0/16,fd00:10:244::/56', services: '10.96.0.0/12,fd00:10:96::/112' };
const NAMESPACES = { x: { team: 'red' }, y: { team: 'red' }, z: { team: 'blue' } };
const PORTS = [80, 81];
const PROTOCOLS = ['TCP', 'UDP', 'SCTP'] as const;
const stops: (() => unknown)[] = [];
afterAll(() => stops.map((stop) => stop()));

/** In each namespace, a is on w1 and b on w2. Their port `web` has another number in each. */
const SPECS = Object.keys(NAMESPACES).flatMap((namespace) =>
  ['a', 'b'].map((name, index) => ({
    name,
    namespace,
    node: `w${index + 1}`,
    labels: { pod: name },
    serves: PORTS,
    ports: [{ name: 'web', protocol: 'TCP', containerPort: PORTS[index] }],
  })),
);
let pods: Awaited<ReturnType<typeof startPods<(typeof SPECS)[number]>>>;
const podNamed = (key: string) => pods.find(({ namespace, name }) => `${namespace}/${name}` === key);
const only = (pod: string) => ({ matchLabels: { pod } });
const team = (name: string) => ({ matchLabels: { team: name } });

test('a dual-stack cluster with policies off ignores one, and says so', async () => {
  const hosts = siteOf(lab).hosts.map((host, index) => ({ ...host, secondaryIp: `fd00:1ab::1${index}` }));
  for (const { name, secondaryIp } of hosts) {
    const commands = `ip address add ${secondaryIp}/64 dev eth0 nodad; ip -6 route add default via fd00:1ab::1`;
    const unit = `[Unit]\nBefore=kubelet.service\n[Service]\nType=oneshot\nExecStart=sh -c '${commands}'\n[Install]\nWantedBy=multi-user.target`;
    await lab.ssh(name, `cat > /etc/systemd/system/ipv6.service <<'END'\n${unit}\nEND\nsystemctl enable --now ipv6`);
  }
  lab.edit({ hosts, network: { ...NETWORK, policy: false } });
  await lab.apply();
  const namespaces = Object.entries(NAMESPACES).map(([name, labels]) => ({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name, labels },
  }));
  await create(lab, ...namespaces, policy('x', 'deny', {}));
  // Pods are refused until their namespace has its ServiceAccount.
  pods = await eventually(() => startPods(lab, SPECS), 30);
  expect(await fetchFrom(podNamed('y/a'), `http://${podNamed('x/b').addresses[0]}`)).toBe('b');
  expect((await lab.json(0, 'status')).notes).toContainEqual(expect.stringContaining('network.policy'));
});

test('turning them on lists the policies, needs the waiver, and covers the pods that already run', async () => {
  lab.edit({ network: NETWORK });
  const { refusals } = await lab.json(4, 'apply', '--yes');
  expect(refusals).toMatchObject([{ code: 'enforce-policies', message: expect.stringContaining('x/deny') }]);
  expect(idsOf(await lab.apply('--allow', 'enforce-policies'))).toContain('restart:garboard-routes:w2');
  await eventually(
    async () => expect(await fetchFrom(podNamed('y/a'), `http://${podNamed('x/b').addresses[0]}`)).toBe(''),
    20,
  );
  await lab.expectConverged();
});

test('every connection between the pods, direct or through a Service, is as the policies say', async () => {
  const ports = PROTOCOLS.flatMap((protocol) => PORTS.map((port) => ({ protocol, port })));
  const servicePorts = ports.map(({ protocol, port }) => ({
    name: `${protocol}-${port}`.toLowerCase(),
    protocol,
    port: port + 8000,
    targetPort: port,
  }));
  const spec = { ipFamilyPolicy: 'RequireDualStack', ports: servicePorts };
  await create(lab, ...pods.map(({ namespace, name }) => service(namespace, name, { pod: name }, spec)));
  const { items: services } = JSON.parse(await lab.kubectl('cp1', 'get services -A -o json'));
  const serviceOf = ({ namespace, name }) =>
    services.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name).spec.clusterIPs;
  const matrix = pods.flatMap((client) =>
    pods.flatMap((server) =>
      [0, 1].flatMap((family) =>
        ports.flatMap(({ protocol, port }) => {
          const meant = { from: client.addresses[family], to: server.addresses[family], protocol, port };
          const label = `${client.namespace}/${client.name} to ${server.namespace}/${server.name} ${protocol} ${hostPort(meant.to, port)}`;
          return [
            { ...meant, meant, label },
            { ...meant, to: serviceOf(server)[family], port: port + 8000, meant, label: `${label} by Service` },
          ];
        }),
      ),
    ),
  );
  const probing = await startProbing(pods, PORTS);
  stops.push(probing.stop);

  const blocksBut = (pod: string) => [
    { ipBlock: { cidr: '10.244.0.0/16', except: [`${podNamed(pod).addresses[0]}/32`] } },
    { ipBlock: { cidr: 'fd00:10:244::/56', except: [`${podNamed(pod).addresses[1]}/128`] } },
  ];
  const [ingress, egress] = [{ policyTypes: ['Ingress'] }, { policyTypes: ['Egress'] }];
  // Each has what the Kubernetes documentation says of some TCP connections, which holds the evaluator to it too.
  const cases = [
    { policies: [], open: ['x/a y/b 80', 'z/b z/a 81'], closed: [] },
    {
      policies: [
        policy('x', 'deny', ingress),
        policy('y', 'deny', egress),
        policy('z', 'deny', { policyTypes: ['Ingress', 'Egress'] }),
        policy('z', 'all', { ...ingress, ingress: [{}] }),
      ],
      open: ['x/a y/a 80', 'x/a z/b 81', 'x/a x/a 80'],
      closed: ['x/a x/b 80', 'y/a z/a 80', 'z/a y/b 80'],
    },
    {
      policies: [
        policy('x', 'both', {
          ...ingress,
          ingress: [{ from: [{ namespaceSelector: team('blue'), podSelector: only('a') }] }],
        }),
        policy('y', 'either', {
          ...ingress,
          podSelector: { matchExpressions: [{ key: 'pod', operator: 'NotIn', values: ['a'] }] },
          ingress: [{ from: [{ namespaceSelector: team('blue') }, { podSelector: only('a') }] }],
        }),
        policy('z', 'ports', {
          ...ingress,
          ingress: [
            { ports: [{ port: 'web' }, { protocol: 'UDP', port: 81, endPort: 90 }, { protocol: 'SCTP', port: 80 }] },
          ],
        }),
      ],
      open: ['z/a x/b 80', 'z/b y/b 80', 'y/a y/b 80', 'x/a y/a 80', 'x/a z/a 80', 'x/a z/b 81'],
      closed: ['z/b x/b 80', 'y/a x/a 80', 'x/a y/b 80', 'x/a z/a 81', 'x/a z/b 80'],
    },
    {
      policies: [
        policy('x', 'named', {
          ...egress,
          egress: [{ to: [{ namespaceSelector: team('red') }], ports: [{ port: 'web' }, { protocol: 'SCTP' }] }],
        }),
        policy('y', 'blocks', { ...egress, egress: [{ to: blocksBut('z/b'), ports: [{ port: 79, endPort: 80 }] }] }),
        policy('z', 'blocks', { ...ingress, ingress: [{ from: blocksBut('y/b') }] }),
      ],
      open: ['x/a y/a 80', 'x/a y/b 81', 'y/a z/a 80', 'z/b z/a 81'],
      closed: ['x/a y/b 80', 'x/a z/a 80', 'y/a z/b 80', 'y/a z/a 81', 'y/b z/a 80'],
    },
  ];
  for (const { policies, open, closed } of cases) {
    await lab.kubectl('cp1', 'delete networkpolicies --all -A');
    if (policies.length > 0) await create(lab, ...policies);
    const cluster = { namespaces: NAMESPACES, pods, policies };
    const allows = (text: string) => {
      const [from, to, port] = text.split(' ');
      const ends = { from: podNamed(from).addresses[0], to: podNamed(to).addresses[0] };
      return isAllowed(cluster, { ...ends, protocol: 'TCP', port: Number(port) });
    };
    expect([...open, ...closed].filter(allows)).toEqual(open);
    await eventually(async () => {
      const passing = await probing.passing(matrix);
      const wrong = matrix.filter((each) => passing.has(each) !== isAllowed(cluster, each.meant));
      expect(wrong.map((each) => `${each.label}: ${passing.has(each) ? 'passed' : 'blocked'}`)).toEqual([]);
    }, 30);
  }
  probing.stop();
});

test('a denied pod is never open: as it starts, with the daemon down or replaced, with the API down, or after a reboot', async () => {
  const [SECRET, HELD] = [8099, 7000];
  const vault = (name: string) => ({ name, namespace: 'x', node: 'w2', labels: { pod: 'vault' }, serves: [SECRET] });
  const [friend, stranger, neighbour] = ['x/a', 'y/a', 'y/b'].map(podNamed);
  await lab.kubectl('cp1', 'delete networkpolicies --all -A');
  const subnet = (await nodeOf(lab, 'w2')).spec.podCIDRs[0].replace(/0\/24$/, '');
  const addresses = Array.from({ length: 14 }, (_, index) => `${subnet}${index + 2}`).join();
  const knock = nodeScript(KNOCK, `${SECRET},80`, addresses);
  const knocked = [stranger, neighbour].map((pod) => {
    const { child } = inPod(pod, knock);
    const lines: string[] = [];
    child.stdout.on('data', (text) => lines.push(...text.trim().split('\n')));
    stops.push(() => child.kill());
    return lines;
  });
  const expectClosed = async () => {
    // The other pods' port 80 shows that the clients are at work.
    const before = knocked[0].length;
    await eventually(async () => expect(knocked[0].length).toBeGreaterThan(before + 20), 60);
    expect(knocked.flat().filter((line) => line.endsWith(` ${SECRET}`))).toEqual([]);
  };

  // The cluster's first policy, in one request with its pod.
  const rule = { podSelector: only('vault'), ingress: [{ from: [{ podSelector: only('a') }] }] };
  await create(lab, policy('x', 'vault', rule), podManifest(vault('first')));
  const [first] = await readyPods(lab, [vault('first')]);
  const echo = inPod(first, nodeScript(ECHO_TCP, String(HELD)));
  stops.push(() => echo.child.kill());
  await echo.reaches(/listening/);
  await eventually(
    async () => expect(await fetchFrom(friend, `http://${first.addresses[0]}:${SECRET}`)).toBe('first'),
    20,
  );
  const held = inPod(friend, nodeScript(HOLD, first.addresses[0], String(HELD)));
  stops.push(() => held.child.kill());
  let echoes = 0;
  held.child.stdout.on('data', () => echoes++);
  const expectUndisturbed = async () => {
    const before = echoes;
    await expectClosed();
    await eventually(async () => expect(echoes).toBeGreaterThan(before + 5), 20);
  };
  await expectUndisturbed();

  // With w1's daemon down too, only w2's own rules stand between the stranger and the new pod.
  for (const host of ['w1', 'w2']) await lab.ssh(host, 'systemctl stop garboard-routes');
  await create(lab, podManifest(vault('second')));
  await eventually(
    async () => expect(await lab.kubectl('cp1', '-n x get events')).toContain('FailedCreatePodSandBox'),
    60,
  );
  await expectUndisturbed();
  await lab.ssh('w2', 'systemctl start garboard-routes');
  await readyPods(lab, [vault('second')]);
  await expectUndisturbed();

  // As in an upgrade, apply replaces the daemon's program and restarts it.
  await lab.ssh('w2', 'echo // older >> /opt/garboard/garboard/*/daemon.mjs');
  expect(idsOf(await lab.apply())).toContain('restart:garboard-routes:w2');
  await expectUndisturbed();

  await lab.ssh('cp1', 'systemctl stop kube-apiserver');
  await lab.ssh('w2', 'systemctl kill --signal KILL garboard-routes; sleep 5');
  await expectUndisturbed();
  await lab.ssh('cp1', 'systemctl start kube-apiserver');
  await eventually(() => lab.kubectl('cp1', 'get --raw /readyz'));

  await lab.act('stop', 'w2');
  await lab.act('start', 'w2');
  await eventually(async () => {
    const [again] = await readyPods(lab, [vault('second')]);
    expect(await lab.ssh('w2', `curl -s -m 2 http://${again.addresses[0]}:${SECRET}`)).toBe('second');
  });
  await expectClosed();
  await lab.apply();
  await expectClosed();
});

test("a pod that gets a former pod's address does not get the answers that were meant for that one", async () => {
  const peer = podNamed('z/a');
  const udp = (port: number, body: string, ...args: string[]) =>
    nodeScript(`const socket = (await import('node:dgram')).createSocket('udp4').bind(${port}); ${body}`, ...args);
  const sender = `const send = () => socket.send('hello', Number(process.argv[2]), process.argv[1]); setInterval(send, 100);`;
  const listener = `socket.on('message', () => console.error('got')).on('listening', () => console.error('listening'));`;
  const spec = (name: string) => ({ name, namespace: 'y', node: 'w1', labels: { pod: name } });
  await create(lab, policy('y', 'heir', { podSelector: only('heir') }));
  const [former] = await startPods(lab, [spec('former')]);
  const [address] = former.addresses;
  const asking = inPod(former, udp(5000, sender + listener, peer.addresses[0], '6000'));
  stops.push(() => asking.child.kill());
  await eventually(() => lab.ssh('w1', `conntrack --dump --orig-src ${address} | grep -q dport=6000`), 20);
  const answering = inPod(peer, udp(6000, sender, address, '5000'));
  stops.push(() => answering.child.kill());
  await asking.reaches(/got/);
  asking.child.kill();
  await lab.kubectl('cp1', '-n y delete pod former');
  const leases = '/run/garboard-cni/garboard';
  const before = address.replace(/\d+$/, (last) => String(Number(last) - 1));
  await eventually(() =>
    lab.ssh('w1', `test ! -e ${leases}/${address} && printf ${before} > ${leases}/last_reserved_ip.0`),
  );
  const [heir] = await startPods(lab, [spec('heir')]);
  expect(heir.addresses[0]).toBe(address);
  const heard = () => inPod(heir, udp(5000, `${listener} setTimeout(process.exit, 1500);`)).result;
  expect((await heard()).stderr).toBe('listening\n');
  await lab.kubectl('cp1', '-n y delete networkpolicy heir');
  await eventually(async () => expect((await heard()).stderr).toContain('got'), 20);
});
