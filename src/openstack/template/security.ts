import type { PoolHost } from '../../cluster/pools.ts';
import { isControlPlane, isEtcd } from '../../schema/roles.ts';
import { familyOf, prefixOf } from '../../util/ip.ts';
import { compact } from '../../util/lists.ts';
import type { Design } from './design.ts';
import { type Resources, ref } from './hot.ts';

type Group = 'hosts' | 'api' | 'etcd';

interface Rule {
  group: Group;
  protocol?: 'tcp' | 'udp' | 'icmp';
  ports?: [first: number, last: number];
  /** A range, the group `hosts`, or the subnet. */
  from: string;
}

const ANYONE = '0.0.0.0/0';
const NODE_PORTS: Rule['ports'] = [30000, 32767];

const nameOf = (group: Group): string => `security-group.${group}`;

export const asRange = (source: string): string => `${source.replace(/\/.*/, '')}/${prefixOf(source)}`;

export function securityGroupsOf({ openstack }: Design, host: PoolHost): unknown[] {
  const own: (Group | false)[] = ['hosts', isControlPlane(host) && 'api', isEtcd(host) && 'etcd'];
  const groups = openstack.securityGroup ?? compact(own).map((group) => ref(nameOf(group)));
  return [groups, host.extraSecurityGroups].flat();
}

/** Each rule is a resource: a change to a group's own list deletes every rule first, which would cut the hosts off. */
export function securityResources(design: Design, subnetRange: unknown): Resources {
  if (design.openstack.securityGroup) return {};
  const resources: Resources = {};
  for (const group of ['hosts', 'api', 'etcd'] as const)
    resources[nameOf(group)] = { type: 'OS::Neutron::SecurityGroup', properties: { name: `${design.stack}-${group}` } };
  for (const { group, protocol, ports, from } of rulesOf(design)) {
    const name = ['rule', group, protocol ?? 'any', ...new Set(ports), from.replace(/\W/g, '_')].join('.');
    resources[name] = {
      type: 'OS::Neutron::SecurityGroupRule',
      properties: {
        security_group: ref(nameOf(group)),
        ethertype: `IPv${familyOf(from)}`,
        protocol,
        port_range_min: ports?.[0],
        port_range_max: ports?.[1],
        remote_group: from === 'hosts' ? ref(nameOf('hosts')) : undefined,
        remote_ip_prefix: from === 'hosts' ? undefined : from === 'subnet' ? subnetRange : from,
      },
    };
  }
  return resources;
}

function rulesOf({ site, openstack, hosts, network }: Design): Rule[] {
  const { sshFrom, apiFrom, nodePortsFrom, apiBalancer, etcdBalancer, controller } = openstack;
  const orAnyone = (sources: string[]): string[] => (sources.length > 0 ? sources.map(asRange) : [ANYONE]);
  // Load balancers reach their members from addresses in the subnet.
  const subnetIf = (isWanted: unknown): string[] => (isWanted ? [network.range ?? 'subnet'] : []);
  const tcp = (group: Group, port: number, sources: string[]): Rule[] =>
    sources.map((from) => ({ group, protocol: 'tcp', ports: [port, port], from }));
  const pooled = new Set(hosts.map(({ name }) => name));
  const outsiders = site.hosts.filter(({ name }) => !pooled.has(name)).map(({ ip }) => asRange(ip));
  return [
    ...['hosts', site.network.pods, ...outsiders].map((from): Rule => ({ group: 'hosts', from })),
    { group: 'hosts', protocol: 'icmp', from: ANYONE },
    ...tcp('hosts', site.ssh.port ?? 22, orAnyone(sshFrom)),
    ...[...nodePortsFrom.map(asRange), ...subnetIf(controller)].flatMap((from) =>
      (['tcp', 'udp'] as const).map((protocol): Rule => ({ group: 'hosts', protocol, ports: NODE_PORTS, from })),
    ),
    ...tcp('api', site.api.port, [...orAnyone(apiFrom), ...subnetIf(apiBalancer && apiFrom.length > 0)]),
    ...tcp('etcd', site.etcd.clientPort, subnetIf(etcdBalancer)),
  ];
}
