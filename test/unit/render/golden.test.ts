import { expect, test } from 'vitest';
import type { ClusterKeys } from '../../../src/cluster/keys.ts';
import { apiServer } from '../../../src/components/api-server/api-server.ts';
import { bootSettings } from '../../../src/components/boot-settings/boot-settings.ts';
import { containerd } from '../../../src/components/containerd/containerd.ts';
import { controllerManager } from '../../../src/components/controller-manager/controller-manager.ts';
import { etcd } from '../../../src/components/etcd/etcd.ts';
import { etcdHealth } from '../../../src/components/etcd-health/etcd-health.ts';
import { firewall } from '../../../src/components/firewall/firewall.ts';
import { glusterfs } from '../../../src/components/glusterfs/glusterfs.ts';
import { healthCheck } from '../../../src/components/health-check/health-check.ts';
import { COMPONENTS, renderEtcdBootstrap } from '../../../src/components/index.ts';
import { kubeProxy } from '../../../src/components/kube-proxy/kube-proxy.ts';
import { kubelet } from '../../../src/components/kubelet/kubelet.ts';
import { loadBalancer } from '../../../src/components/load-balancer/load-balancer.ts';
import { localLoadBalancer } from '../../../src/components/local-load-balancer/local-load-balancer.ts';
import { names } from '../../../src/components/names/names.ts';
import { routes } from '../../../src/components/network/network.ts';
import { nfs } from '../../../src/components/nfs/nfs.ts';
import {
  renderLoadBalancerService,
  renderNodePortService,
  renderProbeNamespace,
  renderProbePolicy,
  renderProbeService,
  renderProbeWebhook,
  renderWebhookTrial,
} from '../../../src/components/probe-pods/objects.ts';
import { renderClientPod, renderHostPortPod, renderServerPod } from '../../../src/components/probe-pods/probe-pods.ts';
import { scheduler } from '../../../src/components/scheduler/scheduler.ts';
import { virtualAddress } from '../../../src/components/virtual-address/virtual-address.ts';
import { renderHost } from '../../../src/desired/host.ts';
import { renderObjects } from '../../../src/desired/objects.ts';
import { CONTROL_PLANE_TAINT } from '../../../src/render/node.ts';
import { renderLocalClass, renderPersistentVolume } from '../../../src/render/persistent-volumes.ts';
import { renderKeyItem, renderKubeconfig } from '../../../src/render/secrets.ts';
import { clusterWith, controlPlane, etcdOnly, partOf, withoutEtcd, worker } from './fixtures.ts';
import { hostText, objectsText, partText } from './golden-text.ts';

const cluster = clusterWith();
const container = { ...worker, inContainer: true };
const objects = renderObjects(COMPONENTS, ['cp1', 'w1'], {
  version: '1.12.1',
  address: '10.96.0.10',
  domain: 'cluster.local',
  replicas: 2,
  upstreams: ['/etc/resolv.conf'],
  tolerations: [CONTROL_PLANE_TAINT],
});
const probe = { namespace: 'verify', busybox: '1.37.0', seconds: 120 };
const encryption = [
  { name: 'key-new', secret: btoa('new') },
  { name: 'key-old', secret: btoa('old') },
];
const servers = cluster.apiServers.map(({ name, ip }) => ({ name: `prod-${name}`, url: `https://${ip}:6443` }));

const fitted = clusterWith({
  network: { pods: '10.244.0.0/16,fd00:10:244::/56', services: '10.96.0.0/12,fd00:10:96::/112', nodePrefix: 26 },
  api: { address: '192.0.2.100' },
  etcd: {
    clientPort: 12379,
    peerPort: 12380,
    dataDir: '/srv/etcd',
    extraPaths: ['/srv/more'],
    frontend: true,
    quota: '4Gi',
    heartbeatMs: 200,
    electionMs: 2000,
    cpu: 1.5,
    memory: '2Gi',
    log: { file: '/var/log/etcd/etcd.log' },
  },
  apiServer: {
    admission: { enable: ['AlwaysPullImages'], disable: ['DefaultStorageClass'] },
    podSecurity: { enforce: 'baseline', exempt: ['storage'] },
    audit: {},
    oidc: { issuerUrl: 'https://id.example.com/', clientId: 'kubernetes', groupsClaim: 'groups' },
    signRequests: false,
  },
  cloudProvider: {},
  nodes: {
    reserved: { system: { cpu: '500m', memory: '512Mi' } },
    containerdDir: '/srv/images',
    snapshotter: 'native',
  },
  groups: { infra: { taints: ['tier=infra:NoSchedule'], edits: [{ key: 'maxPods', value: '200' }] } },
  firewall: {
    clusterSources: ['192.0.2.0/24'],
    allow: [
      { port: '9000-9100', service: 'metrics', from: ['198.51.100.0/24', '2001:db8::/32'] },
      { port: 80, when: false },
    ],
    deny: [{ port: '6443', from: ['203.0.113.0/24'] }],
  },
  names: { domain: 'example.com', entries: [{ ip: '192.0.2.5', names: ['registry.example.com'] }] },
  proxy: { https: 'http://192.0.2.5:3128', noProxy: ['.example.com'] },
  registries: {
    'docker.io': { mirrors: ['https://registry.example.com/v2/hub', 'https://old.example.com:5000'] },
    'registry.example.com': { username: 'puller', password: 'a "b" \\ $c', ca: './ca.crt' },
    'old.example.com:5000': { insecure: true },
  },
});
const fittedHost = {
  ...controlPlane,
  roles: [...controlPlane.roles, 'lb'],
  secondaryIp: '2001:db8::11',
  group: 'infra',
  zone: 'a',
};
const fittedGoldens = Object.entries({
  etcd,
  'api-server': apiServer,
  'controller-manager': controllerManager,
  containerd,
  kubelet,
  health: healthCheck,
  names,
  lb: loadBalancer,
  'etcd-health': etcdHealth,
  vip: virtualAddress,
  nftables: firewall,
}).map(([name, component]) => [`fitted-${name}`, () => partText(partOf(component, fitted, fittedHost))]);

const GOLDENS: Record<string, () => string> = {
  ...Object.fromEntries(fittedGoldens),
  'fitted-firewalld': () => partText(partOf(firewall, fitted, { ...fittedHost, hasFirewalld: true })),
  etcd: () => partText(partOf(etcd, cluster, controlPlane)),
  'etcd-founding': () => renderEtcdBootstrap(cluster.apiServers, 2380, 'token'),
  'etcd-joining': () => renderEtcdBootstrap(cluster.apiServers, 2380),
  'api-server': () => partText(partOf(apiServer, cluster, controlPlane)),
  'api-server-1.32-separate-etcd-outside-names': () =>
    partText(
      partOf(
        apiServer,
        clusterWith({
          versions: { kubernetes: '1.32.9' },
          network: { services: '172.20.0.0/16' },
          api: { port: 8443, address: '192.0.2.100', extraNames: ['k8s.example.com', 'cp1'] },
        }),
        { ...withoutEtcd, externalIp: '203.0.113.11' },
      ),
    ),
  'controller-manager': () => partText(partOf(controllerManager, cluster, controlPlane)),
  scheduler: () => partText(partOf(scheduler, cluster, controlPlane)),
  haproxy: () => partText(partOf(localLoadBalancer, cluster, worker)),
  'containerd-1-in-container': () =>
    partText(partOf(containerd, clusterWith({ versions: { containerd: '1.7.24' } }), container)),
  'containerd-2-arm64': () => partText(partOf(containerd, cluster, { ...worker, arch: 'arm64' })),
  'kubelet-control-plane': () => partText(partOf(kubelet, cluster, controlPlane)),
  'kubelet-1.35-cgroup-v1': () =>
    partText(
      partOf(kubelet, clusterWith({ versions: { kubernetes: '1.35.2' } }), {
        ...worker,
        cgroupV2: false,
        resolvConf: '/run/systemd/resolve/resolv.conf',
      }),
    ),
  'kube-proxy': () => partText(partOf(kubeProxy, cluster, worker)),
  'kube-proxy-in-container': () => partText(partOf(kubeProxy, cluster, container)),
  'routes-vxlan': () => partText(partOf(routes, cluster, worker)),
  'routes-host-gw': () => partText(partOf(routes, clusterWith({ network: { backend: 'host-gw' } }), worker)),
  nfs: () => {
    const exports = [
      { name: 'files', rootSquash: true },
      { name: 'homes', rootSquash: false },
    ];
    return partText(
      partOf(nfs, cluster, { ...worker, storage: { nfs: { exports, clients: ['192.0.2.11', '192.0.2.21'] } } }),
    );
  },
  glusterd: () => partText(partOf(glusterfs, cluster, { ...worker, roles: ['glusterfs'] })),
  'objects-storage': () =>
    objectsText([
      renderPersistentVolume('files', { type: 'nfs', size: 2 ** 40, claim: 'app/files' }, { nfsServer: '192.0.2.31' }),
      renderPersistentVolume('shared', { type: 'glusterfs', size: 1536 * 2 ** 20 }),
      renderLocalClass({ default: false }),
    ]),
  kernel: () => partText(partOf(bootSettings, cluster, worker)),
  'host-control-plane': () => hostText(renderHost(cluster, controlPlane)),
  'host-worker': () => hostText(renderHost(cluster, worker)),
  'host-etcd': () => hostText(renderHost(cluster, etcdOnly)),
  'objects-access': () => objectsText(objects.access),
  'objects-node-policy': () => objectsText(objects['node-policy']),
  'objects-dns': () => objectsText(objects.dns),
  'objects-verify': () =>
    objectsText([
      ...Object.values(renderProbeNamespace(probe, true)),
      renderProbePolicy(probe),
      renderProbeService(probe),
      renderNodePortService(probe),
      renderLoadBalancerService(probe, 6),
      renderProbeWebhook(probe, 'uid'),
      renderWebhookTrial(probe),
      renderHostPortPod(probe, 'w1', 61000),
      renderServerPod(probe, 'w1'),
      renderClientPod(probe, 'w1', [{ address: '10.244.0.5', port: 8080, triesLarge: true, triesDenied: true }], 29.5),
    ]),
  encryption: () => renderKeyItem({ encryption } as ClusterKeys, { item: 'encryption-config' }),
  kubeconfig: () => renderKubeconfig(servers, 'ca', 'prod-admin', { cert: 'cert', key: 'key' }),
};

test.each(Object.keys(GOLDENS))('%s matches its golden file', async (name) => {
  await expect(GOLDENS[name]()).toMatchFileSnapshot(`golden/${name}.txt`);
});
