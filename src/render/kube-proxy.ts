import { LOCAL_API_URL } from '../cluster/addresses.ts';
import { familyOf } from '../util/ip.ts';
import type { ClusterSpec, HostSpec, Part } from './desired.ts';
import { kubeconfigFile, program } from './files.ts';
import { noProxy, unitFile } from './unit-file.ts';

export function renderKubeProxy(cluster: ClusterSpec, host: HostSpec): Part {
  const kubeconfig = kubeconfigFile(cluster, 'kube-proxy', LOCAL_API_URL, { commonName: 'system:kube-proxy' });
  // Flags only: beside a configuration file, kube-proxy would ignore the user's args.
  const unit = unitFile('kube-proxy', {
    description: 'Kubernetes service proxy',
    after: ['garboard-haproxy'],
    flags: {
      kubeconfig: kubeconfig.path,
      'hostname-override': host.name,
      'cluster-cidr': cluster.network.pods,
      'proxy-mode': cluster.network.proxyMode,
      v: cluster.logLevel,
      // The family of this address is the one that it takes for the node's own.
      ...(familyOf(host.ip) === 6 && { 'bind-address': '::' }),
      // In a container the size of the connection table is not this host's to set.
      ...(host.inContainer && { 'conntrack-max-per-core': 0 }),
      ...cluster.components.kubeProxy.args,
    },
  });
  return {
    unit: 'kube-proxy',
    inputs: [unit, ...program(cluster, host, 'kubernetes', 'kube-proxy'), kubeconfig],
    extras: [noProxy('kube-proxy')],
  };
}
