import type { KubeObject, NodeState } from '../../src/cluster/observed.ts';
import type { Datacenter } from './datacenter.ts';
import { linked, type Machine, running } from './machine.ts';

export const DNS = 'Deployment/coredns';
const POLICY = 'ValidatingAdmissionPolicy/garboard-known-nodes';

export interface Pod {
  name: string;
  node: string;
  /** The disruption budget that forbids its eviction. */
  budget?: string;
}

/** What the API keeps in etcd. Fields are replaced, never changed in place. */
export interface ApiData {
  nodes: Record<string, NodeState>;
  objects: Record<string, KubeObject>;
  pods: Pod[];
}

export const emptyApi = (): ApiData => ({ nodes: {}, objects: {}, pods: [] });

/** An API server is ready while one of the endpoints that it was started with is a voter with a quorum. */
export function servesApi(datacenter: Datacenter, machine: Machine): boolean {
  const endpoints = running(machine, 'kube-apiserver', datacenter.clock.now)?.etcdServers;
  return (
    endpoints?.some((ip) => {
      const member = datacenter.at(ip);
      return member !== undefined && linked(machine, member) && datacenter.memberOn(member)?.isLearner === false;
    }) ?? false
  );
}

export function reachesApi(datacenter: Datacenter, machine: Machine): boolean {
  const backends = running(machine, 'garboard-haproxy', datacenter.clock.now)?.backends;
  return (
    backends?.some((ip) => datacenter.apiServers.some((server) => server.ip === ip && linked(machine, server))) ?? false
  );
}

/** Kubelets register and report. */
export function settleNodes(datacenter: Datacenter): void {
  const { api, machines, clock } = datacenter;
  if (datacenter.apiServers.length === 0) return;
  const ready: string[] = [];
  for (const machine of machines) {
    const name = running(machine, 'kubelet', clock.now)?.name;
    if (!name || !reachesApi(datacenter, machine)) continue;
    if (!api.nodes[name] && admits(api, name)) {
      const tainted = machine.files['/etc/kubernetes/kubelet.yaml']?.text?.includes('registerWithTaints');
      const taintKeys = tainted ? ['node-role.kubernetes.io/control-plane'] : [];
      changeNode(api, name, { ready: false, kubeletVersion: '1.34.3', labels: {}, taintKeys });
    }
    if (running(machine, 'containerd', clock.now) && running(machine, 'garboard-routes', clock.now)) ready.push(name);
  }
  for (const name in api.nodes)
    if (api.nodes[name].ready !== ready.includes(name)) changeNode(api, name, { ready: ready.includes(name) });
}

export function changeNode(api: ApiData, name: string, change: Partial<NodeState>): void {
  api.nodes = { ...api.nodes, [name]: { ...api.nodes[name], ...change } };
}

function admits({ objects }: ApiData, name: string): boolean {
  const policy = objects[POLICY]?.spec as { variables: { expression: string }[] } | undefined;
  return policy?.variables.some(({ expression }) => expression.includes(`"${name}"`)) ?? true;
}

/** CoreDNS runs all its replicas as long as one Node can take pods. */
export function withStatus({ nodes }: ApiData, deployment: KubeObject): KubeObject {
  const hasRoom = Object.values(nodes).some(({ ready, cordonedBy }) => ready && !cordonedBy);
  const replicas = hasRoom ? (deployment.spec as { replicas: number }).replicas : 0;
  return { ...deployment, status: { availableReplicas: replicas, updatedReplicas: replicas, replicas } };
}
