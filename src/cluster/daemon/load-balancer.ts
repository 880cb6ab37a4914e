import { isNode } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { ipRangeOf, mergeRanges, rangeText } from '../../util/ip-range.ts';
import type { ApiAccess } from './api-access.ts';

type HasPool = Pick<Site, 'loadBalancer'>;

/** Whether the host may hold the addresses of LoadBalancer Services. */
export const holdsServiceAddresses = (host: Pick<SiteHost, 'roles' | 'group'>, { loadBalancer }: HasPool): boolean =>
  loadBalancer !== undefined && isNode(host) && (loadBalancer.group === undefined || loadBalancer.group === host.group);

/** Each is `a` or `a-b`, and no two overlap, as an interval set of nftables needs. */
export const poolRangesOf = ({ loadBalancer }: HasPool): string[] =>
  mergeRanges((loadBalancer?.addresses ?? []).map(ipRangeOf)).map(rangeText);

// What garboard and the daemon's two jobs for LoadBalancer Services agree on.

/** On a Service: the addresses that it asks for, one of each family, with a comma between. */
export const ADDRESSES_ANNOTATION = 'garboard/load-balancer-ips';

/** The ConfigMap that says which Service has which address. */
export const LEDGER = { namespace: 'kube-system', name: 'garboard-service-addresses' };

interface JobSettings {
  api: ApiAccess;
  host: string;
  /** As `poolRangesOf` gives it. */
  pool: string[];
  healthPort: number;
}

export interface AllocatorSettings extends JobSettings {
  /** The path of the host's record. */
  record: string;
}

export interface SpeakerSettings extends JobSettings {
  ips: string[];
  group?: string;
  apiRouterId?: number;
  keepalived: KeepalivedFiles;
}

/** Paths, none of which outlives a reboot. */
export interface KeepalivedFiles {
  instances: string;
  /** Every address that keepalived may hold, one to a line. */
  addresses: string;
  pid: string;
  vrrpPid: string;
}
