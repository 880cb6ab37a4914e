export const COMPONENT_NAMES = [
  'apiServer',
  'etcd',
  'controllerManager',
  'scheduler',
  'kubelet',
  'kubeProxy',
  'containerd',
] as const;
export type ComponentName = (typeof COMPONENT_NAMES)[number];

export interface Reservation {
  /** A final `*` stands for any ending. */
  flags: string[];
  because: string;
  fix: string;
}

function reserve(flags: string, because: string, instead?: string): Reservation {
  return { flags: flags.split(' '), because, fix: instead ? `Remove it, and set ${instead}.` : 'Remove it.' };
}

const HEALTH = 'health checks expect the standard address';
const IDENTITY = 'the component authenticates with the certificate that garboard issues';
const NODE_NAME = 'a Node is named after its host';
const WRITTEN = 'garboard writes the configuration file';
const SERVICES = reserve('service-cluster-ip-range', 'all components share one Service range', 'network.services');

export const RESERVED_ARGS: Record<ComponentName, Reservation[]> = {
  apiServer: [
    reserve('secure-port', "every Node's local load balancer connects to this port", 'api.port'),
    reserve('bind-address advertise-address', "an API server listens on its host's address", "the host's ip"),
    reserve('etcd-servers', 'the list follows the voting members of etcd'),
    SERVICES,
    reserve('anonymous-auth authentication-config', 'anonymous access is limited to the health paths'),
    reserve('encryption-provider-config', "stored Secrets can be read only with the cluster's key"),
    reserve('client-ca-file', "clients are verified against the cluster's CA"),
    reserve('tls-cert-file tls-private-key-file', 'garboard issues the serving certificate', 'api.extraNames'),
  ],
  etcd: [
    reserve('name', 'a member is named after its host'),
    reserve('data-dir wal-dir', 'garboard must know where to look for existing data', 'etcd.dataDir'),
    reserve('config-file', 'with a configuration file etcd ignores every flag'),
    reserve('force-new-cluster strict-reconfig-check', 'it can split the cluster or make it lose quorum'),
    reserve('initial-cluster* initial-advertise-peer-urls discovery*', 'membership follows the etcd role'),
    reserve(
      'listen-client-urls listen-peer-urls advertise-client-urls',
      "a member listens on its host's address",
      'etcd.clientPort or etcd.peerPort',
    ),
    reserve('enable-grpc-gateway', 'garboard manages members through the gateway'),
    reserve(
      'cert-file key-file trusted-ca-file client-cert-auth client-cert-file client-key-file auto-tls',
      "clients use mutual TLS under etcd's own CA",
    ),
    reserve(
      'peer-cert-file peer-key-file peer-trusted-ca-file peer-client-* peer-auto-tls',
      "members use mutual TLS under etcd's own CA",
    ),
  ],
  controllerManager: [
    reserve('secure-port', HEALTH),
    reserve('cluster-cidr', 'all components share one pod range', 'network.pods'),
    SERVICES,
    reserve(
      'allocate-node-cidrs node-cidr-mask-size node-cidr-mask-size-ipv4',
      'each Node takes a share of the pod range',
      'network.nodePrefix',
    ),
    reserve('kubeconfig', IDENTITY),
  ],
  scheduler: [reserve('secure-port', HEALTH), reserve('kubeconfig', IDENTITY)],
  kubelet: [
    reserve('hostname-override', NODE_NAME),
    reserve('node-ip', "a Node has its host's address", "the host's ip"),
    reserve('kubeconfig', IDENTITY),
    reserve('config', WRITTEN),
    reserve('root-dir', 'garboard must know where to look for pod data', 'nodes.kubeletDir'),
    reserve('healthz-port', HEALTH),
  ],
  kubeProxy: [
    reserve('config', 'with a configuration file kube-proxy ignores most flags'),
    reserve('kubeconfig', IDENTITY),
    reserve('hostname-override', NODE_NAME),
    reserve('healthz-bind-address', HEALTH),
  ],
  containerd: [
    reserve('config c', WRITTEN),
    reserve('address a', 'the kubelet and garboard connect to the standard socket'),
    reserve('root state', 'garboard must know where to look for images and containers', 'nodes.containerdDir'),
  ],
};

export function whyReserved(component: ComponentName, flag: string): Reservation | undefined {
  return RESERVED_ARGS[component].find(({ flags }) =>
    flags.some((name) => (name.endsWith('*') ? flag.startsWith(name.slice(0, -1)) : flag === name)),
  );
}
