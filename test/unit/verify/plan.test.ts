import { expect, test } from 'vitest';
import { freeHostPorts, loadBalancerFamilies, skippedPaths } from '../../../src/operations/verify/checks/provided.ts';
import { type Endpoints, planClient } from '../../../src/operations/verify/checks/targets.ts';
import type { Site } from '../../../src/schema/site.ts';
import { HEAD, load, SITE } from '../site/helpers.ts';
import { nodesOf } from './fixtures.ts';

const DUAL = `${HEAD}network: { pods: "10.244.0.0/16,fd00:244::/56", services: "10.96.0.0/12,fd00:96::/112" }
hosts:
  - { name: cp1, ip: 192.0.2.11, secondaryIp: "2001:db8::11", roles: [control-plane, etcd] }
  - { name: w1, ip: 192.0.2.21, secondaryIp: "2001:db8::21", roles: [worker] }
`;

function plan(site: Site, more: Partial<Endpoints> = {}, index = 0) {
  const isDual = site.network.pods.includes(',');
  const nodes = nodesOf(site);
  const endpoints = {
    servers: nodes.map((node, at) => ({ node, ips: [`10.244.${at}.2`, ...(isDual ? [`fd00:244:0:${at}::2`] : [])] })),
    serviceIps: ['10.96.0.7', ...(isDual ? ['fd00:96::7'] : [])],
    dnsName: 'probe.test',
    nodePort: 30080,
    hostPorts: { cp1: 61000 },
    loadBalancerIps: [],
    hasPolicy: true,
    ...more,
  };
  return planClient(site, endpoints, nodes[index]);
}

test('a client asks every path in each family', async () => {
  const { targets, skips } = plan(await load(DUAL), { loadBalancerIps: ['192.0.2.200'] });
  expect(targets.map(({ path }) => Object.values(path).join(' '))).toEqual([
    'cp1 pod w1 10.244.1.2:8080',
    'cp1 pod w1 [fd00:244:0:1::2]:8080',
    'cp1 service 10.96.0.7',
    'cp1 service fd00:96::7',
    'cp1 dns probe.test',
    'cp1 node-port w1 192.0.2.21:30080',
    'cp1 node-port w1 [2001:db8::21]:30080',
    'cp1 host-port cp1 192.0.2.11:61000',
    'cp1 host-port cp1 [2001:db8::11]:61000',
    'cp1 load-balancer 192.0.2.200',
  ]);
  expect(targets.filter((each) => each.triesLarge && each.triesDenied)).toEqual(targets.slice(0, 2));
  expect(skips).toEqual([]);
});

test('what could not be set up is not asked', async () => {
  const { targets } = plan(await load(SITE), { nodePort: undefined, hostPorts: {}, hasPolicy: false });
  expect(targets.map(({ path }) => path.kind)).toEqual(['pod', 'service', 'dns']);
  expect(targets[0].triesDenied).toBe(false);
});

test('a single Node asks itself', async () => {
  const { targets } = plan(await load(`${HEAD}hosts: [{ name: cp1, ip: 192.0.2.11, roles: [control-plane, etcd] }]`));
  expect(targets.filter(({ path }) => path.to === 'cp1').map(({ path }) => path.kind)).toEqual([
    'pod',
    'node-port',
    'host-port',
  ]);
});

test('on a large site each Node asks eight others, and every Node has its policy and its NodePort tried', async () => {
  const more = Array.from(
    { length: 18 },
    (_, at) => `  - { name: x${at}, ip: 192.0.2.${100 + at}, roles: [worker] }\n`,
  );
  const site = await load(SITE + more.join(''));
  const targets = site.hosts.flatMap((_, index) => plan(site, {}, index).targets);
  const names = site.hosts.map(({ name }) => name).sort();
  expect(targets.filter(({ path }) => path.kind === 'pod' && path.from !== path.to)).toHaveLength(20 * 8);
  expect(targets.flatMap(({ triesDenied, path }) => (triesDenied ? path.to : [])).sort()).toEqual(names);
  expect(targets.flatMap(({ path }) => (path.kind === 'node-port' ? path.to : [])).sort()).toEqual(names);
});

test.each([
  ['firewall: { deny: [{ port: 30000-32767 }] }', true],
  ['firewall: { deny: [{ port: 30080, from: [192.0.2.11] }] }', true],
  ['firewall: { deny: [{ port: 30080, from: [10.244.0.0/16] }] }', true],
  ['firewall: { deny: [{ port: 30080, from: [198.51.100.0/24] }] }', false],
  ['firewall: { deny: [{ port: 30080/udp }, { port: 30081 }, { port: 30080, when: false }] }', false],
  ['firewall: { deny: [{ port: 30080, roles: [control-plane] }] }', false],
  ['components: { kubeProxy: { args: { nodeport-addresses: 198.51.100.0/24 } } }', true],
  ['components: { kubeProxy: { args: { nodeport-addresses: 192.0.2.0/24 } } }', false],
])('with %s, that the NodePort is skipped is %s', async (settings, isSkipped) => {
  const { targets, skips } = plan(await load(SITE + settings));
  expect(skips).toMatchObject(isSkipped ? [{ kind: 'node-port', to: 'w1', ok: true, skipped: true }] : []);
  expect(targets.some(({ path }) => path.kind === 'node-port')).toBe(!isSkipped);
});

test.each([
  ['', ['load-balancer']],
  ['loadBalancer: { addresses: [192.0.2.200/29] }', []],
  ['network: { policy: false }', ['load-balancer', 'denied']],
  ['network: { driver: flannel }', ['load-balancer']],
  ['network: { driver: calico }', ['load-balancer', 'denied']],
  ['network: { driver: none }', ['host-port', 'load-balancer', 'denied']],
  ['network: { driver: cilium }', ['host-port', 'load-balancer', 'denied']],
])('with "%s" it skips %j', async (settings, kinds) => {
  expect(Object.keys(skippedPaths(await load(SITE + settings)))).toEqual(kinds);
});

test('a LoadBalancer is tried in each family of the pool', async () => {
  const familiesOf = async (pool: string) =>
    loadBalancerFamilies(await load(`${DUAL}loadBalancer: { addresses: [${pool}] }`));
  expect(await familiesOf('"2001:db8::200"')).toEqual([6]);
  expect(await familiesOf('192.0.2.200-192.0.2.203, 192.0.2.210, "2001:db8::200"')).toEqual([4, 6]);
});

test('a host port is no NodePort, is not denied, and has no listener', async () => {
  const site = await load(`${SITE}firewall: { deny: [{ port: 65002-65533 }] }
components: { apiServer: { args: { service-node-port-range: 50000-65000 } } }`);
  const [node] = nodesOf(site, [65534]);
  expect(freeHostPorts(site, node, 0)).toEqual([65001, 65535]);
  expect(freeHostPorts(site, node, 0.99)).toEqual([65535, 65001]);
});
