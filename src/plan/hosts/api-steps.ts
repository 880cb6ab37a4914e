import { objectKey } from '../../cluster/observed.ts';
import { isEvictedBy, type PodState } from '../../cluster/pods.ts';
import { availableDnsReplicas, DNS_DEPLOYMENT } from '../../render/coredns.ts';
import {
  evictingTaintsOf,
  hasLabelsAndTaints,
  labelAndTaintChanges,
  renderLabelsAndTaints,
} from '../../render/node.ts';
import { type ObjectGroups, renderObjects } from '../../render/objects.ts';
import { isNode } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { contains } from '../../util/compare.ts';
import { memoized, perObject } from '../../util/memo.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import { consentOf, guardPods } from '../core/pod-data.ts';
import type { RoundBuilder, StepId, StepSpec } from '../core/round-builder.ts';
import { dnsReplicasToExpect, dnsSpecOf, UNINITIALIZED } from '../objects/dns.ts';
import { changesIn } from '../objects/object-changes.ts';
import type { PreparedHost } from './prepare-host.ts';

const labelsAndTaintsOf = perObject(
  (site: Site) => new Map(site.hosts.map((host) => [host.name, renderLabelsAndTaints(site, host)])),
);
const objectsOf = memoized(renderObjects);

export function objectPlanner(
  context: PlanContext,
  round: RoundBuilder,
): (group: keyof ObjectGroups, needs: StepId[]) => StepId {
  const { site, observed, departures, inScope } = context;
  const nodes = site.hosts.filter(isNode).map(({ name }) => name);
  // `--limit` must not shut out a Node that it leaves alone, nor let one in again that is already deleted.
  const kept = departures.flatMap(({ host }) => (!inScope(host) && observed.api?.nodes[host.name] ? host.name : []));
  const groups = objectsOf([...new Set([...nodes, ...kept])].sort(), dnsSpecOf(context));
  return (group, needs) => {
    const objects = groups[group].filter((object) => !contains(observed.api?.objects[objectKey(object)], object));
    if (objects.length === 0) return undefined;
    const diff = group === 'dns' && observed.api ? changesIn(groups.dns, objects, observed.api.objects) : undefined;
    return round.add({
      verb: `objects:${group}`,
      host: null,
      summary: `apply ${objects.map(objectKey).join(', ')}`,
      action: { kind: 'apply-objects', objects, diff },
      needs,
    });
  };
}

/** A kubelet that registered a deleted Node by itself would get other addresses, which cuts off the pods that still run. */
export function planNodeReturn(
  { site, observed }: PlanContext,
  round: RoundBuilder,
  { host, lacksNode }: PreparedHost,
): StepId {
  const { podRanges } = host.state;
  if (!lacksNode || !podRanges || site.network.driver !== 'builtin') return undefined;
  const isTaken = Object.values(observed.api?.nodes ?? {}).some((node) =>
    node.podRanges?.some((range) => podRanges.includes(range)),
  );
  if (isTaken) return undefined;
  const marks = renderLabelsAndTaints(site, host);
  const taints = site.cloudProvider ? [...marks.taints, UNINITIALIZED] : marks.taints;
  return round.add({
    verb: 'create-node',
    host: host.name,
    summary: `create the Node again, with its former pod addresses ${podRanges.join(', ')}`,
    action: { kind: 'create-node', podRanges, marks: { ...marks, taints } },
  });
}

/** `drained`: an earlier step of this round cordons it. */
export function planLabelsAndTaints(
  context: PlanContext,
  round: RoundBuilder,
  host: LiveHost,
  { needs, drained }: { needs: StepId[]; drained: boolean },
): StepId {
  const { site, observed } = context;
  const node = observed.api?.nodes[host.name];
  const marks = labelsAndTaintsOf(site).get(host.name) ?? renderLabelsAndTaints(site, host);
  const isCordoned = drained || node?.drained || node?.cordonedBy === 'garboard';
  if (node && hasLabelsAndTaints(node, marks) && !isCordoned && !node.hasDrainNotes) return undefined;
  const summary = !isCordoned
    ? node?.hasDrainNotes
      ? 'take the notes of an earlier drain off the Node'
      : "set the Node's labels and taints"
    : node?.cordonedBy === 'operator'
      ? 'leave the Node cordoned, as its operator had it'
      : `uncordon the Node${drained || node?.drained ? '' : ', which an earlier run left cordoned'}`;
  const changes = marks.owned.length > 0 || node?.owned?.length ? labelAndTaintChanges(node, marks) : [];
  const detail = changes.length > 0 ? `: ${changes.join(', ')}` : '';
  const evicting = node ? evictingTaintsOf(node, marks) : [];
  const isEvicted = (pod: PodState): boolean =>
    pod.node === host.name && evicting.some((taint) => isEvictedBy(taint, pod));
  return round.add({
    verb: 'mark-node',
    host: host.name,
    summary: summary + detail,
    action: { kind: 'mark-node', marks, consent: evicting.length > 0 ? consentOf(context) : undefined },
    allow: guardPods(context, round, `the new NoExecute taint of ${host.name}`, isEvicted),
    needs,
  });
}

// These waits make an empty plan mean a healthy cluster.

export function awaitNodeStep(host: string, version: string | undefined, needs: StepId[]): StepSpec {
  const summary = 'wait for the Node to be Ready';
  return { verb: 'await-node', host, summary, action: { kind: 'await-node', version }, needs };
}

export function awaitDnsStep(context: PlanContext, host: string | null, needs: StepId[]): StepSpec | undefined {
  const replicas = dnsReplicasToExpect(context);
  const summary = 'wait for CoreDNS to be available';
  return replicas > 0
    ? { verb: 'await-dns', host, summary, action: { kind: 'await-dns', replicas }, needs }
    : undefined;
}

export const lacksDnsReplicas = (context: PlanContext): boolean =>
  availableDnsReplicas(context.observed.api?.objects[objectKey(DNS_DEPLOYMENT)]) < dnsReplicasToExpect(context);
