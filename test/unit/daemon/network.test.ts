import { describe, expect, test } from 'vitest';
import { nodeOf } from '../../../src/daemon/network/nodes.ts';
import { faultOf, peersOf, replyTo, requestsTo } from '../../../src/daemon/network/probe-packets.ts';
import { passesPerRewrite, routeCommands, routesTo, tunnelMacOf } from '../../../src/daemon/network/routes.ts';
import { endpointsOf } from '../../../src/daemon/policy/endpoints.ts';
import { podOf } from '../../../src/daemon/policy/objects.ts';
import { foreignTables, iptablesChanges } from '../../../src/daemon/repair/pass-rules.ts';

const node = (index: number) => ({
  name: `w${index}`,
  subnets: [`10.244.${index}.0/24`],
  addresses: [`192.0.2.${index}`],
  tunnelAddresses: [],
});

test("a tunnel's hardware address is the one that Nodes of release 0.2.1 expect", () => {
  expect(['192.0.2.21', '2001:db8::21'].map(tunnelMacOf)).toEqual(['02:67:c0:00:02:15', '06:04:e3:e4:96:88']);
});

test('routes follow the Nodes, and text that a kubelet reports never reaches a command', () => {
  const hostile = nodeOf({
    metadata: { name: 'w3' },
    spec: { podCIDRs: ['10.244.3.0/24'] },
    status: { addresses: [{ type: 'InternalIP', address: '192.0.2.3\nlink delete eth0' }] },
  });
  const settings = { ip: '192.0.2.1', backend: 'host-gw', port: 0 } as const;
  expect(
    routeCommands(settings, routesTo(settings, [node(2), hostile]), new Set(['10.244.9.0/24']), new Map()).ip,
  ).toEqual(['route replace 10.244.2.0/24 via 192.0.2.2 proto 171', 'route delete 10.244.9.0/24 proto 171']);
});

test('of many routes, only those are written that are new, have changed or are missing', () => {
  const settings = { ip: '192.0.2.1', backend: 'vxlan', port: 8472 } as const;
  const nodes = Array.from({ length: 200 }, (_, index) => node(index + 2));
  const written = routesTo(settings, nodes);
  const present = new Set(written.keys());
  expect(routeCommands(settings, written, present, written)).toEqual({ bridge: [], ip: [] });
  expect(routeCommands(settings, written, present, new Map()).bridge).toHaveLength(200);

  const wanted = routesTo(settings, [{ ...node(2), addresses: ['192.0.2.250'] }, ...nodes.slice(2), node(202)]);
  present.delete('10.244.9.0/24');
  const { bridge, ip } = routeCommands(settings, wanted, present, written);
  expect(bridge.map((line) => line.split(' ')[6])).toEqual(['192.0.2.250', '192.0.2.9', '192.0.2.202']);
  expect(ip.filter((line) => line.startsWith('route')).map((line) => line.split(' ', 3).join(' '))).toEqual([
    'route replace 10.244.2.0/24',
    'route replace 10.244.9.0/24',
    'route replace 10.244.202.0/24',
    'route delete 10.244.3.0/24',
  ]);
});

test('the more routes there are, the less often all are written again', () => {
  expect([0, 100, 101, 1000].map(passesPerRewrite)).toEqual([1, 1, 2, 10]);
});

test.each([2, 5, 200])('among %i Nodes, each asks at most three and is asked by as many', (size) => {
  const nodes = Array.from({ length: size }, (_, index) => node(index));
  const asked = nodes.flatMap(({ name }) => peersOf(name, nodes));
  expect(new Set(nodes.map((each) => asked.filter((other) => other === each).length))).toEqual(
    new Set([Math.min(3, size - 1)]),
  );
});

test('a probe fills the MTU, a reply is not answered, and a few misses are no fault', () => {
  const { full } = requestsTo('fd00::1', 1450);
  expect([full.length, replyTo(full).length, replyTo(replyTo(full))]).toEqual([1402, 1402, undefined]);
  const misses = [
    { small: 2, full: 2 },
    { small: 3, full: 3 },
    { small: 0, full: 3 },
  ];
  expect(misses.map(faultOf)).toEqual([undefined, 'none', 'small-only']);
});

describe('the owner of an address on another Node', () => {
  const pod = (name: string, metadata = {}, status = {}) =>
    podOf({
      metadata: { name, namespace: 'a', labels: { name }, ...metadata },
      spec: { nodeName: 'there', containers: [] },
      status: { podIPs: [{ ip: '10.244.2.2' }], ...status },
    });
  const owners = (...pods) =>
    endpointsOf('here', new Map(pods.filter(Boolean).map((each, index) => [String(index), each])), []).map(
      ({ labels }) => labels.name,
    );

  test('is neither of two pods that claim it', () => expect(owners(pod('old'), pod('new'))).toEqual([]));
  test('is not the one that is being deleted, or has ended', () => {
    expect(owners(pod('old', { deletionTimestamp: 'now' }), pod('new'))).toEqual(['new']);
    expect(owners(pod('old', {}, { phase: 'Succeeded' }), pod('new'))).toEqual(['new']);
  });
});

describe('the rule that accepts marked packets in iptables', () => {
  const OWN = '-m mark --mark 0x10/0x10 -m comment --comment garboard-pass -j ACCEPT';
  const changes = (...rules: string[]) =>
    iptablesChanges([`-A INPUT ${OWN}`, ...rules.map((rule) => `-A FORWARD ${rule}`)].join('\n')).map((line) =>
      line.replace(` ${OWN}`, ''),
    );

  test("comes after the administrator's own rules", () => {
    expect(changes('-d 198.51.100.1/32 -j DROP')).toEqual(['-I FORWARD 2']);
    expect(changes(OWN, '-d 198.51.100.1/32 -j DROP')).toEqual(['-D FORWARD', '-I FORWARD 2']);
    expect(changes('-j DOCKER-USER', OWN)).toEqual([]);
  });

  test('comes before one that rejects everything', () => {
    expect(changes('-j REJECT --reject-with icmp-host-prohibited')).toEqual(['-I FORWARD 1']);
    expect(changes('-j ufw-before-forward', '-j ufw-after-logging-forward', '-j ufw-reject-forward')).toEqual([
      '-I FORWARD 2',
    ]);
  });

  test('comes before a jump to a chain that only logs and drops, and after one to a chain that decides', () => {
    const jumpingTo = (...rules: string[]) =>
      iptablesChanges([`-A INPUT ${OWN}`, '-A FORWARD -j REST', ...rules.map((rule) => `-A REST ${rule}`)].join('\n'));
    expect(jumpingTo('-m limit --limit 2/min -j LOG --log-prefix "x"', '-j DROP')).toEqual([`-I FORWARD 1 ${OWN}`]);
    expect(jumpingTo('-s 198.51.100.1/32 -j DROP', '-j RETURN')).toEqual([`-I FORWARD 2 ${OWN}`]);
  });
});

test("only other people's filter tables are looked into", () => {
  const tables = [
    'inet filter',
    'ip nat',
    'ip kube-proxy',
    'inet garboard-firewall',
    'inet firewalld',
    'bridge own',
    'ip6 own',
  ];
  expect(foreignTables(tables.map((table) => `table ${table}\n`).join(''))).toEqual([
    ['inet', 'filter'],
    ['ip6', 'own'],
  ]);
});
