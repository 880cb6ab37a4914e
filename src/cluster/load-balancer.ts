import { isNode } from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';
import { ipRangeOf, mergeRanges, rangeText } from '../util/ip-range.ts';

type HasPool = Pick<Site, 'loadBalancer'>;

/** Whether the host may hold the addresses of LoadBalancer Services. */
export const holdsServiceAddresses = (host: Pick<SiteHost, 'roles' | 'group'>, { loadBalancer }: HasPool): boolean =>
  loadBalancer !== undefined && isNode(host) && (loadBalancer.group === undefined || loadBalancer.group === host.group);

/** Each is `a` or `a-b`, and no two overlap, as an interval set of nftables needs. */
export const poolRangesOf = ({ loadBalancer }: HasPool): string[] =>
  mergeRanges((loadBalancer?.addresses ?? []).map(ipRangeOf)).map(rangeText);
