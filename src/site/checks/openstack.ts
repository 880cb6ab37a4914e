import { DEFAULT_SUBNET, hasPublicApi, isOwnLoadBalancer } from '../../cluster/pools.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { MAX_BOOT_SECONDS, type OpenStack, type Pool } from '../../schema/openstack-schema.ts';
import { isEtcd, isLoadBalancer, isNode, isStorage } from '../../schema/roles.ts';
import { overlap, rangesOf } from '../../util/ip.ts';
import { diagnosticIf, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

export function openstackDiagnostics(site: ReadableSite): DiagnosticAt<Path>[] {
  const { openstack, name = '' } = site;
  if (!openstack) return [];
  const diagnostics = [
    ...Object.entries(openstack.pools).flatMap(([pool, settings]) => poolDiagnostics(openstack, pool, settings)),
    ...networkDiagnostics(openstack, site),
    ...idleDiagnostics(openstack),
    ...diagnosticIf(
      Object.keys(openstack.pools).length === 0,
      ['pools'],
      'there is no pool',
      'Add one, or remove openstack.',
    ),
    ...diagnosticIf(
      /^\d/.test(openstack.stack ?? name),
      ['stack'],
      "a stack's name must start with a letter",
      'Set openstack.stack to such a name.',
    ),
    ...diagnosticIf(
      openstack.bootTimeout > MAX_BOOT_SECONDS,
      ['bootTimeout'],
      'the token with which a machine reports that it is ready expires after one hour',
      'Use 1h or less.',
    ),
  ];
  return diagnostics.map(([path, diagnostic]) => [['openstack', ...path], diagnostic]);
}

function poolDiagnostics(openstack: OpenStack, name: string, pool: Pool): DiagnosticAt<Path>[] {
  const at = (key: string): Path => ['pools', name, key];
  return [
    ...(['image', 'flavor'] as const).flatMap((key) =>
      diagnosticIf(
        !(pool[key] ?? openstack[key]),
        at(key),
        `the pool has no ${key}`,
        `Set it here, or as openstack.${key}.`,
      ),
    ),
    ...diagnosticIf(isLoadBalancer(pool), at('roles'), 'a pool cannot have the role lb', 'Use openstack.apiBalancer.'),
    ...diagnosticIf(
      isStorage(pool),
      at('roles'),
      'a pool cannot have a storage role',
      'Use the Cinder add-on, or list storage hosts under hosts.',
    ),
    ...diagnosticIf(pool.etcdVolume && !isEtcd(pool), at('etcdVolume'), 'the pool runs no etcd', 'Remove it.'),
    ...diagnosticIf(pool.imagesVolume && !isNode(pool), at('imagesVolume'), 'the pool has no Nodes', 'Remove it.'),
    ...diagnosticIf(
      pool.affinity && pool.serverGroup,
      at('affinity'),
      'serverGroup has its own policy',
      'Keep one of them.',
    ),
  ];
}

function networkDiagnostics(openstack: OpenStack, { network: ranges }: ReadableSite): DiagnosticAt<Path>[] {
  const { network, subnet, subnetRange = DEFAULT_SUBNET, externalNetwork, pools } = openstack;
  const floats =
    hasPublicApi(openstack) || Object.values(pools).some((pool) => pool.floatingIps ?? openstack.floatingIps);
  const hasMachines = Object.values(pools).some(({ count }) => count > 0);
  const taken = ranges ? [...rangesOf(ranges.pods), ...rangesOf(ranges.services)] : [];
  const clash = !network && taken.find((range) => overlap(range, subnetRange));
  return [
    ...diagnosticIf(
      !network !== !subnet,
      [network ? 'network' : 'subnet'],
      'an existing network needs both network and subnet',
      'Add the other.',
    ),
    ...diagnosticIf(
      !externalNetwork && (floats || !network),
      ['externalNetwork'],
      `${floats ? 'floating IPs need' : "a new network's router needs"} an external network`,
      'Set openstack.externalNetwork. This lists them: openstack network list --external',
    ),
    ...diagnosticIf(
      clash,
      ['subnetRange'],
      `the subnet ${subnetRange} overlaps the cluster's range ${clash}`,
      'Set openstack.subnetRange to a range outside network.pods and network.services.',
    ),
    ...diagnosticIf(
      hasMachines && ranges?.pods.includes(':'),
      ['pools'],
      'pools support only IPv4',
      'Give network.pods one IPv4 range.',
    ),
  ];
}

function idleDiagnostics(openstack: OpenStack): DiagnosticAt<Path>[] {
  const { network, securityGroup, apiBalancer, etcdBalancer } = openstack;
  const idle = (isSet: unknown, path: Path, other: string): DiagnosticAt<Path>[] =>
    diagnosticIf(isSet, path, `this key has no effect together with ${other}`, 'Remove it.');
  return [
    ...idle(network && openstack.subnetRange, ['subnetRange'], 'network'),
    ...idle(network && openstack.nameservers.length, ['nameservers'], 'network'),
    ...idle(securityGroup && openstack.sshFrom.length, ['sshFrom'], 'securityGroup'),
    ...idle(securityGroup && openstack.nodePortsFrom.length, ['nodePortsFrom'], 'securityGroup'),
    ...idle(securityGroup && !isOwnLoadBalancer(apiBalancer) && openstack.apiFrom.length, ['apiFrom'], 'securityGroup'),
    ...idle(apiBalancer?.pool && apiBalancer.provider, ['apiBalancer', 'provider'], 'pool'),
    ...idle(apiBalancer?.pool && apiBalancer.floatingIp, ['apiBalancer', 'floatingIp'], 'pool'),
    ...idle(etcdBalancer?.pool && etcdBalancer.provider, ['etcdBalancer', 'provider'], 'pool'),
  ];
}
