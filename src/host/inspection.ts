import { dnsServiceIp } from '../cluster/addresses.ts';
import { foldersOf } from '../cluster/folders.ts';
import { hasIpv6Pods, servicesUnitOf } from '../cluster/network.ts';
import { ARTIFACTS, KUBERNETES } from '../cluster/paths.ts';
import type { UnitName } from '../cluster/units.ts';
import {
  AWAITED_RESTARTS,
  BOOT_SYSCTLS,
  etcdPathsOf,
  NETWORK_HEARTBEATS,
  NODE_LIMITS,
  UPKEEP_FAULTS,
} from '../components/index.ts';
import { UNIT_NAMES } from '../desired/units.ts';
import { TELLING_LINES } from '../plan/checks/rebuilt-record-checks.ts';
import type { Site } from '../schema/site.ts';
import { predecessorUnitsOf } from './adoption-methods.ts';
import { needInspections } from './declarations.ts';
import { dnsQueryOf } from './dns-query.ts';
import type { HostTarget } from './host.ts';
import { type Call, commandOf } from './script.ts';
import { packageInspections } from './settings.ts';

const KUBECONFIGS = ['admin', 'controller-manager', 'scheduler', 'kubelet', 'kube-proxy'];

/** The calls of `inspect.sh` and its neighbours that read a host in one round trip. */
export function inspectionOf(
  site: Site,
  target: HostTarget,
  probe: (unit: UnitName) => string,
  probeSeconds: number,
  thorough: boolean,
  knownDigests: string,
): (Call | string)[] {
  const { network, etcd, nodes, dns } = site;
  const { disks = [] } = target;
  const withProbe = (unit: UnitName): string[] => [unit, probe(unit)];
  const requests: Call[] = [
    ['inspect_credentials', probeSeconds, ...KUBECONFIGS.map((name) => `${KUBERNETES}/${name}.conf`)],
    ['inspect_dns', probeSeconds, dnsServiceIp({ dns, network }), dnsQueryOf(dns.domain), servicesUnitOf({ network })],
  ];
  return [
    ['inspect_facts'],
    ['inspect_ssh_port'],
    ['inspect_system'],
    ['inspect_space', ARTIFACTS, etcd.dataDir, nodes.containerdDir],
    ['inspect_mounts', ...Object.values(foldersOf(site))],
    ['inspect_routes'],
    ['inspect_limits', ...Object.keys(NODE_LIMITS)],
    ['inspect_contents', nodes.kubeletDir, nodes.containerdDir],
    ['inspect_leftovers'],
    ['inspect_record'],
    ['inspect_files', knownDigests],
    ['inspect_unlisted', ...Object.keys(TELLING_LINES)],
    ['inspect_pod_ranges'],
    ['inspect_network', ...NETWORK_HEARTBEATS],
    ['report_content', UPKEEP_FAULTS, 'upkeepFaults'],
    ['inspect_awaited_restarts', AWAITED_RESTARTS],
    ['inspect_occupied', ...UNIT_NAMES],
    ...needInspections(),
    ...packageInspections(site),
    ['inspect_settings'],
    ...(hasIpv6Pods({ network }) ? [['inspect_router_advertisements', BOOT_SYSCTLS] as const] : []),
    ...disks.map(({ use, device, folder }): Call => ['inspect_disk', use, device, folder]),
    ['inspect_etcd'],
    ['inspect_etcd_paths', ...etcdPathsOf(site)],
    ['inspect_storage'],
    // Last, because a long report could be torn apart by these short ones.
    ['inspect_units', probeSeconds, ...UNIT_NAMES.flatMap(withProbe)],
    ['inspect_predecessors', probeSeconds, ...predecessorUnitsOf(site, target).flatMap(withProbe)],
    ...(thorough ? requests.map((call) => `${commandOf(call)} &`) : []),
    ['inspect_etcd_process'],
    ['inspect_images'],
    ['wait'],
    'report survey clock "$(date +%s.%N)"',
  ];
}
