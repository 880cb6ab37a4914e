import type { KubeObject, NodeState } from '../../src/cluster/observed.ts';
import type { PodState } from '../../src/cluster/pods.ts';
import type { Revision } from './addons/revisions.ts';
import type { Datacenter } from './datacenter.ts';
import type { EtcdCluster } from './etcd.ts';
import { changeUnit, linked, type Machine, type Process, running } from './machine.ts';
import { type Pod, podStateOf, settlePods } from './pods.ts';
import { apiAdmits, clientEndOf, connectedAt, endOf, etcdAdmits, PATHS } from './tls.ts';

export const DNS = 'Deployment/coredns';
const POLICY = 'ValidatingAdmissionPolicy/garboard-known-nodes';
const FIRST_SECRETS = ['default/password', 'kube-system/token', 'shop/card'];
/** How long a controller-manager takes to win its election and get to work. */
const ELECTION_MS = 3000;

/** What the API keeps in etcd. Fields are replaced, never changed in place. */
export interface ApiData {
  nodes: Record<string, NodeState>;
  objects: Record<string, KubeObject>;
  pods: Pod[];
  /** How often each of CoreDNS's pods was replaced. They run wherever there is room, so `pods` lacks them. */
  dnsGenerations: number[];
  /** The name of the key under which each is stored. */
  secrets: Record<string, string>;
  /** The CAs in every namespace's kube-root-ca.crt. */
  rootCa?: string[];
  /** The highest minor of any API server that has written here. */
  minor?: number;
  /** Those of every Helm release. */
  revisions?: Revision[];
  /** The keys of the add-ons' workloads whose pods crash, whatever is applied. */
  crashing?: string[];
  /** A Node is Ready without garboard's routes. */
  hasOwnPodNetwork?: boolean;
}

export const emptyApi = (): ApiData => ({ nodes: {}, objects: {}, pods: [], dnsGenerations: [0, 0], secrets: {} });

export const minorOf = (version = ''): number => Number.parseInt(version.slice('1.'.length));

/** An API server is ready while one of the endpoints that it was started with is a voter with a quorum. */
export function storeOf(datacenter: Datacenter, machine: Machine): EtcdCluster | undefined {
  const server = running(machine, 'kube-apiserver', datacenter.clock.now);
  if (!server) return undefined;
  const client = endOf(server.loaded, PATHS.toEtcd, PATHS.etcdCa);
  for (const ip of server.etcdServers) {
    const member = datacenter.at(ip);
    const etcd = member?.units.etcd?.process;
    if (!etcd || !linked(machine, member) || !etcdAdmits(member, client, connectedAt(server, etcd))) continue;
    const cluster = datacenter.clusters.find(({ connected }) => connected.get(member)?.isLearner === false);
    if (cluster) return cluster;
  }
  return undefined;
}

/** An API server that the machine's load balancer sends connections to. */
export function reachesApi(datacenter: Datacenter, machine: Machine, cluster?: EtcdCluster): Process | undefined {
  const { now } = datacenter.clock;
  const loadBalancer = running(machine, 'garboard-haproxy', now);
  if (!loadBalancer) return undefined;
  for (const [backend, served] of datacenter.apiServers) {
    if (served !== (cluster ?? served) || !loadBalancer.backends.includes(backend.ip) || !linked(machine, backend))
      continue;
    return backend.units['kube-apiserver']?.process;
  }
  return undefined;
}

/** What the cluster's clients and controllers do while it has an API server. */
export function settleApi(datacenter: Datacenter, cluster: EtcdCluster, kubeletsReport: boolean): void {
  const { api } = cluster;
  const { now } = datacenter.clock;
  let anyServer: Process | undefined;
  let leader: Process | undefined;
  for (const [machine, served] of datacenter.apiServers) {
    const server = machine.units['kube-apiserver']?.process;
    if (served !== cluster || !server) continue;
    anyServer = server;
    writeSecrets(api, machine.label, server);
    const manager = running(machine, 'kube-controller-manager', now);
    if (manager && manager.startedAt < (leader?.startedAt ?? now - ELECTION_MS)) leader = manager;
  }
  if (!anyServer) return;
  if (leader) api.rootCa = leader.loaded[PATHS.ca]?.accepts;
  if (kubeletsReport) settleNodes(datacenter, cluster);
  if (api.pods.length > 0) settlePods(api, anyServer, now);
}

/** Each API server gets a new Secret as soon as it encrypts with another key. */
function writeSecrets(api: ApiData, label: string, { loaded, version }: Process): void {
  const key = loaded[PATHS.encryption]?.presents ?? '';
  if (api.minor === undefined) api.secrets = Object.fromEntries(FIRST_SECRETS.map((path) => [path, key]));
  if (api.secrets[label] !== key) api.secrets = { ...api.secrets, [label]: key };
  api.minor = Math.max(api.minor ?? 0, minorOf(version));
}

/** Kubelets register and report. */
function settleNodes(datacenter: Datacenter, cluster: EtcdCluster): void {
  const { machines, clock } = datacenter;
  const { api } = cluster;
  const ready = new Set<string>();
  const before = api.nodes;
  // One copy serves all the changes.
  const report = (name: string, change: Partial<NodeState>): void => {
    if (api.nodes === before) api.nodes = { ...before };
    api.nodes[name] = { ...api.nodes[name], ...change };
  };
  for (const machine of machines) {
    const kubelet = running(machine, 'kubelet', clock.now);
    // kubeadm's goes through a load balancer outside the cluster.
    const isKubeadms = machine.kubeadm && kubelet?.program === '/usr/bin/kubelet';
    const server = isKubeadms
      ? [...datacenter.apiServers.keys()][0].units['kube-apiserver']?.process
      : kubelet && reachesApi(datacenter, machine, cluster);
    if (!kubelet?.name || !server) continue;
    const { name, version: kubeletVersion, loaded } = kubelet;
    if (!apiAdmits(server, clientEndOf(loaded, 'kubelet'), connectedAt(server, kubelet))) continue;
    if (!api.nodes[name] && !kubelet.hasRegistered && admits(api, name)) {
      const tainted = machine.files['/etc/kubernetes/kubelet-config.yaml']?.text?.includes(
        'key: node-role.kubernetes.io/control-plane',
      );
      const taints = tainted ? [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }] : [];
      report(name, { ready: false, labels: {}, taints, taintKeys: taints.map(({ key }) => key) });
    }
    if (api.nodes[name] && !kubelet.hasRegistered)
      changeUnit(machine, 'kubelet', { process: { ...kubelet, hasRegistered: true } });
    if (api.nodes[name] && api.nodes[name].kubeletVersion !== kubeletVersion) report(name, { kubeletVersion });
    if (api.nodes[name] && !api.nodes[name].pressures !== !machine.isShortOfDisk)
      report(name, { pressures: machine.isShortOfDisk ? ['DiskPressure'] : undefined });
    if (
      running(machine, 'containerd', clock.now) &&
      (api.hasOwnPodNetwork || running(machine, 'garboard-routes', clock.now))
    )
      ready.add(name);
  }
  for (const name in api.nodes) if (api.nodes[name].ready !== ready.has(name)) report(name, { ready: ready.has(name) });
}

export function changeNode(api: ApiData, name: string, change: Partial<NodeState>): void {
  api.nodes = { ...api.nodes, [name]: { ...api.nodes[name], ...change } };
}

function admits({ objects }: ApiData, name: string): boolean {
  const policy = objects[POLICY]?.spec as { variables: { expression: string }[] } | undefined;
  return policy?.variables.some(({ expression }) => expression.includes(`"${name}"`)) ?? true;
}

/** CoreDNS runs all its replicas as long as one Node can take pods. */
function dnsReplicas({ nodes, objects }: ApiData): number {
  const hasRoom = Object.values(nodes).some(({ ready, cordonedBy }) => ready && !cordonedBy);
  return hasRoom && objects[DNS] ? (objects[DNS].spec as { replicas: number }).replicas : 0;
}

export const dnsPods = (api: ApiData): PodState[] =>
  api.dnsGenerations.map((generation, index) => ({
    ...podStateOf(api, { name: `coredns-${index}`, generation }, 0),
    namespace: 'kube-system',
    ready: index < dnsReplicas(api),
  }));

export function withStatus(api: ApiData, deployment: KubeObject): KubeObject {
  const replicas = dnsReplicas(api);
  return { status: { availableReplicas: replicas, updatedReplicas: replicas, replicas }, ...deployment };
}
