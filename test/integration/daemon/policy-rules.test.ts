import { afterAll, beforeAll, expect, test } from 'vitest';
import { policyRules } from '../../../src/daemon/policy/rules.ts';
import { Random } from '../../model/histories/random.ts';
import { addressesOfSlot, SLOTS, SUBNETS, startBareNode } from '../../support/policy/bare-node.ts';
import { isAllowed, type TestCluster } from '../../support/policy/evaluator.ts';
import { inputsOf } from '../../support/policy/inputs.ts';

const SEEDS = 300;
const PROTOCOLS = ['TCP', 'UDP', 'SCTP'] as const;
const PORTS = [80, 81, 82, 90];
const remoteAddresses = (index: number) => [`10.244.2.${index + 2}`, `fd00:2::${index + 2}`];
const OUTSIDERS = [
  ['198.51.100.1', '2001:db8::1'],
  ['198.51.100.129', '2001:db8:1::1'],
];
const BLOCKS = [
  { cidr: '0.0.0.0/0' },
  { cidr: '::/0', except: ['fd00::/16'] },
  { cidr: '10.244.0.0/16', except: ['10.244.1.2/31', '10.244.1.2/32', '10.244.2.4/32'] },
  { cidr: '10.244.1.7/30' },
  { cidr: 'fd00:2::/64', except: ['fd00:2::3/128'] },
  { cidr: '198.51.100.0/24', except: ['198.51.100.128/25'] },
  { cidr: '2001:db8::/48' },
];

let node: Awaited<ReturnType<typeof startBareNode>>;
beforeAll(async () => void (node = await startBareNode()));
afterAll(() => node?.stop());

const load = (cluster: TestCluster, change = {}) =>
  node.load(policyRules({ ...inputsOf(cluster, 'here', SUBNETS), ...change }));

function randomCluster(random: Random): TestCluster {
  const some = (most: number, make) => Array.from({ length: random.below(most + 1) }, (_, index) => make(index));
  const label = () => [random.pick(['app', 'tier']), random.pick(['x', 'y'])];
  const labels = () => Object.fromEntries(some(3, label));
  const expression = () => {
    const [[key, value], operator] = [label(), random.pick(['In', 'NotIn', 'Exists', 'DoesNotExist'])];
    return { key, operator, ...(operator.endsWith('In') && { values: [value, 'z'] }) };
  };
  const selector = () =>
    random.pick([{}, {}, { matchLabels: Object.fromEntries([label()]) }, { matchExpressions: some(2, expression) }]);
  const peer = () =>
    random.pick([
      { podSelector: selector() },
      { namespaceSelector: selector() },
      { namespaceSelector: selector(), podSelector: selector() },
      { ipBlock: random.pick(BLOCKS) },
    ]);
  const port = () => ({
    ...(!random.oneIn(4) && { protocol: random.pick(PROTOCOLS) }),
    ...random.pick([{}, { port: random.pick(PORTS) }, { port: random.pick([80, 81]), endPort: 82 }, { port: 'web' }]),
  });
  const pod = (name: string, onNode: string, addresses: string[]) => ({
    name,
    namespace: random.pick(['a', 'b', 'c']),
    node: onNode,
    labels: labels(),
    addresses,
    ports: some(1, () => ({ name: 'web', protocol: random.pick(PROTOCOLS), containerPort: random.pick(PORTS) })),
  });
  return {
    namespaces: { a: labels(), b: labels(), c: labels() },
    pods: SLOTS.flatMap((slot) => [
      pod(`local${slot}`, 'here', addressesOfSlot(slot)),
      pod(`remote${slot}`, 'there', remoteAddresses(slot)),
    ]),
    policies: some(7, (index) => ({
      metadata: { name: `p${index}`, namespace: random.pick(['a', 'b', 'c']) },
      spec: {
        podSelector: selector(),
        policyTypes: random.pick([['Ingress'], ['Egress'], ['Ingress', 'Egress']]),
        ingress: some(2, () => ({ from: some(2, peer), ports: some(2, port) })),
        egress: some(2, () => ({ to: some(2, peer), ports: some(2, port) })),
      },
    })),
  };
}

test(`the kernel, with the generated rules, agrees with a plain evaluator on ${SEEDS} seeded clusters`, async () => {
  const locals = SLOTS.map(addressesOfSlot);
  const ends = [...locals, ...SLOTS.map(remoteAddresses), ...OUTSIDERS];
  const connections = ends.flatMap((from) =>
    ends
      .filter((to) => to !== from && (locals.includes(from) || locals.includes(to)))
      .flatMap((to) =>
        [0, 1].flatMap((family) =>
          PROTOCOLS.flatMap((protocol) =>
            PORTS.map((port) => ({ from: from[family], to: to[family], protocol, port })),
          ),
        ),
      ),
  );
  const totals = { true: 0, false: 0 };
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = new Random(seed);
    const cluster = randomCluster(random);
    const chosen = connections.filter(() => random.oneIn(4));
    await load(cluster);
    const passed = await node.passes(chosen);
    const wrong = chosen.filter((connection, index) => passed[index] !== isAllowed(cluster, connection));
    expect(wrong, `seed ${seed}: ${JSON.stringify(cluster)}`).toEqual([]);
    for (const each of passed) totals[String(each)]++;
  }
  expect(Math.min(totals.true, totals.false)).toBeGreaterThan(SEEDS * 50);
});

const pod = (name: string, addresses: string[], onNode = 'here') => ({
  name,
  namespace: 'a',
  node: onNode,
  labels: { name },
  addresses,
  ports: [],
});
const onlyFrom = (server: string, client: string) => ({
  metadata: { name: server, namespace: 'a' },
  spec: {
    podSelector: { matchLabels: { name: server } },
    policyTypes: ['Ingress'],
    ingress: [{ from: [{ podSelector: { matchLabels: { name: client } } }] }],
  },
});
const [SERVER, FRIEND, STRANGER, OPEN] = SLOTS.map((slot) => addressesOfSlot(slot)[0]);
const FAR = remoteAddresses(0)[0];
const guarded: TestCluster = {
  namespaces: { a: {} },
  pods: [
    ...['server', 'friend', 'stranger', 'open'].map((name, slot) => pod(name, addressesOfSlot(slot))),
    pod('far', remoteAddresses(0), 'there'),
  ],
  policies: [onlyFrom('server', 'friend'), onlyFrom('far', 'friend')],
};
const udp = (from: string, to: string, more = {}) => ({ from, to, protocol: 'UDP' as const, port: 53, ...more });

test('a pod gets past no policy by a forged source, a VLAN tag, a link-local address or a broadcast', async () => {
  const toServer = (frame: string) => `020000000000${frame.slice(12)}`;
  const tricks = [
    udp(FRIEND, SERVER, { slot: 2 }),
    udp(STRANGER, SERVER, { edit: (frame) => `${frame.slice(0, 24)}81000000${frame.slice(24)}` }),
    udp('fe80::4', 'fe80::2', { slot: 2, edit: toServer }),
    udp(STRANGER, '255.255.255.255', { edit: (frame) => `ffffffffffff${frame.slice(12)}` }),
    udp(STRANGER, OPEN, { edit: toServer }),
  ];
  const reachServer = async () => (await node.arrivals(tricks)).map((links) => links.includes(0));
  await load({ ...guarded, policies: [] });
  expect(await reachServer()).toEqual(tricks.map(() => true));
  await load(guarded);
  expect(await reachServer()).toEqual(tricks.map(() => false));
  expect(await node.arrivals([udp(FRIEND, SERVER), tricks[3]])).toEqual([[0], expect.arrayContaining([1, 3])]);
});

test('a pod that gets the address of another inherits neither its rights nor its connections', async () => {
  const flows = [udp(FRIEND, SERVER, { sourcePort: 500 }), udp(FRIEND, FAR)];
  await load(guarded);
  expect(await node.passes([...flows, udp(SERVER, FRIEND, { sourcePort: 53, port: 500 })])).toEqual([true, true, true]);
  const inputs = inputsOf({ ...guarded, pods: guarded.pods.with(1, pod('heir', addressesOfSlot(1))) }, 'here', SUBNETS);
  // The API still lists the former pod at that address, as it does for the other Node.
  inputs.pods.set('a/friend', inputsOf(guarded, 'here', SUBNETS).pods.get('a/friend'));
  await node.load(policyRules(inputs));
  expect(await node.passes([...flows, udp(FRIEND, OPEN)])).toEqual([false, false, true]);
});

test('an address of the Node that belongs to no known pod is closed both ways', async () => {
  await load(guarded, { attachments: inputsOf(guarded, 'here', SUBNETS).attachments.slice(0, 3) });
  const [outsider] = OUTSIDERS[0];
  expect(await node.passes([udp(outsider, OPEN), udp(OPEN, outsider), udp(outsider, STRANGER)])).toEqual([
    false,
    false,
    true,
  ]);
});

test('a CIDR in an old spelling counts as Kubernetes reads it, and one that is none allows nothing', async () => {
  const allowing = async (cidr: string) => {
    const policy = onlyFrom('server', '');
    await load({
      ...guarded,
      policies: [{ ...policy, spec: { ...policy.spec, ingress: [{ from: [{ ipBlock: { cidr } }] }] } }],
    });
    return (await node.passes([udp(STRANGER, SERVER)]))[0];
  };
  expect(await allowing('010.244.001.009/24')).toBe(true);
  expect(await allowing('::ffff:10.244.1.0/120')).toBe(true);
  expect(await allowing('0.0.0.0/0 accept #')).toBe(false);
});
