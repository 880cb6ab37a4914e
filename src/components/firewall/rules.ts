import { holdsServiceAddresses, poolRangesOf } from '../../cluster/daemon/load-balancer.ts';
import type { HostFacts } from '../../cluster/observed.ts';
import type { Port } from '../../render/component.ts';
import type { ClusterSpec, HostSpec } from '../../render/desired.ts';
import { isCore, isLoadBalancer, isNode } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { overlap, rangesOf } from '../../util/ip.ts';

type Firewall = NonNullable<Site['firewall']>;
export type FirewallEntry = Firewall['allow'][number];

/** The first that matches a new connection to the host decides. */
export interface Rule {
  verdict: 'accept' | 'drop';
  why: string;
  /** With no `ports`, the whole protocol. With neither, all traffic. */
  protocol?: string;
  ports?: string;
  /** Empty for every source. */
  from: string[] | 'etcd-clients';
  /** One address or range, on which alone it holds. Such a rule has no protocol and no sources. */
  to?: string;
}

export function driverOf(
  { firewall }: Pick<Site, 'firewall'>,
  hasFirewalld = false,
): 'nftables' | 'firewalld' | 'none' {
  if (firewall && firewall.driver !== 'auto') return firewall.driver;
  return hasFirewalld ? 'firewalld' : firewall ? 'nftables' : 'none';
}

/** The daemon lets the cluster past ufw, but only the Nodes that it finds in an API which already answers. */
export const opensUfw = (
  { firewall }: Pick<Site, 'firewall'>,
  host: Pick<SiteHost, 'roles'>,
  { managers = [] }: Pick<HostFacts, 'managers'>,
): boolean => managers.includes('ufw') && (isCore(host) || isLoadBalancer(host)) && firewall?.driver !== 'none';

export function appliesTo({ when, roles, groups }: FirewallEntry, host: Pick<SiteHost, 'roles' | 'group'>): boolean {
  const hasRole = roles.length === 0 || roles.some((role) => host.roles.includes(role));
  return when && hasRole && (groups.length === 0 || groups.includes(host.group ?? ''));
}

export function covers({ port }: FirewallEntry, protocol: string, from: number, to = from): boolean {
  const [first = 0, last = first] = port.match(/\d+/g)?.map(Number) ?? [];
  return port.endsWith(protocol) && first <= to && from <= last;
}

export const isFrom = ({ from }: FirewallEntry, ip: string): boolean =>
  from.length === 0 || from.some((range) => overlap(ip, range));

/** Whether a `deny` entry keeps a host of the site from an internal port. `clusterSources` are let through before any. */
export function closes({ firewall, hosts }: Site, host: SiteHost, { protocol, port }: Port): boolean {
  if (!firewall || firewall.driver === 'none' || firewall.clusterSources.length > 0) return false;
  return firewall.deny.some(
    (entry) => appliesTo(entry, host) && covers(entry, protocol, port) && hosts.some(({ ip }) => isFrom(entry, ip)),
  );
}

export const nodePortRangeOf = ({ components }: Pick<Site, 'components'>): string =>
  components.apiServer.args['service-node-port-range']?.match(/^\d+-\d+$/)?.[0] ?? '30000-32767';

export function rulesOf(cluster: ClusterSpec, host: HostSpec, listeners: Port[]): Rule[] {
  const { firewall, network } = cluster;
  const sources = firewall?.clusterSources ?? [];
  const pods = isNode(host) ? rangesOf(network.pods) : [];
  const isHolder = holdsServiceAddresses(host, cluster);
  const accept = (why: string, protocol: string, ports?: number | string, from: Rule['from'] = []): Rule => ({
    verdict: 'accept',
    why,
    protocol,
    ports: ports?.toString(),
    from,
  });
  const opened = listeners.map(({ port, lastPort, ...rest }) => ({
    ...rest,
    ports: lastPort ? `${port}-${lastPort}` : port,
  }));
  const inner = [
    ...opened.flatMap(({ what, protocol, ports, clients }) => {
      if (clients === 'etcd-clients') return accept(what, protocol, ports, clients);
      return clients === 'cluster'
        ? accept(what, protocol, ports, sources.length > 0 ? [...sources, ...pods] : [])
        : [];
    }),
    ...(isLoadBalancer(host) ? [accept('the virtual address', 'vrrp', undefined, sources)] : []),
    ...(isHolder && !isLoadBalancer(host) ? [accept('the addresses of Services', 'vrrp', undefined, sources)] : []),
  ];
  const own = (verdict: Rule['verdict'], entries: FirewallEntry[] = []): Rule[] =>
    entries
      .filter((entry) => appliesTo(entry, host))
      .map(({ port, from, service = 'from the site file' }) => {
        const [ports, protocol] = port.split('/');
        return { verdict, why: service, protocol, ports, from };
      });
  const nodePorts = nodePortRangeOf(cluster);
  const rules: Rule[] = [
    ...(firewall ? host.sshPorts.map((port) => accept('SSH', 'tcp', port)) : []),
    ...inner.filter(({ from }) => from.length > 0),
    ...own('drop', firewall?.deny),
    ...own('accept', firewall?.allow),
    // A Service may use any port, even one that is closed at the host's own address.
    ...(isHolder ? poolRangesOf(cluster) : []).map(
      (to): Rule => ({ verdict: 'accept', why: 'LoadBalancer Services', from: [], to }),
    ),
    // Without the key, whoever else was let in to these ports stays so.
    ...inner.flatMap((rule): Rule[] =>
      rule.from.length === 0 ? [rule] : firewall ? [{ ...rule, verdict: 'drop', from: [] }] : [],
    ),
    ...opened.flatMap(({ what, protocol, ports, clients }) =>
      clients === 'anyone' ? accept(what, protocol, ports) : [],
    ),
    ...(isNode(host) ? ['tcp', 'udp'].map((protocol) => accept('NodePort Services', protocol, nodePorts)) : []),
    ...(pods.length > 0 ? [{ verdict: 'accept', why: 'pods', from: pods } as const] : []),
  ];
  return [...new Map(rules.map((rule) => [JSON.stringify(rule), rule])).values()];
}
