import { holdsServiceAddresses, poolRangesOf } from '../../cluster/daemon/load-balancer.ts';
import type { GuardSettings, PortSpec } from '../../cluster/daemon/network-daemon.ts';
import { hasBridge } from '../../cluster/network.ts';
import type { Component, Port } from '../../render/component.ts';
import type { ClusterSpec, HostSpec } from '../../render/desired.ts';
import { isCore, isLoadBalancer, isNode, isStorage } from '../../schema/roles.ts';
import { rangesOf } from '../../util/ip.ts';
import { unique } from '../../util/lists.ts';
import { appliesTo } from '../firewall/rules.ts';
import { glusterfs } from '../glusterfs/glusterfs.ts';
import { nfs } from '../nfs/nfs.ts';

const EVERYONE = ['0.0.0.0/0', '::/0'];

const specOf = ({ protocol, port, lastPort }: Port): PortSpec => ({
  protocol,
  ports: lastPort ? `${port}-${lastPort}` : String(port),
});

export const listenersOn = (cluster: ClusterSpec, host: HostSpec, components: readonly Component[]): Port[] =>
  components.flatMap(({ ports }) => ports?.(cluster, host) ?? []).filter(({ clients }) => clients);

export function guardSettings(cluster: ClusterSpec, host: HostSpec, listeners: Port[]): GuardSettings {
  const { firewall, storageHosts, otherHosts } = cluster;
  const isUnguarded = firewall?.driver === 'none';
  const closed = isUnguarded ? [] : listeners.filter(({ unauthenticated }) => unauthenticated);
  const storage = storageHosts.flatMap((other) =>
    [nfs, glusterfs]
      .filter(({ runsOn }) => runsOn(other, cluster))
      .flatMap(({ ports }) => ports?.(cluster, other) ?? [])
      .map((port) => ({ ip: other.ip, ...specOf(port) })),
  );
  // A plain worker serves no host that is not a Node, and so need not restart when those change.
  const servesOthers = isNode(host) ? isCore(host) || isLoadBalancer(host) || isStorage(host) : closed.length > 0;
  const vrrp = !isUnguarded && (isLoadBalancer(host) || holdsServiceAddresses(host, cluster));
  return {
    otherHosts: unique([host.ip, ...storageHosts.map(({ ip }) => ip), ...(servesOthers ? otherHosts : [])]),
    closed: closed.map((port) => ({ ...specOf(port), alsoFrom: othersAllowed(cluster, host, port) })),
    tunnelPort: listeners.find(({ unauthenticated }) => unauthenticated === 'tunnel')?.port,
    storage: isNode(host) ? storage : [],
    serviceAddresses: holdsServiceAddresses(host, cluster) ? poolRangesOf(cluster) : [],
    passes: (isNode(host) ? hasBridge(cluster) : closed.length > 0)
      ? { listeners: isUnguarded ? [] : listeners.map(specOf), vrrp }
      : undefined,
  };
}

/** Whom the site file lets through, beside the cluster's hosts. Whoever can send into the tunnel can pass for any pod. */
function othersAllowed({ firewall, network }: ClusterSpec, host: HostSpec, listener: Port): string[] {
  const { unauthenticated, protocol, port, lastPort = port } = listener;
  const entries = (firewall?.allow ?? []).filter((entry) => {
    const [first = 0, last = first] = entry.port.match(/\d+/g)?.map(Number) ?? [];
    return appliesTo(entry, host) && entry.port.endsWith(`/${protocol}`) && first <= port && lastPort <= last;
  });
  return [
    ...entries.flatMap(({ from }) => (from.length > 0 ? from : EVERYONE)),
    ...(unauthenticated === 'tunnel' ? [] : (firewall?.clusterSources ?? [])),
    ...(unauthenticated === 'metrics' ? rangesOf(network.pods) : []),
  ];
}
