import { describe, expect, test } from 'vitest';
import { bootSettings } from '../../../src/components/boot-settings/boot-settings.ts';
import { firewall } from '../../../src/components/firewall/firewall.ts';
import { kubeProxy, nodePortAddressesOf } from '../../../src/components/kube-proxy/kube-proxy.ts';
import { renderHost } from '../../../src/desired/host.ts';
import { listenersOf } from '../../../src/desired/ports.ts';
import type { Part } from '../../../src/render/desired.ts';
import { flagsIn } from '../../../src/render/unit-file.ts';
import { clusterWith, controlPlane, etcdOnly, partOf, worker } from './fixtures.ts';

const DUAL_STACK = { pods: '10.244.0.0/16,fd00:244::/56', services: '10.96.0.0/12,fd00:96::/108' };
const api = { address: '192.0.2.100' };

function textIn({ inputs, extras = [] }: Part, name: string) {
  const content = [...inputs, ...extras].find(({ path }) => path.endsWith(name))?.content;
  return content?.kind === 'text' ? content.text : undefined;
}

describe('NodePorts', () => {
  const flagOf = (keys: Record<string, object>, own: object) =>
    flagsIn(textIn(partOf(kubeProxy, clusterWith({ api, ...keys }), { ...worker, ...own }), 'kube-proxy.service'))[
      'nodeport-addresses'
    ];
  const [external, secondary] = [{ externalIp: '203.0.113.21' }, { secondaryIp: '2001:db8::21' }];
  const lb = { roles: ['worker', 'lb'] };

  test.each([
    [{}, {}, '192.0.2.21/32'],
    [{ network: DUAL_STACK }, secondary, '192.0.2.21/32,2001:db8::21/128'],
    [{}, { externalIp: worker.ip }, '192.0.2.21/32'],
    [{}, { externalIp: '2001:db8::99' }, '192.0.2.21/32'],
    [{}, external, '192.0.2.21/32,203.0.113.21/32'],
    [{}, lb, '192.0.2.21/32,192.0.2.100/32'],
    [
      { network: DUAL_STACK },
      { ...secondary, ...external, ...lb },
      '192.0.2.21/32,2001:db8::21/128,203.0.113.21/32,192.0.2.100/32',
    ],
    [{ network: { proxyMode: 'iptables' } }, external, undefined],
    [{ components: { kubeProxy: { args: { 'proxy-mode': 'iptables' } } } }, external, undefined],
    [{ components: { kubeProxy: { args: { 'nodeport-addresses': 'primary' } } } }, external, 'primary'],
  ])('with %j, on a Node with %j, kube-proxy is told %s', (keys, own, flag) => {
    expect(flagOf(keys, own)).toBe(flag);
  });

  test('the addresses are listed only where garboard chooses them', () => {
    const own = { components: { kubeProxy: { args: { 'nodeport-addresses': 'primary' } } } };
    expect(nodePortAddressesOf(clusterWith({ api }), { ...worker, ...lb })).toEqual([worker.ip, api.address]);
    expect(nodePortAddressesOf(clusterWith({ api }), { ...worker, roles: ['lb'] })).toEqual([]);
    for (const keys of [own, { network: { proxyMode: 'none' } }])
      expect(nodePortAddressesOf(clusterWith({ api, ...keys }), { ...worker, ...lb })).toEqual([]);
  });
});

test("kube-proxy's empty chains are deleted at each start, by files whose change restarts nothing", () => {
  const part = partOf(kubeProxy, clusterWith(), worker);
  const script = /^ExecStartPre=-\/bin\/bash (.*)/m.exec(textIn({ inputs: part.extras }, 'garboard.conf'))[1];
  expect(part.extras.map(({ path }) => path)).toContain(script);
});

test('with the proxy mode none, a Node has no file, port or metrics of kube-proxy', () => {
  const cluster = clusterWith({ network: { proxyMode: 'none' }, monitoring: {}, firewall: {} });
  expect(JSON.stringify([[...renderHost(cluster, worker).files], listenersOf(cluster, worker)])).not.toMatch(
    /kube-proxy(\.|\/|"|'s)|10256|10249/,
  );
});

describe("etcd's frontend", () => {
  const [without, cluster] = [false, true].map((frontend) => clusterWith({ api, etcd: { frontend }, firewall: {} }));

  test('an lb host holds no certificate or key', () => {
    const { files } = renderHost(cluster, { ...worker, roles: ['lb'] });
    expect([...files.keys()].filter((path) => path.includes('/pki/'))).toEqual([]);
  });

  test("the health port is on etcd hosts, for etcd's clients alone, and only with the frontend", () => {
    const opened = (site: typeof cluster, host: typeof worker) =>
      listenersOf(site, host).filter(({ port }) => port === 7444);
    expect(opened(cluster, etcdOnly)).toMatchObject([{ address: etcdOnly.ip, clients: 'etcd-clients' }]);
    expect([...opened(without, etcdOnly), ...opened(cluster, worker)]).toEqual([]);
  });
});

describe('deny beside firewalld', () => {
  const filesOf = (keys: object, host: typeof worker) =>
    partOf(firewall, clusterWith({ firewall: keys }), { ...host, hasFirewalld: true });
  const deny = [{ port: '30000-32767', from: ['198.51.100.0/24'] }, { port: '8080/udp' }, { port: 81, when: false }];

  test('a Node also gets the rules up to its last entry in nftables, and no others', () => {
    const part = filesOf({ deny, allow: [{ port: 9000 }] }, controlPlane);
    const rules = textIn(part, 'rules.nft').replace(/ #.*/g, '');
    expect(rules).toMatch(/hook prerouting[^]*dport 22 accept[^]*\$etcd_clients tcp dport 2379 accept/);
    expect(rules).toMatch(/198\.51\.100\.0\/24 } tcp dport 30000-32767 drop\n +udp dport 8080 drop\n +}\n}\n$/);
    expect(textIn(part, '/files').split('\n')).toEqual(
      expect.arrayContaining(['rules.nft', 'etcd-clients.nft', 'garboard-host.xml', 'garboard-etcd.xml']),
    );
  });

  test.each([
    ['no entry', {}, worker],
    ['entries for other hosts', { deny: [{ port: 80, roles: ['control-plane'] }] }, worker],
    ['no Node', { deny }, etcdOnly],
  ])('with %s there is no such table', (_, keys, host) => {
    expect(textIn(filesOf(keys, host), '/files')).not.toContain('.nft');
  });
});

test('the boot settings keep router advertisements before they turn IPv6 forwarding on, and only then', () => {
  const sysctlsOf = (network: object) =>
    textIn(partOf(bootSettings, clusterWith({ network }), { ...worker, raInterfaces: ['eth0.7'] }), 'zz-garboard.conf');
  expect(sysctlsOf(DUAL_STACK)).toMatch(/^net\/ipv6\/conf\/eth0\.7\/accept_ra = 2$[^]*ipv6\.conf\.all\.forwarding/m);
  expect(sysctlsOf({})).not.toContain('accept_ra');
});
