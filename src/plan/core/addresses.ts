import type { SiteHost } from '../../schema/site.ts';
import { unique } from '../../util/lists.ts';
import type { PlanContext } from './context.ts';

/** A host that is on its way out counts until it has gone. */
export function addressesOf(
  { site, record }: PlanContext,
  counts: (host: Pick<SiteHost, 'roles'>) => boolean,
): string[] {
  const hosts = [...site.hosts.filter(counts), ...(record?.hosts.filter(counts) ?? [])];
  return hosts.length === 0 ? [] : unique(hosts.map(({ ip }) => ip)).sort();
}
