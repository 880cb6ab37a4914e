import type { HostState, NetworkPath } from '../cluster/observed.ts';
import { FIREWALL_UNIT, opensUfw } from '../components/index.ts';
import { ownPortsOf } from '../render/own-ports.ts';
import { isControlPlane, isCore, isEtcd, isLoadBalancer } from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';
import { perObject } from '../util/memo.ts';

const coreHostsOf = perObject((site: Site) => site.hosts.filter(isCore));

/** The ways to the core hosts that a new host will need, less those that garboard has yet to open in a firewall. */
export function pathsToTry(
  site: Site,
  from: SiteHost,
  hosts: Record<string, HostState>,
): Omit<NetworkPath, 'isOpen'>[] {
  return coreHostsOf(site).flatMap((to) => {
    const state = hosts[to.name];
    if (!state || to === from) return [];
    const isGuarded = state.units[FIREWALL_UNIT] !== undefined;
    if ((state.facts.hasFirewalld && !isGuarded) || opensUfw(site, to, state.facts)) return [];
    const ports = [
      isControlPlane(to) && from.roles.some((role) => role !== 'etcd') && site.api.port,
      isEtcd(to) && !isGuarded && (isEtcd(from) ? site.etcd.peerPort : isControlPlane(from) && site.etcd.clientPort),
      isEtcd(to) && !isGuarded && site.etcd.frontend && isLoadBalancer(from) && ownPortsOf(site).etcdHealth,
    ];
    return ports.flatMap((port) => (port ? { name: to.name, ip: to.ip, port } : []));
  });
}
