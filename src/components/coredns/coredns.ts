import type { Taint } from '../../cluster/node-layers.ts';
import type { KubeObject, ObjectRef } from '../../cluster/observed.ts';
import type { Component } from '../../render/component.ts';
import { clusterRole, clusterRoleBinding } from '../../render/rbac.ts';
import { isNode } from '../../schema/roles.ts';
import { byKey } from '../../util/compare.ts';
import { imageName } from '../../versions/software.ts';

/** Its objects depend on the Nodes that can run it, so the planner applies them in a step of their own. */
export const coreDns: Component = {
  docs: { hosts: 'Nodes', job: "the image of the cluster's DNS" },
  runsOn: isNode,
  images: ['coredns'],
};

const metadata = { name: 'coredns', namespace: 'kube-system' };
const labels = { 'k8s-app': 'kube-dns' };
// Above 1024, so that it needs no capability.
const DNS_PORT = 1053;

/** With kubeadm's, its pods and garboard's can serve side by side, and no list is left with an item of each. */
const shapeOf = ({ wasAdopted }: DnsSpec): { port: number; volume: string; otherPorts: object[] } =>
  wasAdopted
    ? { port: 53, volume: 'config-volume', otherPorts: [{ name: 'metrics', port: 9153, protocol: 'TCP' }] }
    : { port: DNS_PORT, volume: 'config', otherPorts: [] };

export const DNS_DEPLOYMENT: ObjectRef = { apiVersion: 'apps/v1', kind: 'Deployment', metadata };

export const DNS_PODS = { namespace: metadata.namespace, label: 'k8s-app=kube-dns' };

export const DNS_BUDGET: ObjectRef = {
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { ...metadata, name: 'garboard-coredns' },
};

interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/** Whether a disruption budget selects CoreDNS's pods. */
export function coversDns(budget: KubeObject): boolean {
  const { selector } = budget.spec as { selector?: LabelSelector };
  const own: Record<string, string | undefined> = labels;
  const holds = ({ key, operator, values }: NonNullable<LabelSelector['matchExpressions']>[number]): boolean =>
    (own[key] !== undefined && (values?.includes(own[key]) ?? true)) === ['In', 'Exists'].includes(operator);
  return (
    selector !== undefined &&
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => own[key] === value) &&
    (selector.matchExpressions ?? []).every(holds)
  );
}

export interface DnsSpec {
  version: string;
  address: string;
  domain: string;
  replicas: number;
  /** Servers or resolver files. With none, it answers only for the cluster. */
  upstreams: string[];
  stubDomains?: Record<string, string[]>;
  group?: string;
  tolerations: Taint[];
  /** A pod under two disruption budgets can never be evicted. */
  hasOtherBudget?: boolean;
  wasAdopted?: true;
}

export function renderCoreDns(spec: DnsSpec): KubeObject[] {
  const watch = ['list', 'watch'];
  const budget = { selector: { matchLabels: labels }, maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' };
  const { port: targetPort, otherPorts } = shapeOf(spec);
  const port = (name: string, protocol: string): object => ({ name, port: 53, targetPort, protocol });
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    clusterRole('system:coredns', [
      { apiGroups: [''], resources: ['endpoints', 'services', 'pods', 'namespaces'], verbs: watch },
      { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs: watch },
    ]),
    clusterRoleBinding('system:coredns', 'system:coredns', { kind: 'ServiceAccount', ...metadata }),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { Corefile: corefile(spec) } },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { ...metadata, name: 'kube-dns', labels },
      spec: {
        clusterIP: spec.address,
        selector: labels,
        ports: [port('dns', 'UDP'), port('dns-tcp', 'TCP'), ...otherPorts],
      },
    },
    {
      ...DNS_DEPLOYMENT,
      // Only what garboard sets is compared, so without this a selector that is to go would be overlooked.
      metadata: { ...metadata, labels, annotations: { 'garboard/group': spec.group ?? '(any)' } },
      spec: {
        replicas: spec.replicas,
        selector: { matchLabels: labels },
        // No surge: with a replica on every node, a further one would find no place.
        strategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } },
        template: { metadata: { labels }, spec: podSpec(spec) },
      },
    },
    ...(spec.hasOtherBudget ? [] : [{ ...DNS_BUDGET, spec: budget }]),
  ];
}

export function availableDnsReplicas(deployment: KubeObject | undefined): number {
  return (deployment?.status as { availableReplicas?: number } | undefined)?.availableReplicas ?? 0;
}

/** Those of the Corefile that is in the API, if there is one. */
export function dnsUpstreamsIn(objects: Record<string, KubeObject>): string[] | undefined {
  const data = objects[`ConfigMap/${metadata.name}`]?.data as { Corefile?: string } | undefined;
  return data && (/forward \. (.*)\n +loop/.exec(data.Corefile ?? '')?.[1]?.split(' ') ?? []);
}

function corefile(spec: DnsSpec): string {
  const { domain, upstreams, stubDomains = {} } = spec;
  const { port } = shapeOf(spec);
  const stubs = Object.entries(stubDomains).sort(byKey);
  // A longer zone wins, so the cluster's own is named where a stub domain would cover it.
  const zones = stubs.some(([stub]) => domain.endsWith(`.${stub}`)) ? ['.', domain] : ['.'];
  const stubBlocks = stubs.map(
    ([stub, servers]) => `${stub}:${port} {\n    errors\n    cache 30\n    forward . ${servers.join(' ')}\n}\n`,
  );
  return `${zones.map((zone) => `${zone}:${port}`).join(' ')} {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes ${domain} in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
${upstreams.length > 0 ? `    forward . ${upstreams.join(' ')}\n    loop\n` : ''}    cache 30
    reload
    loadbalance
}
${stubBlocks.join('')}`;
}

function podSpec(spec: DnsSpec): object {
  const { version, group, tolerations } = spec;
  const { volume } = shapeOf(spec);
  const container = {
    name: 'coredns',
    image: imageName('coredns', version),
    imagePullPolicy: 'Never',
    args: ['-conf', '/etc/coredns/Corefile'],
    resources: { requests: { cpu: '100m', memory: '70Mi' }, limits: { memory: '512Mi' } },
    volumeMounts: [{ name: volume, mountPath: '/etc/coredns', readOnly: true }],
    readinessProbe: {
      httpGet: { path: '/ready', port: 8181 },
      periodSeconds: 1,
      timeoutSeconds: 3,
      failureThreshold: 5,
    },
    livenessProbe: {
      httpGet: { path: '/health', port: 8080 },
      initialDelaySeconds: 60,
      timeoutSeconds: 5,
      failureThreshold: 5,
    },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      // The published binary carries this capability as a file attribute, and cannot be executed without it.
      capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] },
    },
  };
  return {
    serviceAccountName: metadata.name,
    priorityClassName: 'system-cluster-critical',
    dnsPolicy: 'Default',
    securityContext: { runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532 },
    tolerations,
    ...(group && { nodeSelector: { type: group } }),
    affinity: {
      podAntiAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: [
          { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: labels } },
        ],
      },
    },
    containers: [container],
    volumes: [{ name: volume, configMap: { name: metadata.name } }],
  };
}
