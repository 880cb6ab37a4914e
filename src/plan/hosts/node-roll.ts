import { upgradingFrom } from '../../cluster/in-progress.ts';
import { BIN } from '../../cluster/paths.ts';
import { componentsWith } from '../../desired/units.ts';
import type { DesiredImage } from '../../render/desired.ts';
import { isControlPlane, isCore, isNode } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { namesOf } from '../../util/compare.ts';
import { compareMinors } from '../../versions/upgrade-path.ts';
import { absentNamesOf } from '../core/absence.ts';
import { isRestoring, type PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepId } from '../core/round-builder.ts';
import { lacksPodNetwork } from '../objects/addons.ts';
import { awaitDnsStep, awaitNodeStep, planLabelsAndTaints, planNodeReturn } from './api-steps.ts';
import { batchesOf, batchSizeOf } from './batches.ts';
import { drainStepsOf } from './out-of-service.ts';
import { linkedVersion, type PreparedHost } from './prepare-host.ts';
import { type ApiSteps, prerequisitesOf } from './prerequisites.ts';
import { isAtRest, unitWork } from './unit-work.ts';
import { rolls, UnitPlanner } from './units.ts';

const NODE_COMPONENTS = componentsWith('node');
const NODE_UNITS = NODE_COMPONENTS.map(({ unit }) => unit.name);

export interface NodeNeeds extends ApiSteps {
  nodePolicy: StepId;
  controllers: StepId[];
  /** Has planned the control plane and the services, whose restarts come first. */
  services: UnitPlanner;
  settled: boolean;
}

export interface NodeSteps {
  ready: StepId[];
  images: StepId[];
}

/** Nodes on which nothing that runs is interrupted go all at once. The others go in batches, each after the last. */
export function planNodes(
  context: PlanContext,
  round: RoundBuilder,
  prepared: PreparedHost[],
  needs: NodeNeeds,
): NodeSteps {
  const steps: NodeSteps = { ready: [], images: [] };
  const behind = apiServersBehindOf(context);
  const nodes = prepared.filter(({ host }) => isNode(host));
  const hosts = nodes.filter(
    ({ host }) => behind.length === 0 || linkedVersion(host.state, 'kubelet') === context.versions.kubernetes,
  );
  if (hosts.length < nodes.length)
    round.warnings.push(`Nodes are not upgraded until ${namesOf(behind)} can be upgraded.`);
  const rootCa = planRootCa(context, round, hosts, [...needs.api, ...needs.controllers]);
  const workOn = new Map(
    hosts
      .filter((host) => !isAtRest(host))
      .map((host) => [host, NODE_UNITS.flatMap((unit) => unitWork(host, unit) ?? [])]),
  );
  const isRolling = (host: PreparedHost): boolean => workOn.get(host)?.some((work) => rolls(host, work)) === true;
  const rolling = hosts.filter(isRolling);
  // A run that was cut short left it cordoned, or with a change that is not proved yet.
  const isMidway = (host: PreparedHost): boolean =>
    context.observed.api?.nodes[host.host.name]?.cordonedBy === 'garboard' ||
    (workOn.get(host) ?? []).some((work) => !rolls(host, work) && work.action.canRollBack);
  const isUnhealthy = ({ host, desired }: PreparedHost): boolean =>
    desired.units.some(({ name }) => NODE_UNITS.includes(name) && !host.state.units[name]?.healthy);

  const planEach = (batch: PreparedHost[], before: StepId[]): StepId[] => {
    const roll = { context, round, needs, rootCa, steps };
    return round.addBatch(batch, before, (host, after) => planNode(roll, host, after));
  };
  const uninterrupted = hosts.filter((host) => !isRolling(host));
  planEach(
    uninterrupted.filter((host) => !isMidway(host)),
    [],
  );
  let before = [needs.services.lastRestart, ...planEach(uninterrupted.filter(isMidway), [])];
  const rank = (host: PreparedHost): number => (isMidway(host) ? 0 : isUnhealthy(host) ? 1 : isCore(host.host) ? 2 : 3);
  for (const batch of batchesOf(
    rolling.sort((a, b) => rank(a) - rank(b)),
    batchSizeOf(
      context.site,
      rolling.map(({ host }) => host),
      absentNamesOf(context),
    ),
  ))
    before = planEach(batch, before);
  return steps;
}

/** A kubelet is never newer than an API server, and one that this run cannot upgrade may come back. */
function apiServersBehindOf({ record, versions, site, observed, inScope }: PlanContext): SiteHost[] {
  const from = upgradingFrom(record);
  if (!from || compareMinors(from.kubernetes, versions.kubernetes) >= 0) return [];
  return site.hosts.filter(isControlPlane).filter((host) => {
    const other = observed.hosts[host.name];
    // One that missed a restore is in no load balancer.
    if (!other) return !record?.fenced?.includes(host.name);
    return !inScope(host) && linkedVersion(other, 'kube-apiserver') !== versions.kubernetes;
  });
}

/** Restored data may hold the CAs from before a rotation, and a pod that starts on those keeps them. */
function planRootCa(context: PlanContext, round: RoundBuilder, hosts: PreparedHost[], needs: StepId[]): StepId {
  const startsKubelet = hosts.some(({ host }) => !host.state.units.kubelet?.active);
  if (!isRestoring(context) || !startsKubelet) return undefined;
  const summary = "wait for every namespace to have the cluster's CAs";
  return round.add({ verb: 'await-root-ca', host: null, summary, action: { kind: 'await-root-ca' }, needs });
}

interface NodeRoll {
  context: PlanContext;
  round: RoundBuilder;
  needs: NodeNeeds;
  rootCa: StepId;
  steps: NodeSteps;
}

function planNode(roll: NodeRoll, prepared: PreparedHost, before: StepId[]): void {
  const { context, round, needs, rootCa, steps } = roll;
  const { host } = prepared;
  const { api } = needs;
  const node = context.observed.api?.nodes[host.name];
  if (node?.ready && !node.cordonedBy && !node.drained && isAtRest(prepared) && missingImagesOf(prepared).length === 0)
    return void planLabelsAndTaints(context, round, host, { needs: api, drained: false });
  const drains = changesMinor(context, prepared);
  const after = [...before, ...prepared.steps, prepared.settings];
  const drained = round.addInOrder(drains ? drainStepsOf(context, host, round, { after, api }) : []);
  const units = new UnitPlanner(context, round, [prepared], false);
  // A unit that is stopped is in no batch, and must still not start ahead of the API servers.
  const newApiServers = upgradingFrom(context.record) ? needs.apiServers : [];
  let images: StepId;
  const work: StepId[] = [];
  const all: StepId[] = [];
  for (const component of NODE_COMPONENTS) {
    const { name, affectsReadiness } = component.unit;
    const own = name === 'kubelet' ? [planNodeReturn(context, round, prepared), needs.nodePolicy, rootCa, images] : [];
    // kube-proxy waits for the kubelet only to have a Node, and one that has been drained is there.
    const isBeside = name === 'kube-proxy' && drained !== undefined;
    const planner = isBeside ? new UnitPlanner(context, round, [prepared], false) : units;
    const isAwaited = (id: StepId): boolean => !isBeside || id !== units.stepOf('kubelet', host.name);
    planner.plan(name, () => [
      ...before,
      prepared.settings,
      drained,
      ...prerequisitesOf(component, prepared, needs, units, needs.services).filter(isAwaited),
      ...own,
      ...(name === 'kubelet' || name === 'kube-proxy' ? newApiServers : []),
    ]);
    const step = planner.stepOf(name, host.name);
    if (name === 'containerd') images = planImages(prepared, round, step);
    all.push(step);
    if (affectsReadiness) work.push(step);
  }

  const isDisturbed = work.some((step) => step !== undefined);
  const version = prepared.changes.has(`${BIN}/kubelet`) ? context.versions.kubernetes : undefined;
  const ready = round.addInOrder([
    (isDisturbed || (needs.settled && !node?.ready)) &&
      !lacksPodNetwork(context) &&
      awaitNodeStep(host.name, version, [...api, ...work]),
  ]);
  const isCordoned = drained !== undefined || node?.cordonedBy === 'garboard' || node?.drained === true;
  const labelled = planLabelsAndTaints(context, round, host, {
    needs: isCordoned ? [...api, ...all, prepared.settings, ready] : [...api, ...work],
    drained: drained !== undefined,
  });
  // The next drain may take the other replica.
  if (isCordoned && needs.settled) round.addInOrder([awaitDnsStep(context, host.name, [labelled])]);
  steps.ready.push(ready);
  steps.images.push(images);
}

function changesMinor({ versions }: PlanContext, { host, changes }: PreparedHost): boolean {
  const wanted = { kubelet: versions.kubernetes, containerd: versions.containerd };
  return (['kubelet', 'containerd'] as const).some((unit) => {
    const running = linkedVersion(host.state, unit);
    const isReplaced = changes.has(`${BIN}/${unit}`) && host.state.units[unit]?.active;
    return isReplaced && running !== undefined && compareMinors(running, wanted[unit]) !== 0;
  });
}

const missingImagesOf = ({ host, desired }: PreparedHost): DesiredImage[] =>
  desired.images.filter(({ name }) => !host.state.images?.includes(name));

function planImages(prepared: PreparedHost, round: RoundBuilder, containerd: StepId): StepId {
  const { host, steps } = prepared;
  const images = missingImagesOf(prepared);
  if (images.length === 0) return undefined;
  const summary = `load and pin images: ${images.map(({ name }) => name.replace(/.*\//, '')).join(', ')}`;
  return round.add({
    verb: 'images',
    host: host.name,
    summary,
    action: { kind: 'load-images', images },
    needs: [...steps, containerd],
  });
}
