import type { KubeObject } from '../../cluster/observed.ts';
import type { Family } from '../../util/ip.ts';
import { PROBE_PORT, type ProbeSetting } from './probe-pods.ts';

export const PROBE_SERVICE = 'probe';
const SERVERS = { role: 'server' };
const WEBHOOK_LABEL = { role: 'webhook-trial' };

export function renderProbeNamespace(
  { namespace }: ProbeSetting,
  hasHostPorts: boolean,
): Record<'namespace' | 'account', KubeObject> {
  // No lower level of Pod Security permits a host port.
  const labels = hasHostPorts ? { 'pod-security.kubernetes.io/enforce': 'privileged' } : {};
  return {
    namespace: { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } },
    account: { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace } },
  };
}

export const renderProbeService = (setting: ProbeSetting): KubeObject =>
  service(setting, PROBE_SERVICE, { ipFamilyPolicy: 'PreferDualStack' });

export const renderNodePortService = (setting: ProbeSetting): KubeObject =>
  service(setting, 'node-port', { type: 'NodePort', ipFamilyPolicy: 'PreferDualStack' });

export const renderLoadBalancerService = (setting: ProbeSetting, family: Family): KubeObject =>
  service(setting, `load-balancer-ipv${family}`, {
    type: 'LoadBalancer',
    ipFamilies: [`IPv${family}`],
    allocateLoadBalancerNodePorts: false,
  });

function service({ namespace }: ProbeSetting, name: string, spec: object): KubeObject {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace },
    // Readiness is a check of its own, and its failure must not fail the Services too.
    spec: { selector: SERVERS, ports: [{ port: PROBE_PORT }], publishNotReadyAddresses: true, ...spec },
  };
}

export function renderProbePolicy({ namespace }: ProbeSetting): KubeObject {
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name: 'probe', namespace },
    spec: {
      podSelector: { matchLabels: SERVERS },
      policyTypes: ['Ingress'],
      ingress: [{ ports: [{ port: PROBE_PORT }] }],
    },
  };
}

/** It matches nothing but `renderWebhookTrial`, and is deleted with the namespace. */
export function renderProbeWebhook({ namespace }: ProbeSetting, namespaceUid: string, port = PROBE_PORT): KubeObject {
  const owner = { apiVersion: 'v1', kind: 'Namespace', name: namespace, uid: namespaceUid };
  const webhook = {
    name: 'verify.garboard.invalid',
    clientConfig: { service: { namespace, name: PROBE_SERVICE, port } },
    rules: [
      { operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], scope: 'Namespaced' },
    ],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    objectSelector: { matchLabels: WEBHOOK_LABEL },
    // Only a call that fails the request tells its error.
    failurePolicy: 'Fail',
    sideEffects: 'None',
    timeoutSeconds: 3,
    admissionReviewVersions: ['v1'],
  };
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: namespace, ownerReferences: [owner] },
    webhooks: [webhook],
  };
}

export function renderWebhookTrial({ namespace }: ProbeSetting): KubeObject {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'webhook-trial', namespace, labels: WEBHOOK_LABEL } };
}
