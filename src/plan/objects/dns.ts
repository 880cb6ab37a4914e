import { dnsServiceIp } from '../../cluster/addresses.ts';
import { adoptionIn } from '../../cluster/in-progress.ts';
import { runsKubeProxy } from '../../cluster/network.ts';
import { layersOf, type Taint, taintsOf } from '../../cluster/node-layers.ts';
import { type ApiState, objectKey } from '../../cluster/observed.ts';
import { hasFinished, type PodState } from '../../cluster/pods.ts';
import { availableDnsReplicas, DNS_DEPLOYMENT, type DnsSpec } from '../../components/index.ts';
import { CONTROL_PLANE_TAINT } from '../../render/node.ts';
import { isNode } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { perObject } from '../../util/memo.ts';
import type { PlanContext } from '../core/context.ts';
import { defaultUpstreamsOf } from '../core/host-network.ts';

export const UNINITIALIZED = {
  key: 'node.cloudprovider.kubernetes.io/uninitialized',
  value: 'true',
  effect: 'NoSchedule',
};

/** CoreDNS keeps off tainted Nodes, unless that would leave too few. */
const placementOf = perObject((site: Site): { nodes: SiteHost[]; tolerations: Taint[] } & Pick<DnsSpec, 'address'> => {
  const { group, replicas } = site.dns;
  const candidates = site.hosts.filter((host) => isNode(host) && (group === undefined || host.group === group));
  const barsOn = (host: SiteHost): Taint[] =>
    taintsOf(layersOf(site, host)).filter(({ effect }) => effect !== 'PreferNoSchedule');
  const free = candidates.filter((host) => barsOn(host).length === 0);
  const nodes = free.length >= replicas ? free : candidates;
  const bars = new Map(nodes.flatMap(barsOn).map((taint) => [JSON.stringify(taint), taint]));
  // The cloud controller, which lifts its taint, may itself need DNS.
  const tolerations = [CONTROL_PLANE_TAINT, ...(site.cloudProvider ? [UNINITIALIZED] : []), ...bars.values()];
  return { nodes, tolerations, address: dnsServiceIp(site) };
});

export function dnsSpecOf(context: PlanContext): DnsSpec {
  const { site, versions, observed } = context;
  const { domain, group, replicas, upstreams, stubDomains } = site.dns;
  const { nodes, tolerations, address } = placementOf(site);
  return {
    version: versions.coredns,
    address,
    domain,
    replicas: Math.min(replicas, nodes.length),
    upstreams: upstreams.length > 0 ? upstreams : defaultUpstreamsOf(context),
    stubDomains,
    group,
    tolerations,
    hasOtherBudget: observed.api?.hasOtherDnsBudget,
    wasAdopted: context.record?.adopted,
  };
}

export const managesDns = ({ site, record }: PlanContext): boolean => site.dns.managed !== false && !adoptionIn(record);

/** A replica on an unreachable host takes minutes to move, so one is then enough. */
export const dnsReplicasToExpect = perObject((context: PlanContext): number => {
  if (!managesDns(context)) return 0;
  const { site, observed, inScope } = context;
  const { nodes } = placementOf(site);
  const usable = nodes.filter(
    (host) => observed.hosts[host.name] && inScope(host) && observed.api?.nodes[host.name]?.cordonedBy !== 'operator',
  );
  return Math.min(usable.length, usable.length === nodes.length ? site.dns.replicas : 1);
});

/** CoreDNS reaches the API through a Service. Without kube-proxy, an add-on that is still to come may provide those. */
export const mayLackServices = ({ site, observed }: PlanContext): boolean =>
  !runsKubeProxy(site) && availableDnsReplicas(observed.api?.objects[objectKey(DNS_DEPLOYMENT)]) === 0;

export const dnsNodesOf = (site: Site): string[] => placementOf(site).nodes.map(({ name }) => name);

/** Replicas on Nodes that are down, which Kubernetes would replace only after minutes. */
export const strandedAmong = (pods: PodState[], nodes: ApiState['nodes']): PodState[] =>
  pods.filter((pod) => !pod.terminating && !hasFinished(pod) && nodes[pod.node ?? '']?.ready === false);

/** Why this pod of CoreDNS must stay for now: it is the last that answers, and another can come. */
export function whyDnsNeeds(pod: PodState, pods: PodState[], site: Site, nodes: ApiState['nodes']): string | undefined {
  const others = pods.filter((other) => other.uid !== pod.uid && !hasFinished(other));
  const isSpared = others.some(({ ready, terminating, node = '' }) => ready && !terminating && nodes[node]?.ready);
  const hasRoom = dnsNodesOf(site).some((name) => nodes[name]?.ready && !nodes[name].cordonedBy);
  return pod.ready && others.length > 0 && !isSpared && hasRoom
    ? 'no other replica of CoreDNS is ready yet'
    : undefined;
}
