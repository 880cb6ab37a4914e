import { hasBridge, overheadOf, runsKubeProxy } from '../../cluster/network.ts';
import type { HostRoute, Survey } from '../../cluster/observed.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { isNode } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { familyOf, overlap, prefixOf, rangesOf } from '../../util/ip.ts';
import { compact } from '../../util/lists.ts';
import { perObject } from '../../util/memo.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import type { CheckResult } from './check-result.ts';

/** What a pod network has left behind, on a host that was a Node before. */
const POD_DEVICES = /^(cni0$|garboard\.vx$|flannel|cali|vxlan(-v6)?\.calico$|tunl0$|cilium_|lxc|\*$)/;

/** Whether a new Node's routes, link and resolvers fit the cluster's network. */
export function checkNodeNetwork(context: PlanContext, host: LiveHost, survey: Survey): CheckResult[] {
  if (!isNode(host)) return [];
  const routes = survey.routes.filter(({ device }) => !POD_DEVICES.test(device));
  return [
    ...checkOverlaps(context.site, routes),
    ...checkServiceRoutes(context.site, host, routes),
    checkMtu(context, host),
    ...checkResolvers(context, host, survey),
  ];
}

const covers = (outer: string, inner: string): boolean => overlap(outer, inner) && prefixOf(outer) <= prefixOf(inner);

const clusterRanges = ({ network }: Site): [key: string, range: string][] =>
  (['pods', 'services'] as const).flatMap((key) =>
    rangesOf(network[key]).map((range): [string, string] => [`network.${key}`, range]),
  );

function checkOverlaps(site: Site, routes: HostRoute[]): CheckResult[] {
  return clusterRanges(site).flatMap(([key, range]) => {
    // A route to exactly the Services is how a host with no default route reaches them.
    const inside = routes.filter(
      (route) => covers(range, route.range) && (key === 'network.pods' || !covers(route.range, range)),
    );
    const link = inside.find(({ hasGateway }) => !hasGateway);
    const [first] = inside;
    if (link)
      return new Diagnostic(
        `has the network ${link.range} on ${link.device}, which lies in ${key} (${range})`,
        `Move that network, or choose another ${key} before the first install.`,
      );
    return first
      ? `has a route to ${first.range}, which lies in ${key} (${range}), so pods may not reach that network`
      : [];
  });
}

/** The kernel looks for a route before kube-proxy's rules see a packet. */
function checkServiceRoutes(site: Site, host: LiveHost, routes: HostRoute[]): CheckResult[] {
  const unrouted = rangesOf(site.network.services).filter(
    (range) => !routes.some((route) => covers(route.range, range)),
  );
  return unrouted.map((range) => {
    const problem = `has no default route, and none to ${range}, so it cannot reach those Services itself`;
    // Cluster DNS and the API's Service are in the first family alone.
    return runsKubeProxy(site) && familyOf(range) === familyOf(rangesOf(site.network.services)[0] ?? '')
      ? new Diagnostic(
          problem,
          `Add this route to its network settings: ip route add ${range} dev ${deviceOf(host) ?? 'DEVICE'}`,
        )
      : problem;
  });
}

function deviceOf({ ip, state }: LiveHost): string | undefined {
  const own = state.survey?.routes.filter(({ range, hasGateway }) => !hasGateway && covers(range, ip));
  return own?.sort((a, b) => prefixOf(b.range) - prefixOf(a.range))[0]?.device;
}

const linkMtuOf = (host: LiveHost): number | undefined => host.state.survey?.mtus[deviceOf(host) ?? ''];

/** The Nodes with the narrowest and the widest link. */
const extremesOf = perObject(({ live }: PlanContext): { name: string; mtu: number }[] => {
  const links = live.filter(isNode).flatMap((host) => {
    const mtu = linkMtuOf(host);
    return mtu ? { name: host.name, mtu } : [];
  });
  links.sort((a, b) => a.mtu - b.mtu);
  return compact([links[0], links.at(-1)]);
});

/** Without `network.mtu`, each Node's pods go by its own link, and their large packets would be lost on a narrower one. */
function checkMtu(context: PlanContext, host: LiveHost): CheckResult {
  const { network } = context.site;
  const own = linkMtuOf(host);
  if (!own || !hasBridge(context.site)) return false;
  const overhead = overheadOf(network.backend, familyOf(host.ip));
  const extremes = extremesOf(context);
  const fix = `Give the Nodes' links one MTU, or set network.mtu to ${(extremes[0]?.mtu ?? own) - overhead} or less.`;
  if (network.mtu)
    return (
      network.mtu + overhead > own &&
      new Diagnostic(
        `has an MTU of ${own} on ${deviceOf(host)}, which is too small for a network.mtu of ${network.mtu}`,
        fix,
      )
    );
  const other = extremes.find(({ mtu }) => mtu !== own);
  return (
    other !== undefined &&
    new Diagnostic(
      `has an MTU of ${own} on ${deviceOf(host)}, and ${other.name} has ${other.mtu}, so pods would lose large packets`,
      fix,
    )
  );
}

const anyNodeHasResolver = perObject(({ live }: PlanContext): boolean =>
  live.some((host) => isNode(host) && host.state.facts.hasNameserver),
);

function checkResolvers(context: PlanContext, { state: { facts } }: LiveHost, { nameservers }: Survey): CheckResult[] {
  if (context.site.dns.upstreams.length > 0) return [];
  const fix = `Name another server in ${facts.resolvConf}, or set dns.upstreams.`;
  const loopback = nameservers.find((address) => overlap('127.0.0.0/8', address) || address === '::1');
  const inCluster = nameservers.flatMap((address) =>
    clusterRanges(context.site).flatMap(([key, range]) =>
      overlap(range, address)
        ? new Diagnostic(`has the resolver ${address}, which lies in ${key}, so cluster DNS cannot reach it`, fix)
        : [],
    ),
  );
  return [
    ...inCluster,
    facts.hasNameserver
      ? loopback !== undefined &&
        new Diagnostic(`has the resolver ${loopback} beside others, and there CoreDNS would ask itself`, fix)
      : (loopback !== undefined || anyNodeHasResolver(context)) &&
        `has no resolver that a pod can reach, so no pod of the cluster will resolve outside names until you set dns.upstreams`,
  ];
}
