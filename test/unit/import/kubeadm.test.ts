import { expect, test } from 'vitest';
import { dataOf } from '../../../src/import/core/data.ts';
import { Setting } from '../../../src/import/core/setting.ts';
import { readCorefile } from '../../../src/import/kubeadm/corefile.ts';
import { flagsOf } from '../../../src/import/map/flags.ts';
import { naming } from '../site/wording.ts';
import { imported, refusal } from './helpers.ts';
import { KUBEADM } from './kubeadm-fixtures.ts';

const CLUSTER = { apiVersion: 'kubeadm.k8s.io/v1beta4', kind: 'ClusterConfiguration', kubernetesVersion: 'v1.33.4' };
const filesOf = (...documents: object[]) => ({
  'all.yaml': documents.map((each) => JSON.stringify(each)).join('\n---\n'),
});

test('the site file describes the same cluster', async () => {
  const { site, roles, hosts, lines } = await imported('kubeadm', KUBEADM);
  expect(site).toMatchObject({
    name: 'shop',
    versions: { kubernetes: '1.34.3' },
    api: { address: 'api.shop.test', addressPort: 8443, extraNames: ['old.shop.test'], allAddresses: true },
    network: { driver: 'none', pods: '10.64.0.0/16', services: '10.80.0.0/16', proxyMode: 'nftables' },
    dns: { domain: 'shop.local' },
    etcd: { dataDir: '/srv/etcd' },
    apiServer: { admission: { enable: ['AlwaysPullImages'] } },
    components: {
      apiServer: { args: { 'max-requests-inflight': '700' } },
      kubeProxy: { args: { 'conntrack-max-per-core': '0' } },
    },
  });
  expect(site.nodes.edits).toMatchObject([{ key: 'maxPods', value: '77' }]);
  expect([roles, hosts.w1.ip]).toEqual([{ cp1: 'control-plane etcd', w1: 'worker' }, '192.0.2.21']);
  expect(lines).toContainEqual(naming('dropped', 'featureGates'));
});

test("a cluster's ConfigMaps are read, and a kube-proxy in ipvs mode stays", async () => {
  const configMap = (key: string, value: object) => ({ kind: 'ConfigMap', data: { [key]: JSON.stringify(value) } });
  const items = [
    configMap('ClusterConfiguration', CLUSTER),
    configMap('config.conf', { kind: 'KubeProxyConfiguration', mode: 'ipvs' }),
  ];
  const { site, lines } = await imported('kubeadm', filesOf({ kind: 'List', items }));
  expect([site.versions.kubernetes, site.network.proxyMode, site.network.nodeRanges]).toEqual([
    '1.33.4',
    'none',
    false,
  ]);
  expect(lines).toContainEqual(naming('changed', 'IPVS', 'keeps running'));
});

test('a taint for the registration does not become a lasting one', async () => {
  const nodeRegistration = { name: 'w1', kubeletExtraArgs: { 'register-with-taints': 'starting=true:NoExecute' } };
  const { yaml, lines } = await imported('kubeadm', filesOf(CLUSTER, { kind: 'JoinConfiguration', nodeRegistration }));
  expect(yaml).not.toContain('NoExecute');
  expect(lines).toContainEqual(naming('changed', 'register-with-taints'));
});

const joining = (kubeletExtraArgs: object) => ({
  kind: 'JoinConfiguration',
  nodeRegistration: { name: 'w1', kubeletExtraArgs },
});

test("the kubelet's folder of drop-ins is not taken for its configuration file", async () => {
  const { site } = await imported('kubeadm', filesOf(CLUSTER, joining({ config: '/a.yaml', 'config-dir': '/a.d' })));
  expect(site.components.kubelet.args).toEqual({ 'config-dir': '/a.d' });
});

test('a Node of a dual-stack cluster keeps both its addresses', async () => {
  const networking = { podSubnet: '10.64.0.0/16,fd00:1::/56', serviceSubnet: '10.80.0.0/16,fd00:2::/112' };
  const nodeRegistration = { name: 'cp1', kubeletExtraArgs: { 'node-ip': '192.0.2.1,2001:db8::1' } };
  const init = { kind: 'InitConfiguration', localAPIEndpoint: { advertiseAddress: '192.0.2.1' }, nodeRegistration };
  const join = joining({ 'node-ip': '192.0.2.2,2001:db8::2' });
  const { hosts, lines } = await imported('kubeadm', filesOf({ ...CLUSTER, networking }, init, join));
  expect(hosts).toMatchObject({
    cp1: { ip: '192.0.2.1', secondaryIp: '2001:db8::1' },
    w1: { ip: '192.0.2.2', secondaryIp: '2001:db8::2' },
  });
  expect(lines).not.toContainEqual(naming('dropped', 'node-ip'));
});

test.for([
  ['http://[::1]:2381', undefined],
  ['http://127.0.0.1:2381,http://192.0.2.1:2381', undefined],
  ['http://0.0.0.0:2381', 'http://0.0.0.0:2381'],
])("with etcd's metrics at %s, every member answers its probe", async ([urls, kept]) => {
  const etcd = { local: { extraArgs: { 'listen-metrics-urls': urls } } };
  const { site } = await imported('kubeadm', filesOf({ ...CLUSTER, etcd }));
  expect(site.components.etcd.args['listen-metrics-urls']).toBe(kept);
});

test("the size of a Node's subnet is for the cluster's one family", async () => {
  const networking = { podSubnet: 'fd00:1::/64', serviceSubnet: 'fd00:2::/112' };
  const init = { kind: 'InitConfiguration', localAPIEndpoint: { advertiseAddress: '2001:db8::1' } };
  const controllerManager = { extraArgs: { 'node-cidr-mask-size': '80' } };
  const { site } = await imported('kubeadm', filesOf({ ...CLUSTER, networking, controllerManager }, init));
  expect(site.network.nodePrefix6).toBe(80);
});

test('the endpoints of an external etcd become hosts', async () => {
  const etcd = { external: { endpoints: ['192.0.2.5', '192.0.2.6', '192.0.2.7'].map((ip) => `https://${ip}:4001`) } };
  const { site, roles } = await imported('kubeadm', filesOf({ ...CLUSTER, etcd }));
  expect(Object.values(roles).map(String).sort()).toEqual(['control-plane', 'etcd', 'etcd', 'etcd']);
  expect(site.etcd.clientPort).toBe(4001);
});

test('the files must be of one cluster', async () => {
  expect(await refusal('kubeadm', filesOf({ kind: 'JoinConfiguration' }))).toEqual(naming('no ClusterConfiguration'));
  expect(await refusal('kubeadm', filesOf(CLUSTER, CLUSTER))).toEqual(naming('all.yaml:3', 'second'));
});

const corefile = (main: string, rest = '') => `.:53 {
    errors
    health {
       lameduck 5s
    }
    kubernetes cluster.local in-addr.arpa ip6.arpa {
       pods insecure
       fallthrough in-addr.arpa ip6.arpa
    }
    ${main}
}
${rest}`;

test("a Corefile's servers are carried over", () => {
  expect(readCorefile(corefile('forward . /etc/resolv.conf'))).toEqual({ upstreams: [], stubDomains: {} });
  expect(readCorefile(corefile('forward . 192.0.2.53', 'corp.test:53 {\n forward . 192.0.2.54 # own\n}'))).toEqual({
    upstreams: ['192.0.2.53'],
    stubDomains: { 'corp.test': ['192.0.2.54'] },
  });
});

test.for(['rewrite name a.test b.test', 'forward . tls://192.0.2.53', 'import custom/*.override', 'log', 'cache 300'])(
  'a Corefile with "%s" is not taken over',
  (line) => expect(readCorefile(corefile(line))).toBe(line),
);

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

test.for([
  [undefined, 'control-plane etcd'],
  [[{ key: CONTROL_PLANE, effect: 'NoSchedule' }], 'control-plane etcd'],
  [[{ key: CONTROL_PLANE, effect: 'PreferNoSchedule' }], 'control-plane etcd worker'],
  [[{ key: 'dedicated', effect: 'NoSchedule' }], 'control-plane etcd worker'],
  [[], 'control-plane etcd worker'],
])('a control-plane host with the taints %j has the roles %s', async ([taints, expected]) => {
  const init = { kind: 'InitConfiguration', nodeRegistration: { name: 'cp1', taints } };
  expect((await imported('kubeadm', filesOf(CLUSTER, init))).roles.cp1).toBe(expected);
});

const withApiArguments = (...extraArgs: object[]) =>
  imported('kubeadm', filesOf({ ...CLUSTER, apiServer: { extraArgs } }));
const twice = (name: string, ...values: string[]) => values.map((value) => ({ name, value }));

test('a flag that is repeated has the value that the component takes', async () => {
  const { site, lines } = await withApiArguments(
    ...twice('v', '2', '4'),
    ...twice('api-audiences', 'a', 'b'),
    ...twice('service-account-issuer', 'https://new.test', 'https://old.test'),
  );
  expect(site.components.apiServer.args).toEqual({
    v: '4',
    'api-audiences': 'a,b',
    'service-account-issuer': 'https://new.test',
  });
  expect(lines.filter((line) => line.startsWith('dropped'))).toEqual([naming('service-account-issuer')]);
});

test('so has one that is repeated in a command line', () => {
  const line = dataOf('--v=2 --node-labels=a=1 --v 4 --node-labels=b=2', { file: '', line: 1, column: 1 });
  const flags = flagsOf(new Setting('options', line)).map(([name, { text }]) => [name, text]);
  expect(Object.fromEntries(flags)).toEqual({ v: '4', 'node-labels': 'a=1,b=2' });
});

test("what is merged with kubeadm's own value does not replace it", async () => {
  const { site, lines } = await withApiArguments({
    name: 'authorization-mode',
    value: ',Webhook',
    mergeMethod: 'append',
  });
  expect(site.components.apiServer.args).toEqual({});
  expect(lines).toContainEqual(naming('dropped', 'authorization-mode', '[authorization]'));
});

test("a controller's address and port stay where its probe is, and are not taken for the API's", async () => {
  const scheduler = { extraArgs: { 'bind-address': '::1', 'secure-port': '10259' } };
  const controllerManager = { extraArgs: { 'bind-address': '::' } };
  const { api, components } = (await imported('kubeadm', filesOf({ ...CLUSTER, scheduler, controllerManager }))).site;
  expect([api.port, components.scheduler.args, components.controllerManager.args]).toEqual([
    6443,
    {},
    { 'bind-address': '::' },
  ]);
});
