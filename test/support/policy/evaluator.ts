import { BlockList } from 'node:net';
import type { PolicySpec } from '../../../src/daemon/policy/objects.ts';

// NetworkPolicy as the API reference describes it, one connection at a time. It shares no code with the daemon.

export interface TestPod {
  name: string;
  namespace: string;
  node: string;
  labels: Record<string, string>;
  addresses: string[];
  ports: { name: string; protocol: string; containerPort: number }[];
}

export interface TestCluster {
  namespaces: Record<string, Record<string, string>>;
  pods: TestPod[];
  policies: { metadata: { name: string; namespace: string }; spec: PolicySpec }[];
}

export interface Connection {
  from: string;
  to: string;
  protocol: 'TCP' | 'UDP' | 'SCTP';
  port: number;
}

function selects(selector, labels: Record<string, string>) {
  for (const [key, value] of Object.entries(selector.matchLabels ?? {})) if (labels[key] !== value) return false;
  for (const { key, operator, values } of selector.matchExpressions ?? []) {
    if (operator === 'In' && !values.includes(labels[key])) return false;
    if (operator === 'NotIn' && values.includes(labels[key])) return false;
    if (operator === 'Exists' && !(key in labels)) return false;
    if (operator === 'DoesNotExist' && key in labels) return false;
  }
  return true;
}

function inRange(cidr: string, address: string) {
  const type = address.includes(':') ? 'ipv6' : 'ipv4';
  if (cidr.includes(':') !== address.includes(':')) return false;
  const list = new BlockList();
  list.addSubnet(cidr.split('/')[0], Number(cidr.split('/')[1]), type);
  return list.check(address, type);
}

export function isAllowed({ namespaces, pods, policies }: TestCluster, { from, to, protocol, port }: Connection) {
  const podAt = (address: string) => pods.find(({ addresses }) => addresses.includes(address));

  function peerMatches(peer, namespace: string, address: string) {
    const { ipBlock, namespaceSelector, podSelector = {} } = peer;
    if (ipBlock) return inRange(ipBlock.cidr, address) && !ipBlock.except?.some((cidr) => inRange(cidr, address));
    const pod = podAt(address);
    if (!pod || !selects(podSelector, pod.labels)) return false;
    return namespaceSelector ? selects(namespaceSelector, namespaces[pod.namespace]) : pod.namespace === namespace;
  }

  function portMatches(wanted) {
    if ((wanted.protocol ?? 'TCP') !== protocol) return false;
    if (wanted.port === undefined) return true;
    if (typeof wanted.port === 'number') return wanted.port <= port && port <= (wanted.endPort ?? wanted.port);
    return podAt(to)?.ports.some(
      (each) => each.name === wanted.port && each.protocol === protocol && each.containerPort === port,
    );
  }

  function lets(type: string, own: string, other: string) {
    const pod = podAt(own);
    const applying = policies.filter(
      ({ metadata, spec }) =>
        metadata.namespace === pod?.namespace &&
        spec.policyTypes.includes(type) &&
        selects(spec.podSelector, pod.labels),
    );
    if (applying.length === 0) return true;
    return applying.some(({ metadata, spec }) =>
      (spec[type.toLowerCase()] ?? []).some((rule) => {
        const peers = rule.from ?? rule.to ?? [];
        const hasPeer = peers.length === 0 || peers.some((peer) => peerMatches(peer, metadata.namespace, other));
        return hasPeer && (!rule.ports?.length || rule.ports.some(portMatches));
      }),
    );
  }

  return from === to || (lets('Egress', from, to) && lets('Ingress', to, from));
}
