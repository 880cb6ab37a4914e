import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { imported } from './helpers.ts';
import { k0sctl, kubespray, openshift, PROFILES, rke, WIDE } from './wide-fixtures.ts';

const stubDomains = { 'corp.test': ['192.0.2.53'] };
const EXPECTED: Record<string, object> = {
  kubespray: {
    nodes: {
      sysctls: { 'kernel.pid_max': '131072' },
      runtimes: { gpu: { binary: '/usr/bin/gpu-runtime' }, kata: { type: 'io.containerd.kata.v2' } },
    },
    scheduler: { config: { profiles: PROFILES } },
    dns: { stubDomains, replicas: 3 },
    loadBalancer: { addresses: ['192.0.2.200-192.0.2.209'] },
    network: { mtu: 1400 },
    api: { addressPort: 8383 },
    apiServer: { oidc: { ca: '${OIDC_CA_FILE}' } },
    pki: { certificateLifetime: '720h' },
    dashboard: {},
    cloudProvider: {},
    ingress: { group: 'ingress' },
    hosts: [{ reserved: { kube: { memory: '1Gi' } } }, { group: 'ingress', reserved: { kube: { memory: '300Mi' } } }],
  },
  openshift: {
    apiServer: {
      oidc: { clientId: 'shop', usernameClaim: 'login', prefix: '-' },
      audit: { policy: '${AUDIT_POLICY_FILE}' },
    },
    monitoring: { metricsServer: { enabled: false } },
    pki: { cluster: { cert: '/srv/ca.crt', key: '/srv/ca.key' } },
    dashboard: {},
    ingress: {},
  },
  kolla: { registries: { 'docker.io': { mirrors: ['https://mirror.test'] } } },
  rke: {
    dns: { stubDomains },
    nodes: { kubeletDir: '/srv/kubelet' },
    upgrade: { deleteEmptyDirData: true },
    backup: {
      schedule: '*-*-* 00/6:00:00',
      keep: 6,
      s3: { endpoint: 'https://s3.test', bucket: 'herd', prefix: 'etcd' },
    },
    metricsServer: {},
    ingress: {},
  },
  k0sctl: {
    featureGates: { ForAll: true },
    components: { scheduler: { args: { 'feature-gates': 'ForOne=false' } } },
    addons: {
      shop: {
        chart: 'store',
        repository: 'https://charts.test',
        version: '1.2.3',
        valuesFiles: ['${SHOP_VALUES_FILE}'],
      },
    },
    storage: { local: { default: true } },
    upgrade: { maxUnavailable: '20%' },
    metricsServer: {},
  },
  magnum: {
    monitoring: { grafana: { adminPassword: '${GRAFANA_PASSWORD}' } },
    cloudProvider: { openstack: { cinder: { enabled: true } } },
    openstack: { pools: { worker: { group: 'ingress' } } },
    network: { driver: 'calico' },
    dashboard: {},
  },
  promenade: { nodes: { packages: [{ name: 'jq' }, { name: 'ceph-common' }] }, network: { driver: 'calico' } },
  kubeadm: {
    dns: { managed: false },
    network: { proxyMode: 'none' },
    scheduler: { config: { profiles: PROFILES } },
    pki: { certificateLifetime: '720h' },
  },
};

test.for(Object.keys(WIDE))('from %s, each setting that has a key comes over, and no secret', async (format) => {
  const { yaml, report } = await imported(format, WIDE[format]);
  expect(parse(yaml)).toMatchObject(EXPECTED[format]);
  expect(JSON.stringify([yaml, report])).not.toContain('hush');
});

test.for([
  [{ kubelet_shutdown_grace_period: '90s' }, ['90s', '20s']],
  [{ kubelet_shutdown_grace_period_critical_pods: '5s' }, ['60s', '5s']],
  [{ kubelet_shutdown_grace_period: '0s' }, ['0s']],
] as const)("with %j, Kubespray's other period of a shutdown is written out", async ([variables, periods]) => {
  const keys = ['shutdownGracePeriod', 'shutdownGracePeriodCriticalPods'];
  const { yaml } = await imported('kubespray', kubespray(variables));
  expect(parse(yaml).nodes.edits).toEqual(periods.map((value, index) => ({ key: keys[index], value })));
});

test.for([
  ['kubespray', kubespray({ kube_network_plugin: 'cilium' }), { driver: 'cilium', proxyMode: 'nftables' }],
  [
    'kubespray',
    kubespray({ kube_network_plugin: 'cilium', cilium_kube_proxy_replacement: true }),
    { proxyMode: 'none' },
  ],
  ['rke', rke({ network: { plugin: 'flannel' } }), { driver: 'flannel', policy: false }],
  ['rke', rke({ network: { plugin: 'calico' } }), { driver: 'calico' }],
  ['openshift', openshift({ openshift_use_calico: true }), { driver: 'calico' }],
  ['k0sctl', k0sctl({ network: { provider: 'custom' } }), { driver: 'none' }],
] as const)('the pod network of %s keeps its meaning (%#)', async ([format, files, network]) => {
  expect((await imported(format, files)).site.network).toMatchObject(network);
});

test('an add-on that the source switches off stays off', async () => {
  const off = { provider: 'none' };
  const { site } = await imported('rke', rke({ ingress: off, monitoring: off }));
  const k0s = await imported('k0sctl', k0sctl({}, { installFlags: ['--disable-components=metrics-server'] }));
  expect([site.ingress, site.metricsServer, k0s.site.metricsServer]).toEqual([undefined, undefined, undefined]);
});

test('a provider that admitted only listed users is not opened to all', async () => {
  const provider = {
    kind: 'OpenIDIdentityProvider',
    mappingMethod: 'lookup',
    clientID: 'shop',
    claims: { id: ['sub'] },
  };
  const { site, report } = await imported('openshift', openshift({ openshift_master_identity_providers: [provider] }));
  expect([site.apiServer.oidc, report[0].loss]).toEqual([undefined, 'identities']);
});
