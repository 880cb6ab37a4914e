import { isCore } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { dnsNodesOf } from '../objects/dns.ts';
import type { PreparedHost } from './prepare-host.ts';

/** The first host goes alone, to prove the change, and so does every core host. */
export function batchesOf(hosts: PreparedHost[], size: number): PreparedHost[][] {
  const batches: PreparedHost[][] = [];
  for (const host of hosts) {
    const last = batches.length > 1 ? batches.at(-1) : undefined;
    if (last && last.length < size && ![host, ...last.slice(0, 1)].some((each) => isCore(each.host))) last.push(host);
    else batches.push([host]);
  }
  return batches;
}

/** How many of these hosts may be out at once. A batch never takes all the Nodes that can run CoreDNS. */
export function batchSizeOf(site: Site, hosts: SiteHost[], absent: string[] = []): number {
  const { maxUnavailable } = site.upgrade;
  const workers = site.hosts.filter((host) => !isCore(host)).length;
  const size =
    typeof maxUnavailable === 'number'
      ? maxUnavailable
      : Math.floor((workers * Number.parseFloat(maxUnavailable)) / 100);
  if (size <= 1) return 1;
  const [away, batched] = [new Set(absent), new Set(hosts.filter((host) => !isCore(host)).map(({ name }) => name))];
  const dnsNodes = dnsNodesOf(site).filter((name) => !away.has(name));
  const takesAll = dnsNodes.every((name) => batched.has(name));
  return Math.max(1, takesAll ? Math.min(size, dnsNodes.length - 1) : size);
}
