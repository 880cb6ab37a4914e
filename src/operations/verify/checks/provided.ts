import { ipsOf } from '../../../cluster/addresses.ts';
import { enforcesPolicies } from '../../../cluster/network.ts';
import type { HostState } from '../../../cluster/observed.ts';
import { appliesTo, driverOf, nodePortRangeOf } from '../../../components/index.ts';
import type { Site, SiteHost } from '../../../schema/site.ts';
import { type Family, familyOf, overlap, rangesOf } from '../../../util/ip.ts';
import type { Check } from './check.ts';

/** A Ready Node, with what its host was seen to have. */
export interface TestNode extends Pick<SiteHost, 'name' | 'ip' | 'secondaryIp' | 'roles' | 'group'> {
  state: HostState;
}

/** Above the ports that Linux gives to outgoing connections. */
const HOST_PORTS = { first: 61_000, count: 4536 };
const WITHOUT_PORTMAP: string[] = ['none', 'cilium'];

/** The paths that the site does not provide, with the reason for each. */
export function skippedPaths(site: Site): Partial<Record<Check['kind'], string>> {
  const { driver, policy } = site.network;
  return {
    ...(WITHOUT_PORTMAP.includes(driver) && { 'host-port': `with network.driver ${driver}, host ports may be off` }),
    ...(!site.loadBalancer && { 'load-balancer': 'the site has no loadBalancer' }),
    ...(!enforcesPolicies(site) && {
      denied: policy ? `garboard does not enforce policies with network.driver ${driver}` : 'network.policy is false',
    }),
    ...(site.apiServer.admission.disable.includes('ValidatingAdmissionWebhook') && {
      webhook: 'apiServer.admission.disable turns webhooks off',
    }),
  };
}

export const loadBalancerFamilies = ({ loadBalancer, network }: Site): Family[] =>
  rangesOf(network.services)
    .map(familyOf)
    .filter((family) => loadBalancer?.addresses.some((entry) => familyOf(entry) === family));

/** Those of a Node's addresses that a pod has the family to reach. */
export const nodeAddresses = ({ network }: Site, node: TestNode): string[] =>
  ipsOf(node).filter((ip) => rangesOf(network.pods).some((range) => familyOf(range) === familyOf(ip)));

/** Why the site closes this NodePort to the pods on `from`, if it does. */
export function nodePortClosed(
  site: Site,
  from: TestNode,
  to: TestNode,
  { address, port }: { address: string; port: number },
): string | undefined {
  const served = site.components.kubeProxy.args['nodeport-addresses']?.split(',') ?? ['primary'];
  if (!served.some((range) => !range.includes('/') || overlap(range, address)))
    return `kube-proxy's nodeport-addresses leaves out ${address}`;
  // A pod's request arrives from its own address or, masqueraded, from its Node's.
  const sources = [...ipsOf(from), ...rangesOf(site.network.pods)].filter(
    (source) => familyOf(source) === familyOf(address),
  );
  return isDenied(site, to, port, sources) ? `firewall.deny closes port ${port} on ${to.name}` : undefined;
}

/** High ports that are no NodePorts, that the firewall does not deny, and on which nothing listens. `start` is from 0 to 1. */
export function freeHostPorts(site: Site, node: TestNode, start: number): number[] {
  const { first, count } = HOST_PORTS;
  const listening = new Set(node.state.survey?.listening.map(({ port }) => port));
  const [nodePorts, pods] = [nodePortRangeOf(site), rangesOf(site.network.pods)];
  return Array.from({ length: count }, (_, index) => first + ((Math.floor(start * count) + index) % count)).filter(
    (port) => !listening.has(port) && !covers(nodePorts, port) && !isDenied(site, node, port, pods),
  );
}

function isDenied(site: Site, node: TestNode, port: number, sources: string[]): boolean {
  if (driverOf(site, node.state.facts.hasFirewalld) === 'none') return false;
  return (site.firewall?.deny ?? []).some((entry) => {
    const [ports = '', protocol] = entry.port.split('/');
    if (protocol !== 'tcp' || !covers(ports, port) || !appliesTo(entry, node)) return false;
    return entry.from.length === 0 || entry.from.some((range) => sources.some((source) => overlap(range, source)));
  });
}

function covers(range: string, port: number): boolean {
  const [first = 0, last = first] = range.split('-').map(Number);
  return first <= port && port <= last;
}
