import { entriesOf } from '../../cluster/host-settings.ts';
import { adoptionIn } from '../../cluster/in-progress.ts';
import { layersOf } from '../../cluster/node-layers.ts';
import { type Observed, objectKey } from '../../cluster/observed.ts';
import { isEvictedBy, type PodState } from '../../cluster/pods.ts';
import {
  availableDnsReplicas,
  COMPONENTS,
  DNS_BUDGET,
  DNS_DEPLOYMENT,
  type DnsSpec,
  renderRuntimeClass,
} from '../../components/index.ts';
import { type ObjectGroups, renderObjects } from '../../desired/objects.ts';
import type { Component } from '../../render/component.ts';
import {
  evictingTaintsOf,
  hasLabelsAndTaints,
  labelAndTaintChanges,
  renderLabelsAndTaints,
} from '../../render/node.ts';
import { isNode } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { contains } from '../../util/compare.ts';
import { unique } from '../../util/lists.ts';
import { memoized, perObject } from '../../util/memo.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import { consentOf, guardPods } from '../core/pod-data.ts';
import type { RoundBuilder, StepId, StepSpec } from '../core/round-builder.ts';
import type { ActionOf } from '../core/step.ts';
import { dnsReplicasToExpect, dnsSpecOf, mayLackServices, UNINITIALIZED } from '../objects/dns.ts';
import { changesIn } from '../objects/object-changes.ts';
import { hookStep } from './hooks.ts';
import type { PreparedHost } from './prepare-host.ts';

const labelsAndTaintsOf = perObject(
  (site: Site) => new Map(site.hosts.map((host) => [host.name, renderLabelsAndTaints(site, host)])),
);
const componentsOf = perObject((site: Site) =>
  COMPONENTS.filter(({ runsOn }) => site.hosts.some((host) => runsOn(host, site))),
);
const runtimesOf = perObject((site: Site) =>
  unique(
    site.hosts.filter(isNode).flatMap((host) => entriesOf(layersOf(site, host), 'runtimes').map(([name]) => name)),
  ).sort(),
);
const objectsOf = perObject((site: Site) =>
  memoized((kept: string[], dns: DnsSpec) => {
    const nodes = unique([...site.hosts.filter(isNode).map(({ name }) => name), ...kept]).sort();
    return renderObjects(componentsOf(site), nodes, dns, runtimesOf(site));
  }),
);

export function objectPlanner(
  context: PlanContext,
  round: RoundBuilder,
): (group: keyof ObjectGroups, needs: StepId[]) => StepId {
  const { site, observed, departures, inScope } = context;
  if (context.keepsInstalled) return () => undefined;
  // `--limit` must not shut out a Node that it leaves alone, nor let one in again that is already deleted.
  const kept = departures.flatMap(({ host }) => (!inScope(host) && observed.api?.nodes[host.name] ? host.name : []));
  const groups = objectsOf(site)(kept, dnsSpecOf(context));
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

/** A component's objects stay until its unit has gone from every host, so a host that is unreachable keeps them. */
export function planSurplusObjects({ site, observed, limit }: PlanContext, round: RoundBuilder): void {
  if (limit || Object.keys(observed.unreachable).length > 0) return;
  const isIdle = (component: Component): boolean =>
    !componentsOf(site).includes(component) &&
    !Object.values(observed.hosts).some(({ units }) => component.unit && units[component.unit.name]);
  const present = observed.api?.objects ?? {};
  const runtimeClasses = Object.values(present)
    .filter(({ kind, metadata }) => kind === 'RuntimeClass' && !runtimesOf(site).includes(metadata.name))
    .map(({ metadata }) => renderRuntimeClass(metadata.name));
  const idle = COMPONENTS.flatMap((component) => (component.objects && isIdle(component) ? component.objects : []));
  const surplus = [...idle, ...runtimeClasses, ...(observed.api?.hasOtherDnsBudget ? [DNS_BUDGET] : [])];
  planDeletions(observed, round, surplus, (key) => `delete ${key}, which is no longer used`);
}

/** A step for each of the objects that the API has. */
export function planDeletions(
  { api }: Observed,
  round: RoundBuilder,
  refs: ActionOf<'delete-object'>['ref'][],
  summaryOf: (key: string) => string,
): void {
  for (const ref of refs) {
    const key = objectKey(ref);
    if (api?.objects[key])
      round.add({ verb: `delete:${key}`, host: null, summary: summaryOf(key), action: { kind: 'delete-object', ref } });
  }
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
  const labelsAndTaints = renderLabelsAndTaints(site, host);
  const taints = site.cloudProvider ? [...labelsAndTaints.taints, UNINITIALIZED] : labelsAndTaints.taints;
  return round.add({
    verb: 'create-node',
    host: host.name,
    summary: `create the Node again, with its previous pod CIDR ${podRanges.join(', ')}`,
    action: { kind: 'create-node', podRanges, labelsAndTaints: { ...labelsAndTaints, taints } },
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
  const labelsAndTaints = labelsAndTaintsOf(site).get(host.name) ?? renderLabelsAndTaints(site, host);
  const isCordoned = drained || node?.drained || node?.cordonedBy === 'garboard';
  const isKept = node && (adoptionIn(context.record) !== undefined || hasLabelsAndTaints(node, labelsAndTaints));
  if (isKept && !isCordoned && !node.hasDrainNotes) return undefined;
  const summary = !isCordoned
    ? node?.hasDrainNotes
      ? 'remove the annotations of an earlier drain from the Node'
      : "set the Node's labels and taints"
    : node?.cordonedBy === 'operator'
      ? 'leave the Node cordoned, because an operator cordoned it'
      : `uncordon the Node${drained || node?.drained ? '' : ', which an earlier run left cordoned'}`;
  const changes =
    labelsAndTaints.owned.length > 0 || node?.owned?.length ? labelAndTaintChanges(node, labelsAndTaints) : [];
  const detail = changes.length > 0 ? `: ${changes.join(', ')}` : '';
  const evicting = node ? evictingTaintsOf(node, labelsAndTaints) : [];
  const isEvicted = (pod: PodState): boolean =>
    pod.node === host.name && evicting.some((taint) => isEvictedBy(taint, pod));
  const returned = round.addInOrder([isCordoned && hookStep(context, host, 'beforeReturn', needs)]);
  return round.add({
    verb: 'mark-node',
    host: host.name,
    summary: summary + detail,
    action: { kind: 'label-node', labelsAndTaints, consent: evicting.length > 0 ? consentOf(context) : undefined },
    allow: guardPods(context, round, `the new NoExecute taint of ${host.name}`, isEvicted),
    needs: [...needs, returned],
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
  return replicas > 0 && !mayLackServices(context)
    ? { verb: 'await-dns', host, summary, action: { kind: 'await-dns', replicas }, needs }
    : undefined;
}

export const lacksDnsReplicas = (context: PlanContext): boolean =>
  availableDnsReplicas(context.observed.api?.objects[objectKey(DNS_DEPLOYMENT)]) < dnsReplicasToExpect(context);
