import { describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { holdsServiceAddresses, poolRangesOf } from '../../../src/cluster/daemon/load-balancer.ts';
import { traefik } from '../../../src/desired/addons/traefik.ts';
import { listenersOf } from '../../../src/desired/ports.ts';
import { causes, HEAD, load, SITE } from './helpers.ts';

const pool = (...addresses: string[]) => `loadBalancer: { addresses: ${JSON.stringify(addresses)} }\n`;
const ONE = pool('192.0.2.200');
const INFRA = `${SITE}  - { name: w2, ip: 192.0.2.22, roles: [worker], group: infra }\n`;
const DUAL = `${HEAD}network: { pods: "10.244.0.0/16,fd00:1::/56", services: "10.96.0.0/12,fd00:2::/112" }
hosts: [{ name: cp1, ip: 192.0.2.11, secondaryIp: "2001:db8::11", roles: [control-plane, etcd, worker] }]\n`;
const inGroup = (group: string) => `loadBalancer: { addresses: [192.0.2.200], group: ${group} }\n`;

test('entries become ranges with both ends, in order, and those that touch become one', async () => {
  const entries = ['2001:DB8:1::/48', '192.0.2.208 - 192.0.2.210', '192.0.2.200/29', '192.0.2.99/32'];
  expect(poolRangesOf(await load(DUAL + pool(...entries)))).toEqual([
    '192.0.2.99',
    '192.0.2.200-192.0.2.210',
    '2001:db8:1::-2001:db8:1:ffff:ffff:ffff:ffff:ffff',
  ]);
  expect(poolRangesOf(await load(SITE))).toEqual([]);
});

test.each([
  ['', []],
  [ONE, ['cp1', 'w1', 'w2']],
  [inGroup('infra'), ['w2']],
])('with %j the addresses are held by %j', async (key, names) => {
  const site = await load(INFRA + key);
  expect(site.hosts.filter((host) => holdsServiceAddresses(host, site)).map(({ name }) => name)).toEqual(names);
});

test.each([
  [SITE + pool(), 'loadBalancer.addresses', ''],
  [SITE + pool('192.0.2.201/29'), 'loadBalancer.addresses[0]', 'host bits'],
  [SITE + pool('192.0.2.209-192.0.2.200'), 'loadBalancer.addresses[0]', 'ends before'],
  [SITE + pool('192.0.2.200-2001:db8::1'), 'loadBalancer.addresses[0]', 'families'],
  [SITE + pool('192.0.2.200-209'), 'loadBalancer.addresses[0]', '"209"'],
  [SITE + pool('126.0.0.0-128.0.0.0'), 'loadBalancer.addresses[0]', 'loopback'],
  [SITE + pool('0.0.0.0'), 'loadBalancer.addresses[0]', 'unspecified'],
  [DUAL + pool('ff02::/64'), 'loadBalancer.addresses[0]', 'multicast'],
  [SITE + pool('192.0.2.200/29', '192.0.2.207'), 'loadBalancer.addresses[1]', '192.0.2.200/29'],
  [SITE + pool('192.0.2.20-192.0.2.30'), 'loadBalancer.addresses[0]', 'w1'],
  [DUAL + pool('2001:db8::/32'), 'loadBalancer.addresses[0]', 'cp1'],
  [`${SITE + ONE}api: { address: 192.0.2.200 }`, 'loadBalancer.addresses[0]', 'api.address'],
  [SITE + pool('10.244.3.0/24'), 'loadBalancer.addresses[0]', '10.244.0.0/16'],
  [SITE + pool('10.96.0.77'), 'loadBalancer.addresses[0]', '10.96.0.0/12'],
  [SITE + pool('2001:db8::200'), 'loadBalancer.addresses[0]', 'IPv6'],
  [SITE + inGroup('edge'), 'loadBalancer.group', 'no group edge'],
  [SITE + inGroup('infra'), 'loadBalancer.group', 'no Node'],
  [INFRA.replace('group: infra', '$&, labels: { type: x }') + inGroup('infra'), 'hosts[w2].group', 'type=infra'],
  [`${SITE + ONE}network: { driver: none, proxyMode: none }`, 'loadBalancer', 'proxyMode'],
  [`${SITE + ONE}cloudProvider: { config: ./site.yaml, openstack: {} }`, 'loadBalancer', 'OpenStack'],
  [
    `${DUAL + pool('2001:db8::200')}firewall: { clusterSources: [192.0.2.0/24] }`,
    'firewall.clusterSources',
    '2001:db8::11',
  ],
  [`${INFRA}ingress: { loadBalancer: true }`, 'ingress.loadBalancer', 'no pool'],
  [`${INFRA + ONE}ingress: { loadBalancer: 192.0.2.201 }`, 'ingress.loadBalancer', '192.0.2.201'],
  [`${INFRA + ONE}ingress: { loadBalancer: "192.0.2.200,192.0.2.201" }`, 'ingress.loadBalancer', 'neither'],
  [
    `${INFRA}  - { name: w3, ip: 192.0.2.23, roles: [worker], group: compute }\n${inGroup('compute')}ingress: { loadBalancer: true }`,
    'ingress.loadBalancer',
    'compute',
  ],
])('site %# is refused at $1', async (text, place, fact) => {
  const found = await causes(text);
  expect(found).toEqual([expect.stringContaining(` ${place}: `)]);
  expect(found[0]).toContain(fact);
});

describe('ingress', () => {
  async function rendered(value: string) {
    const site = await load(`${INFRA + ONE}ingress: { loadBalancer: ${value} }`);
    const objects = parseAllDocuments(traefik(site).manifests[0].reveal()).map((document) => document.toJS());
    const [container] = objects.find(({ kind }) => kind === 'DaemonSet').spec.template.spec.containers;
    return {
      service: objects.find(({ kind }) => kind === 'Service'),
      hostPorts: container.ports.flatMap(({ hostPort }) => hostPort ?? []),
      opened: listenersOf(site, site.hosts[2]).flatMap(({ what, port }) => (what === 'ingress' ? port : [])),
      publishes: container.args.some((arg) => arg.endsWith('publishedservice=traefik/traefik')),
    };
  }

  test('has host ports without a load balancer', async () => {
    expect(await rendered('false')).toEqual({ hostPorts: [80, 443], opened: [80, 443], publishes: false });
  });

  test.each([
    ['true', undefined],
    ['192.0.2.200', { 'garboard/load-balancer-ips': '192.0.2.200' }],
  ])('has a Service instead with %s', async (value, annotations) => {
    const { service, ...rest } = await rendered(value);
    expect(rest).toEqual({ hostPorts: [], opened: [], publishes: true });
    expect(service.spec).toMatchObject({ type: 'LoadBalancer', externalTrafficPolicy: 'Local' });
    expect(service.metadata.annotations).toEqual(annotations);
  });
});
