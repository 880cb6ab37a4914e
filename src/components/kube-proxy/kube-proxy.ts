import ipaddr from 'ipaddr.js';
import { ipsOf } from '../../cluster/addresses.ts';
import { runsKubeProxy } from '../../cluster/network.ts';
import { ARTIFACTS } from '../../cluster/paths.ts';
import type { Settings } from '../../cluster/settings.ts';
import { type Component, loopbackPort, loopbackProbe } from '../../render/component.ts';
import { siteFlags } from '../../render/component-flags.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { kubeconfigFiles, program, textFile } from '../../render/files.ts';
import { dropIn, NO_PROXY, unitFile } from '../../render/unit-file.ts';
import { isLoadBalancer, isNode } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { familyOf, hostPort, prefixOf } from '../../util/ip.ts';
import { compact, unique } from '../../util/lists.ts';
import { LOCAL_API_PORT, LOCAL_API_URL, LOCAL_LOAD_BALANCER_UNIT } from '../local-load-balancer/local-load-balancer.ts';
import emptyChainsScript from './empty-chains.sh?raw';
import teardown from './teardown.sh?raw';

const HEALTH_PORT = 10256;
const METRICS_PORT = 10249;
const EMPTY_CHAINS = `${ARTIFACTS}/empty-chains.sh`;

export const kubeProxy: Component = {
  docs: { hosts: 'Nodes, unless `network.proxyMode` is `none`', job: 'Services, in `network.proxyMode`' },
  runsOn: (host, site) => isNode(host) && runsKubeProxy(site),
  files: renderKubeProxy,
  unit: {
    name: 'kube-proxy',
    rollout: 'node',
    after: ['api', LOCAL_LOAD_BALANCER_UNIT, 'kubelet'],
    probe: () => loopbackProbe(HEALTH_PORT, '/livez'),
    metrics: () => ({ job: 'kube-proxy', port: METRICS_PORT }),
    takesUp: () => [{ certificate: 'kube-proxy-client', by: 'reconnecting', port: LOCAL_API_PORT }],
    teardown: { afterStop: teardown },
  },
  ports: () => [
    { what: "kube-proxy's health", protocol: 'tcp', port: HEALTH_PORT, clients: 'cluster' },
    loopbackPort("kube-proxy's metrics", METRICS_PORT),
  ],
};

/**
 * The addresses at which garboard has kube-proxy answer NodePorts. Empty where it does not choose them: outside the
 * nftables mode, and if the site's own `nodeport-addresses` does.
 */
export function nodePortAddressesOf(
  site: Pick<Settings, 'network' | 'api' | 'components'>,
  host: Pick<SiteHost, 'ip' | 'secondaryIp' | 'externalIp' | 'roles'>,
): string[] {
  const { args } = site.components.kubeProxy;
  const mode = args['proxy-mode'] ?? site.network.proxyMode;
  if (!isNode(host) || mode !== 'nftables' || Object.hasOwn(args, 'nodeport-addresses')) return [];
  const own = ipsOf(host);
  const others = compact([host.externalIp, isLoadBalancer(host) && site.api.address]);
  // No Service has an address in a family that the Node lacks.
  return unique([...own, ...others.filter((other) => own.some((ip) => familyOf(ip) === familyOf(other)))]);
}

/** Where a program on the host reaches kube-proxy's metrics. */
export function metricsAddressOf({ components }: Pick<Settings, 'components'>): string {
  const bound = String(components.kubeProxy.args['metrics-bind-address'] || '127.0.0.1');
  const address = ipaddr.isValid(bound) ? hostPort(bound, METRICS_PORT) : bound;
  return address.replace(/^(0\.0\.0\.0|\[::\])?:/, '127.0.0.1:');
}

function renderKubeProxy(cluster: ClusterSpec, host: HostSpec): Part {
  const [kubeconfig, ...credentials] = kubeconfigFiles(cluster, host, 'kube-proxy', LOCAL_API_URL);
  const nodePortRanges = nodePortAddressesOf(cluster, host).map((ip) => `${ip}/${prefixOf(ip)}`);
  // Flags only: beside a configuration file, kube-proxy would ignore the user's args.
  const unit = unitFile('kube-proxy', {
    description: 'Kubernetes service proxy',
    after: [LOCAL_LOAD_BALANCER_UNIT],
    flags: {
      kubeconfig: kubeconfig.path,
      'hostname-override': host.name,
      'cluster-cidr': cluster.network.nodeRanges === false ? undefined : cluster.network.pods,
      'proxy-mode': cluster.network.proxyMode,
      v: cluster.logLevel,
      // The family of this address is the one that it takes for the node's own.
      ...(familyOf(host.ip) === 6 && { 'bind-address': '::' }),
      // Left to itself it reads its Node's addresses once, and would keep those that the host has just given up.
      ...(nodePortRanges.length > 0 && { 'nodeport-addresses': nodePortRanges.join() }),
      // In a container the size of the connection table is not this host's to set.
      ...(host.inContainer && { 'conntrack-max-per-core': 0 }),
      ...siteFlags(cluster, 'kubeProxy'),
    },
  });
  return {
    inputs: [unit, ...program(cluster, host, 'kubernetes', 'kube-proxy'), kubeconfig, ...credentials],
    extras: [
      dropIn('kube-proxy', ['[Service]', NO_PROXY, `ExecStartPre=-/bin/bash ${EMPTY_CHAINS}`]),
      textFile(EMPTY_CHAINS, emptyChainsScript, 0o755),
    ],
  };
}
