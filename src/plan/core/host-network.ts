import { overheadOf } from '../../cluster/network.ts';
import type { HostState, Survey } from '../../cluster/observed.ts';
import { dnsUpstreamsIn } from '../../components/index.ts';
import { isNode } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { byName } from '../../util/compare.ts';
import { familyOf, overlap, prefixOf, rangesOf } from '../../util/ip.ts';
import { indexByName } from '../../util/lists.ts';
import { lastPerObject, perObject } from '../../util/memo.ts';
import type { LiveHost, PlanContext } from './context.ts';

// How the Nodes' own links and resolvers differ, and what the cluster does about that.

const OWN_RESOLVERS = '/etc/resolv.conf';

export const covers = (outer: string, inner: string): boolean =>
  overlap(outer, inner) && prefixOf(outer) <= prefixOf(inner);

export function deviceOf(ip: string, { survey }: Pick<HostState, 'survey'>): string | undefined {
  const own = survey?.routes.filter(({ range, hasGateway }) => !hasGateway && covers(range, ip));
  return own?.sort((a, b) => prefixOf(b.range) - prefixOf(a.range))[0]?.device;
}

const mtuIn = lastPerObject((survey: Survey, ip: string) => survey.mtus[deviceOf(ip, { survey }) ?? '']);

export const linkMtuOf = (ip: string, { survey }: HostState): number | undefined => survey && mtuIn(survey, ip);

/** The Nodes whose links are known, the narrowest first. */
export const nodeLinksOf = perObject(({ site, observed, record }: PlanContext): { name: string; mtu: number }[] => {
  const recorded = indexByName(record?.hosts ?? []);
  const links = site.hosts.filter(isNode).flatMap(({ name, ip }) => {
    const state = observed.hosts[name];
    const mtu = state ? linkMtuOf(ip, state) : recorded.get(name)?.mtu;
    return mtu ? { name, mtu } : [];
  });
  return links.sort((a, b) => a.mtu - b.mtu);
});

/** Each Node's pods go by its own link, unless their large packets would be lost on another's. */
export function narrowedMtuOf(context: PlanContext, host: LiveHost): number | undefined {
  const { network } = context.site;
  if (network.driver !== 'builtin' || network.mtu || !isNode(host)) return undefined;
  const own = linkMtuOf(host.ip, host.state) ?? 0;
  const narrowest = own > 0 ? nodeLinksOf(context)[0] : undefined;
  return narrowest && narrowest.mtu < own ? narrowest.mtu - overheadOf(network.backend, familyOf(host.ip)) : undefined;
}

/** At one on loopback CoreDNS would ask itself, and one in the cluster's ranges is out of its reach. */
export const isUsableResolver = ({ network }: Site, address: string): boolean =>
  !['127.0.0.0/8', '::1/128', ...rangesOf(network.pods), ...rangesOf(network.services)].some((range) =>
    overlap(range, address),
  );

const areUsable = lastPerObject((nameservers: string[], site: Site) =>
  nameservers.every((address) => isUsableResolver(site, address)),
);

export const hasUsableResolvers = (site: Site, { facts, survey }: HostState): boolean =>
  facts.hasNameserver && (!survey || areUsable(survey.nameservers, site));

/** Where CoreDNS forwards to without `dns.upstreams`. A replica may run on any Node, so one file must do for all. */
export const defaultUpstreamsOf = perObject(({ site, live, observed }: PlanContext): string[] => {
  const nodes = live.filter(isNode);
  const current = dnsUpstreamsIn(observed.api?.objects ?? {});
  // The Node that is away may be the reason for them, or have lent them.
  const isPartial = site.hosts.some((host) => isNode(host) && observed.unreachable[host.name]);
  if (isPartial && current && !current.includes(OWN_RESOLVERS)) return current;
  if (nodes.every(({ state }) => hasUsableResolvers(site, state))) return [OWN_RESOLVERS];
  const usable = nodes
    .sort(byName)
    .map(({ state }) =>
      (state.survey?.nameservers ?? []).filter((address) => isUsableResolver(site, address) && !address.includes('%')),
    );
  return usable.find((servers) => servers.length > 0) ?? [];
});
