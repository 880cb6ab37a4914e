import { compact } from '../../util/lists.ts';
import type { ApiObject } from '../kube/api.ts';
import { addressOf } from '../nftables/nft-text.ts';

// What the policy controller keeps of the API's objects.

export type Labels = Record<string, string>;
export type Protocol = 'TCP' | 'UDP' | 'SCTP';

export interface Selector {
  matchLabels?: Labels;
  matchExpressions?: { key: string; operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist'; values?: string[] }[];
}

export interface Peer {
  podSelector?: Selector;
  namespaceSelector?: Selector;
  ipBlock?: { cidr: string; except?: string[] };
}

export interface PolicyPort {
  protocol?: Protocol;
  port?: number | string;
  endPort?: number;
}

export interface PolicySpec {
  podSelector?: Selector;
  /** The API server fills it in. */
  policyTypes: ('Ingress' | 'Egress')[];
  ingress?: { from?: Peer[]; ports?: PolicyPort[] }[];
  egress?: { to?: Peer[]; ports?: PolicyPort[] }[];
}

export interface Policy {
  namespace: string;
  /** Changes with the spec. */
  version: string;
  spec: PolicySpec;
}

export interface ApiPolicy extends ApiObject {
  metadata: ApiObject['metadata'] & { generation?: number };
  spec: PolicySpec;
}

export const policyOf = ({ metadata: { namespace = '', uid, generation }, spec }: ApiPolicy): Policy => ({
  namespace,
  version: `${uid}/${generation}`,
  spec,
});

export interface NamedPort {
  name: string;
  protocol: Protocol;
  port: number;
}

export interface Pod {
  /** As its kubelet knows it. */
  uid: string;
  namespace: string;
  node: string;
  labels: Labels;
  addresses: string[];
  ports: NamedPort[];
  isTerminating: boolean;
}

interface Container {
  restartPolicy?: string;
  ports?: { name?: string; protocol?: Protocol; containerPort: number }[];
}

export interface ApiPod extends ApiObject {
  spec: { nodeName?: string; hostNetwork?: boolean; containers: Container[]; initContainers?: Container[] };
  status: { phase?: string; podIPs?: { ip: string }[] };
}

/** Undefined for one with no address of its own. The status of a pod that has ended names an address that is free again. */
export function podOf({ metadata, spec, status }: ApiPod): Pod | undefined {
  if (!spec.nodeName || spec.hostNetwork || status.phase === 'Succeeded' || status.phase === 'Failed') return undefined;
  const sidecars = (spec.initContainers ?? []).filter(({ restartPolicy }) => restartPolicy === 'Always');
  return {
    uid: metadata.annotations?.['kubernetes.io/config.mirror'] ?? metadata.uid,
    namespace: metadata.namespace ?? '',
    node: spec.nodeName,
    labels: metadata.labels ?? {},
    addresses: compact((status.podIPs ?? []).map(({ ip }) => addressOf(ip))),
    ports: [...spec.containers, ...sidecars]
      .flatMap(({ ports = [] }) => ports)
      .flatMap(({ name, protocol = 'TCP', containerPort }) => (name ? { name, protocol, port: containerPort } : [])),
    isTerminating: metadata.deletionTimestamp !== undefined,
  };
}
