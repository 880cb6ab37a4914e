import { podOf, policyOf } from '../../../src/daemon/policy/objects.ts';
import type { TestCluster } from './evaluator.ts';

/** The cluster as the daemon on `node` would know it. Its pods are on port0, port1 and so on. */
export function inputsOf({ pods, namespaces, policies }: TestCluster, node: string, subnets: string[]) {
  const keyOf = ({ namespace, name }) => `${namespace}/${name}`;
  const apiPod = ({ name, namespace, labels, ports, addresses, node: nodeName }) => ({
    metadata: { name, namespace, labels, uid: name },
    spec: { nodeName, containers: [{ ports }] },
    status: { podIPs: addresses.map((ip) => ({ ip })) },
  });
  return {
    node,
    subnets,
    probeAddresses: [],
    attachments: pods
      .filter((pod) => pod.node === node)
      .map((pod, slot) => ({ pod: keyOf(pod), uid: pod.name, port: `port${slot}`, addresses: pod.addresses })),
    pods: new Map(pods.map((pod) => [keyOf(pod), podOf(apiPod(pod))])),
    namespaces: new Map(Object.entries(namespaces)),
    policies: policies.map(policyOf),
  };
}
