import { holdsServiceAddresses } from '../../cluster/daemon/load-balancer.ts';
import { GROUP_LABEL, isGroup, labelsOf, layersOf } from '../../cluster/node-layers.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { familyOf, isIp, overlap, rangesOf } from '../../util/ip.ts';
import { type IpRange, intersects, ipRangeOf } from '../../util/ip-range.ts';
import { compact } from '../../util/lists.ts';
import { diagnosticIf, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

/** Addresses that are not the pool's to give. */
interface Taken {
  range: IpRange;
  label: string;
}

export function loadBalancerDiagnostics(site: ReadableSite): DiagnosticAt<Path>[] {
  const { loadBalancer, cloudProvider, openstack, network } = site;
  if (!loadBalancer) return [];
  const others = takenIn(site);
  const entries = loadBalancer.addresses.map((text) => ({ range: ipRangeOf(text), label: text }));
  return [
    ...diagnosticIf(
      // Another cloud's controller may serve no Services, as vSphere's does not. The plan warns of it.
      cloudProvider?.openstack ?? openstack?.controller,
      ['loadBalancer'],
      "OpenStack's cloud controller also serves LoadBalancer Services, and the two would overwrite each other's addresses",
      'Remove loadBalancer, and Services get load balancers from OpenStack. Or remove the controller.',
    ),
    ...diagnosticIf(
      network?.proxyMode === 'none',
      ['loadBalancer'],
      'kube-proxy forwards the traffic to these addresses, and with network.proxyMode none it does not run',
      "Remove loadBalancer and use your pod network's own load balancer, or choose another proxy mode.",
    ),
    ...entries.flatMap((entry, index) => entryDiagnostics(site, entry, index, [...entries.slice(0, index), ...others])),
    ...holderDiagnostics(site),
    ...sourceDiagnostics(site, entries),
  ];
}

function takenIn({ network, api, hosts }: ReadableSite): Taken[] {
  const taken = (text: string, label: string): Taken => ({ range: ipRangeOf(text), label });
  return [
    ...(network ? rangesOf(network.pods) : []).map((range) => taken(range, `the pod range ${range}`)),
    ...(network ? rangesOf(network.services) : []).map((range) => taken(range, `the Service range ${range}`)),
    ...(api?.address && isIp(api.address) ? [taken(api.address, `api.address (${api.address})`)] : []),
    ...hosts.flatMap(({ name, ip, secondaryIp, externalIp }) =>
      compact([ip, secondaryIp, externalIp]).map((each) => taken(each, `an address of the host ${name} (${each})`)),
    ),
  ];
}

function entryDiagnostics(
  { network }: ReadableSite,
  { range, label }: Taken,
  index: number,
  taken: Taken[],
): DiagnosticAt<Path>[] {
  const path = ['loadBalancer', 'addresses', index];
  const other = taken.find((each) => intersects(each.range, range));
  return [
    ...diagnosticIf(
      other,
      path,
      `${label} overlaps ${other?.label}`,
      'List only free addresses, and each once. To leave some out of a range, write two entries as first-last.',
    ),
    ...diagnosticIf(
      network && !rangesOf(network.services).map(familyOf).includes(range.family),
      path,
      `${label} is IPv${range.family}, and the cluster has no IPv${range.family} Services`,
      'Remove it. A cluster has the IP families of network.services.',
    ),
  ];
}

function holderDiagnostics(site: ReadableSite): DiagnosticAt<Path>[] {
  const { loadBalancer, nodes, groups, hosts, roster } = site;
  const group = loadBalancer?.group;
  // An unknown group is reported with those of other keys.
  if (!nodes || !groups || group === undefined || !isGroup(groups, group)) return [];
  const holders = hosts.filter((host) => holdsServiceAddresses(host, site));
  return [
    ...diagnosticIf(
      roster && !roster.some((host) => holdsServiceAddresses(host, site)),
      ['loadBalancer', 'group'],
      `no Node is in the group ${group}, so none can hold the addresses`,
      'Put a host in that group, or remove the key.',
    ),
    ...holders.flatMap((host) =>
      diagnosticIf(
        labelsOf(layersOf({ nodes, groups }, host)).all[GROUP_LABEL] !== group,
        [...host.path, 'group'],
        `the Nodes of loadBalancer.group are found by the label ${GROUP_LABEL}=${group}, which this host overrides`,
        `Remove the label ${GROUP_LABEL} from the host and its group.`,
      ),
    ),
  ];
}

/** Nodes that do not hear each other's adverts would all take the address. The firewall's own checks cover `ip`. */
function sourceDiagnostics(site: ReadableSite, entries: Taken[]): DiagnosticAt<Path>[] {
  const { firewall, hosts } = site;
  if (!firewall || firewall.driver === 'none' || firewall.clusterSources.length === 0) return [];
  const isShutOut = (ip: string): boolean =>
    entries.some(({ range }) => range.family === familyOf(ip)) &&
    !firewall.clusterSources.some((range) => overlap(ip, range));
  const host = hosts.find(
    (each) => holdsServiceAddresses(each, site) && each.secondaryIp && isShutOut(each.secondaryIp),
  );
  return diagnosticIf(
    host,
    ['firewall', 'clusterSources'],
    `none of these ranges contains ${host?.name} (${host?.secondaryIp}), so its VRRP adverts for loadBalancer.addresses would be dropped`,
    'Add its address, or a range with it.',
  );
}

/** `isBroken` if the site has the key `loadBalancer`, but with a problem of its own. */
export function ingressAddressDiagnostics(site: ReadableSite, isBroken: boolean): DiagnosticAt<Path>[] {
  const { ingress, loadBalancer, cloudProvider } = site;
  if (!ingress?.loadBalancer || isBroken) return [];
  const path = ['ingress', 'loadBalancer'];
  const asked = ingress.loadBalancer === true ? [] : ingress.loadBalancer.split(',');
  if (!loadBalancer)
    return diagnosticIf(
      !cloudProvider || asked.length > 0,
      path,
      "the site has no pool from which Traefik's Service can get an address",
      cloudProvider ? "Write true, and the cloud's controller chooses one." : 'Add loadBalancer.addresses.',
    );
  const pool = loadBalancer.addresses.map(ipRangeOf);
  const outside = asked.find((ip) => !pool.some((range) => intersects(range, ipRangeOf(ip))));
  return [
    ...diagnosticIf(outside, path, `${outside} is not in loadBalancer.addresses`, 'Add it there, or choose another.'),
    ...diagnosticIf(
      loadBalancer.group !== undefined && loadBalancer.group !== ingress.group,
      path,
      `the address must be on a Node that runs Traefik, but ingress.group is ${ingress.group} and loadBalancer.group is ${loadBalancer.group}`,
      'Name the same group in both, or remove loadBalancer.group.',
    ),
  ];
}
