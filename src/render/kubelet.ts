import { CLUSTER_DOMAIN, dnsServiceIp, LOCAL_API_URL, PORTS } from '../cluster/addresses.ts';
import { CONTAINERD_SOCKET, KUBERNETES } from '../cluster/paths.ts';
import { needsOf } from '../versions/minors.ts';
import type { ClusterSpec, HostSpec, Part } from './desired.ts';
import { authorityCert, keyPair, kubeconfigFile, program, yamlFile } from './files.ts';
import { CONTROL_PLANE_TAINT, isTainted } from './node.ts';
import { unitFile } from './unit-file.ts';

export function renderKubelet(cluster: ClusterSpec, host: HostSpec): Part {
  const user = { commonName: `system:node:${host.name}`, group: 'system:nodes' };
  const ca = authorityCert(cluster, 'cluster');
  const kubeconfig = kubeconfigFile(cluster, 'kubelet', LOCAL_API_URL, user);
  const [cert, key] = keyPair(cluster, 'kubelet', {
    ...user,
    authority: 'cluster',
    usages: ['server'],
    names: [host.name, host.ip],
  });
  const config = yamlFile(`${KUBERNETES}/kubelet.yaml`, {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    authentication: { anonymous: { enabled: false }, webhook: { enabled: true }, x509: { clientCAFile: ca.path } },
    authorization: { mode: 'Webhook' },
    tlsCertFile: cert.path,
    tlsPrivateKeyFile: key.path,
    healthzPort: PORTS.kubeletHealth,
    containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
    cgroupDriver: 'systemd',
    clusterDNS: [dnsServiceIp(cluster.network.services)],
    clusterDomain: CLUSTER_DOMAIN,
    resolvConf: host.resolvConf,
    // The host may swap and pods may not, so swap that returns at a reboot cannot stop the kubelet.
    failSwapOn: false,
    ...(!host.cgroupV2 && needsOf(cluster.versions.kubernetes).refusesCgroupV1ByDefault && { failCgroupV1: false }),
    ...(isTainted(host) && { registerWithTaints: [CONTROL_PLANE_TAINT] }),
  });
  const unit = unitFile('kubelet', {
    description: 'Kubernetes node agent',
    after: ['containerd', 'garboard-haproxy'],
    flags: {
      config: config.path,
      kubeconfig: kubeconfig.path,
      'hostname-override': host.name,
      'node-ip': host.ip,
      ...cluster.components.kubelet.args,
    },
  });
  return {
    unit: 'kubelet',
    inputs: [unit, ...program(cluster, host, 'kubernetes', 'kubelet'), config, kubeconfig, ca, cert, key],
  };
}
