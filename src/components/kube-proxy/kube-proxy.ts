import { NFTABLES } from '../../cluster/packages.ts';
import { type Component, loopbackPort, loopbackProbe } from '../../render/component.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { kubeconfigFile, program } from '../../render/files.ts';
import { noProxy, unitFile } from '../../render/unit-file.ts';
import { isNode } from '../../schema/roles.ts';
import { familyOf } from '../../util/ip.ts';
import { LOCAL_API_URL, LOCAL_LOAD_BALANCER_UNIT } from '../local-load-balancer/local-load-balancer.ts';

const HEALTH_PORT = 10256;
const METRICS_PORT = 10249;

export const kubeProxy: Component = {
  docs: { hosts: 'Nodes', job: 'Services, in `network.proxyMode`' },
  runsOn: isNode,
  files: renderKubeProxy,
  unit: {
    name: 'kube-proxy',
    rollout: 'node',
    after: ['api', LOCAL_LOAD_BALANCER_UNIT, 'kubelet'],
    probe: () => loopbackProbe(HEALTH_PORT, '/livez'),
    metrics: { job: 'kube-proxy', port: METRICS_PORT },
  },
  ports: () => [
    { what: "kube-proxy's health", protocol: 'tcp', port: HEALTH_PORT, clients: 'cluster' },
    loopbackPort("kube-proxy's metrics", METRICS_PORT),
  ],
  needs: [{ package: NFTABLES }],
};

function renderKubeProxy(cluster: ClusterSpec, host: HostSpec): Part {
  const kubeconfig = kubeconfigFile(cluster, 'kube-proxy', LOCAL_API_URL, { commonName: 'system:kube-proxy' });
  // Flags only: beside a configuration file, kube-proxy would ignore the user's args.
  const unit = unitFile('kube-proxy', {
    description: 'Kubernetes service proxy',
    after: [LOCAL_LOAD_BALANCER_UNIT],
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
    inputs: [unit, ...program(cluster, host, 'kubernetes', 'kube-proxy'), kubeconfig],
    extras: [noProxy('kube-proxy')],
  };
}
