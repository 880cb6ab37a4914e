import type { LayeredHost } from '../../cluster/node-layers.ts';
import type { HostState } from '../../cluster/observed.ts';
import type { UnitName } from '../../cluster/units.ts';
import { isNode } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { compact } from '../../util/lists.ts';
import { perObject } from '../../util/memo.ts';
import { type LiveHost, type PlanContext, servesApi } from '../core/context.ts';
import { consentOf, guardPods } from '../core/pod-data.ts';
import type { StepId, StepSpec } from '../core/round-builder.ts';
import type { Round } from '../core/step.ts';
import { hookStep } from './hooks.ts';

const nodeCountOf = perObject((site: Site) => site.hosts.filter(isNode).length);
const isApiUp = perObject(({ observed }: PlanContext) => Object.values(observed.hosts).some(servesApi));

/** Those of the units that run, or would at the next boot. */
export const unitsInService = ({ units }: HostState, names: UnitName[]): UnitName[] =>
  names.filter((name) => units[name]?.active || units[name]?.enabled);

export const stopStep = (verb: string, host: string, units: UnitName[]): StepSpec => ({
  verb,
  host,
  summary: `stop ${units.join(', ')}`,
  action: { kind: 'stop-units', units },
});

/** They run in order. */
export function bareDrainSteps(context: PlanContext, round: Round, host: LayeredHost & { name: string }): StepSpec[] {
  const drain: StepSpec = {
    verb: 'drain',
    host: host.name,
    summary: 'cordon the Node and evict its pods',
    action: { kind: 'drain-node', consent: consentOf(context) },
    allow: guardPods(context, round, `draining ${host.name}`, ({ node }) => node === host.name),
  };
  return compact([hookStep(context, host, 'beforeDrain'), drain]);
}

/** `api`: the steps of this round that bring the API back, if it is down. */
export function drainStepsOf(
  context: PlanContext,
  host: LiveHost,
  round: Round,
  { after = [], api = [] }: { after?: StepId[]; api?: StepId[] } = {},
): StepSpec[] {
  const { site, observed } = context;
  const node = observed.api?.nodes[host.name];
  if (!isNode(host) || node?.drained) return [];
  const obstacle = [
    nodeCountOf(site) === 1 && 'it is the only Node',
    observed.api && !node?.ready && 'its Node is not Ready',
    // Restored data may call it Ready, but its pods would never finish leaving.
    !host.state.units.kubelet?.active && 'its kubelet is not running',
    api.length === 0 && !isApiUp(context) && 'the API is unreachable',
  ].find(Boolean);
  if (!obstacle) return bareDrainSteps(context, round, host).map((step) => ({ ...step, needs: [...after, ...api] }));
  round.warnings.push(`${host.name} is not drained first, since ${obstacle}.`);
  return [];
}
