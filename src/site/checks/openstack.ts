import { DEFAULT_SUBNET, hasPublicApi, isOwnBalancer } from '../../cluster/pools.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import type { OpenStack, Pool } from '../../schema/openstack-schema.ts';
import { isEtcd, isLoadBalancer, isNode, isStorage } from '../../schema/roles.ts';
import { overlap, rangesOf } from '../../util/ip.ts';
import { fault, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

/** The token with which a machine reports lasts as long as any of Keystone's. */
const LONGEST_BOOT = 3600;

export function openstackFindings(site: ReadableSite): DiagnosticAt<Path>[] {
  const { openstack, name = '' } = site;
  if (!openstack) return [];
  const findings = [
    ...Object.entries(openstack.pools).flatMap(([pool, settings]) => poolFindings(openstack, pool, settings)),
    ...networkFindings(openstack, site),
    ...idleFindings(openstack),
    ...fault(Object.keys(openstack.pools).length === 0, ['pools'], 'there is no pool', 'Add one, or remove openstack.'),
    ...fault(
      /^\d/.test(openstack.stack ?? name),
      ['stack'],
      "a stack's name must start with a letter",
      'Set openstack.stack to such a name.',
    ),
    ...fault(
      openstack.bootTimeout > LONGEST_BOOT,
      ['bootTimeout'],
      "a machine's token for its report ends after an hour",
      'Use 1h or less.',
    ),
  ];
  return findings.map(([path, diagnostic]) => [['openstack', ...path], diagnostic]);
}

function poolFindings(openstack: OpenStack, name: string, pool: Pool): DiagnosticAt<Path>[] {
  const at = (key: string): Path => ['pools', name, key];
  return [
    ...(['image', 'flavor'] as const).flatMap((key) =>
      fault(!(pool[key] ?? openstack[key]), at(key), `the pool has no ${key}`, `Set it here, or as openstack.${key}.`),
    ),
    ...fault(isLoadBalancer(pool), at('roles'), 'a pool cannot have the role lb', 'Use openstack.apiBalancer.'),
    ...fault(
      isStorage(pool),
      at('roles'),
      'a pool cannot have a storage role',
      'Use the Cinder add-on, or list storage hosts under hosts.',
    ),
    ...fault(pool.etcdVolume && !isEtcd(pool), at('etcdVolume'), 'the pool runs no etcd', 'Remove it.'),
    ...fault(pool.imagesVolume && !isNode(pool), at('imagesVolume'), 'the pool has no Nodes', 'Remove it.'),
    ...fault(pool.affinity && pool.serverGroup, at('affinity'), 'serverGroup has its own policy', 'Keep one of them.'),
  ];
}

function networkFindings(openstack: OpenStack, { network: ranges }: ReadableSite): DiagnosticAt<Path>[] {
  const { network, subnet, subnetRange = DEFAULT_SUBNET, externalNetwork, pools } = openstack;
  const floats =
    hasPublicApi(openstack) || Object.values(pools).some((pool) => pool.floatingIps ?? openstack.floatingIps);
  const hasMachines = Object.values(pools).some(({ count }) => count > 0);
  const taken = ranges ? [...rangesOf(ranges.pods), ...rangesOf(ranges.services)] : [];
  const clash = !network && taken.find((range) => overlap(range, subnetRange));
  return [
    ...fault(
      !network !== !subnet,
      [network ? 'network' : 'subnet'],
      'a network that exists needs both network and subnet',
      'Add the other.',
    ),
    ...fault(
      !externalNetwork && (floats || !network),
      ['externalNetwork'],
      `${floats ? 'floating IPs need' : "a new network's router needs"} an external network`,
      'Set openstack.externalNetwork. This lists them: openstack network list --external',
    ),
    ...fault(
      clash,
      ['subnetRange'],
      `the subnet ${subnetRange} overlaps the cluster's range ${clash}`,
      'Set openstack.subnetRange to a range outside network.pods and network.services.',
    ),
    ...fault(
      hasMachines && ranges?.pods.includes(':'),
      ['pools'],
      'pools have IPv4 only',
      'Give network.pods one IPv4 range.',
    ),
  ];
}

function idleFindings(openstack: OpenStack): DiagnosticAt<Path>[] {
  const { network, securityGroup, apiBalancer, etcdBalancer } = openstack;
  const idle = (isSet: unknown, path: Path, other: string): DiagnosticAt<Path>[] =>
    fault(isSet, path, `this does nothing beside ${other}`, 'Remove it.');
  return [
    ...idle(network && openstack.subnetRange, ['subnetRange'], 'network'),
    ...idle(network && openstack.nameservers.length, ['nameservers'], 'network'),
    ...idle(securityGroup && openstack.sshFrom.length, ['sshFrom'], 'securityGroup'),
    ...idle(securityGroup && openstack.nodePortsFrom.length, ['nodePortsFrom'], 'securityGroup'),
    ...idle(securityGroup && !isOwnBalancer(apiBalancer) && openstack.apiFrom.length, ['apiFrom'], 'securityGroup'),
    ...idle(apiBalancer?.pool && apiBalancer.provider, ['apiBalancer', 'provider'], 'pool'),
    ...idle(apiBalancer?.pool && apiBalancer.floatingIp, ['apiBalancer', 'floatingIp'], 'pool'),
    ...idle(etcdBalancer?.pool && etcdBalancer.provider, ['etcdBalancer', 'provider'], 'pool'),
  ];
}
