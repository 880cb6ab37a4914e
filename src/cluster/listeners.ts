import { isControlPlane, isEtcd, isLoadBalancer, isNfs, isNode, poolRoleOf } from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';
import { PORTS } from './addresses.ts';
import type { UnitName } from './units.ts';

export interface Listener {
  unit: UnitName;
  what: string;
  protocol: 'tcp' | 'udp';
  port: number;
  /** For a range, of which it takes those that are free. */
  lastPort?: number;
  /** Absent where it listens on every address. */
  address?: string;
  /** Who must reach it. Absent for one on loopback. */
  clients?: 'etcd-clients' | 'cluster' | 'anyone';
}

export interface ListenerSettings {
  api: Pick<Site['api'], 'port' | 'address'>;
  etcd: Pick<Site['etcd'], 'clientPort' | 'peerPort' | 'frontend'>;
  network: Pick<Site['network'], 'backend' | 'driver'>;
  serve?: object;
  monitoring?: object;
  ingress?: { group: string };
}

/** Every port that garboard's units take on a host. The firewall, its checks and the preflight all go by this. */
export function listenersOf(
  { api, etcd, network, serve, monitoring, ingress }: ListenerSettings,
  host: Pick<SiteHost, 'ip' | 'roles' | 'group'>,
): Listener[] {
  const tcp = (
    unit: UnitName,
    what: string,
    port: number,
    address?: string,
    clients?: Listener['clients'],
  ): Listener => ({
    unit,
    what,
    protocol: 'tcp',
    port,
    address,
    clients,
  });
  const local = (unit: UnitName, port: number): Listener => tcp(unit, unit, port, '127.0.0.1');
  // An add-on's pods come with the kubelet.
  const ofPods = (what: string, port: number, clients: Listener['clients']): Listener =>
    tcp('kubelet', what, port, undefined, clients);
  const tunnel = (unit: UnitName, port: number): Listener => ({
    ...tcp(unit, 'the pod network', port, undefined, 'cluster'),
    protocol: 'udp',
  });
  const isTunnel = network.backend === 'vxlan';
  const podNetwork = {
    builtin: isTunnel ? [tunnel('garboard-routes', PORTS.tunnel)] : [],
    flannel: isTunnel ? [tunnel('kubelet', PORTS.tunnel)] : [],
    calico: [
      isTunnel ? tunnel('kubelet', PORTS.calicoTunnel) : ofPods('the pod network', PORTS.bgp, 'cluster'),
      ofPods("Calico's Typha", PORTS.calicoTypha, 'cluster'),
    ],
    none: [],
  }[network.driver];
  return [
    isEtcd(host) && [
      tcp('etcd', 'etcd', etcd.clientPort, host.ip, 'etcd-clients'),
      tcp('etcd', "etcd's members", etcd.peerPort, host.ip, 'etcd-clients'),
      local('etcd', etcd.clientPort),
      local('etcd', PORTS.etcdHealth),
    ],
    isControlPlane(host) && [
      tcp('kube-apiserver', 'the API', api.port, host.ip, 'anyone'),
      local('kube-controller-manager', PORTS.controllerManager),
      local('kube-scheduler', PORTS.scheduler),
      ...(serve ? [tcp('garboard-serve', 'the join service', PORTS.serve, host.ip, 'anyone')] : []),
    ],
    isNode(host) && [
      tcp('kubelet', 'the kubelet', PORTS.kubelet, undefined, 'cluster'),
      tcp('kube-proxy', "kube-proxy's health", PORTS.kubeProxyHealth, undefined, 'cluster'),
      local('kubelet', PORTS.kubeletHealth),
      local('kube-proxy', PORTS.kubeProxyMetrics),
      local('garboard-haproxy', PORTS.balancer),
      local('garboard-haproxy', PORTS.balancerHealth),
      ...podNetwork,
      ...(ingress && ingress.group === host.group
        ? [PORTS.http, PORTS.https].map((port) => ofPods('ingress', port, 'anyone'))
        : []),
      ...(monitoring ? [local('garboard-metrics', PORTS.nodeExporter)] : []),
    ],
    monitoring &&
      (isNode(host) || isEtcd(host)) && [tcp('garboard-metrics', 'metrics', PORTS.metrics, host.ip, 'cluster')],
    isNfs(host) && [tcp('garboard-nfs', 'NFS', PORTS.nfs, host.ip, 'cluster')],
    poolRoleOf(host) && [
      tcp('garboard-glusterfs', 'GlusterFS', PORTS.glusterd, undefined, 'cluster'),
      {
        ...tcp('garboard-glusterfs', "GlusterFS's bricks", PORTS.firstBrick, undefined, 'cluster'),
        lastPort: PORTS.lastBrick,
      },
    ],
    isLoadBalancer(host) && [
      tcp('garboard-lb', 'the API', api.port, api.address, 'anyone'),
      local('garboard-lb', PORTS.lbHealth),
      ...(etcd.frontend ? [tcp('garboard-lb', 'etcd', etcd.clientPort, api.address, 'etcd-clients')] : []),
    ],
  ].flatMap((listeners) => listeners || []);
}
