import { contains } from '../cluster/compare.ts';
import { objectKey } from '../cluster/observed.ts';
import { isNode } from '../cluster/roles.ts';
import { availableDnsReplicas, DNS_DEPLOYMENT } from '../render/coredns.ts';
import { hasMarks, renderNodeMarks } from '../render/node.ts';
import { type ObjectGroups, renderObjects } from '../render/objects.ts';
import { memoized } from './memo.ts';
import type { RoundBuilder, StepId } from './round-builder.ts';
import type { LiveHost, Situation } from './situation.ts';

const MOST_DNS_REPLICAS = 2;
const objectsOf = memoized(renderObjects);

export function planObjects(
  { site, live, versions, observed }: Situation,
  round: RoundBuilder,
  needs: StepId[],
): Record<keyof ObjectGroups, StepId> {
  const nodes = site.hosts.filter(isNode).map(({ name }) => name);
  const groups = objectsOf(nodes, {
    version: versions.coredns,
    services: site.network.services,
    replicas: Math.min(MOST_DNS_REPLICAS, nodes.length),
    forwards: live.every((host) => !isNode(host) || host.state.facts.hasNameserver),
  });
  const plan = (group: keyof ObjectGroups): StepId => {
    const objects = groups[group].filter((object) => !contains(observed.api?.objects[objectKey(object)], object));
    if (objects.length === 0) return undefined;
    return round.add({
      verb: `objects:${group}`,
      host: null,
      summary: `apply ${objects.map(objectKey).join(', ')}`,
      action: { kind: 'apply-objects', objects },
      needs,
    });
  };
  return { access: plan('access'), 'node-policy': plan('node-policy'), dns: plan('dns') };
}

export function planNodeMarks({ observed }: Situation, round: RoundBuilder, host: LiveHost, needs: StepId[]): void {
  const node = observed.api?.nodes[host.name];
  const marks = renderNodeMarks(host);
  if (node && hasMarks(node, marks) && node.cordonedBy !== 'garboard' && !node.drained) return;
  const summary =
    node?.cordonedBy === 'garboard'
      ? 'uncordon the Node, which an earlier run left cordoned'
      : "set the Node's role labels and taint";
  round.add({ verb: 'mark-node', host: host.name, summary, action: { kind: 'mark-node', marks }, needs });
}

interface Awaits {
  nodes: { host: LiveHost; needs: StepId[]; disturbed: boolean }[];
  settled: boolean;
  dns: StepId;
}

/** These make an empty plan mean a healthy cluster. */
export function planAwaits(situation: Situation, round: RoundBuilder, { nodes, settled, dns }: Awaits): void {
  const { api } = situation.observed;
  const ready = nodes
    .filter(({ host, disturbed }) => disturbed || (settled && !api?.nodes[host.name]?.ready))
    .map(({ host, needs }) =>
      round.add({
        verb: 'await-node',
        host: host.name,
        summary: 'wait for the Node to be Ready',
        action: { kind: 'await-node' },
        needs,
      }),
    );
  const replicas = dnsReplicasToExpect(situation);
  if (replicas > 0 && (dns || (settled && availableDnsReplicas(api?.objects[objectKey(DNS_DEPLOYMENT)]) < replicas))) {
    round.add({
      verb: 'await-dns',
      host: null,
      summary: 'wait for CoreDNS to be available',
      action: { kind: 'await-dns', replicas },
      needs: [dns, ...ready],
    });
  }
}

/** A replica on a silent host takes minutes to move, so one is then enough. */
export function dnsReplicasToExpect({
  site,
  observed,
  inScope,
}: Pick<Situation, 'site' | 'observed' | 'inScope'>): number {
  const nodes = site.hosts.filter(isNode);
  const usable = nodes.filter(
    (host) => observed.hosts[host.name] && inScope(host) && observed.api?.nodes[host.name]?.cordonedBy !== 'operator',
  );
  return Math.min(usable.length, usable.length === nodes.length ? MOST_DNS_REPLICAS : 1);
}
