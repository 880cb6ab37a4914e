import type { HostState } from '../../cluster/observed.ts';
import type { UnitName } from '../../cluster/units.ts';
import { isNode } from '../../schema/roles.ts';
import { type LiveHost, type PlanContext, servesApi } from '../core/context.ts';
import { consentOf, guardPods } from '../core/pod-data.ts';
import type { StepId, StepSpec } from '../core/round-builder.ts';
import type { Round } from '../core/step.ts';

/** Those of the units that run, or would at the next boot. */
export const unitsInService = ({ units }: HostState, names: UnitName[]): UnitName[] =>
  names.filter((name) => units[name]?.active || units[name]?.enabled);

export const stopStep = (verb: string, host: string, units: UnitName[]): StepSpec => ({
  verb,
  host,
  summary: `stop ${units.join(', ')}`,
  action: { kind: 'stop-units', units },
});

export const bareDrainStep = (context: PlanContext, round: Round, host: string): StepSpec => ({
  verb: 'drain',
  host,
  summary: 'cordon the Node and evict its pods',
  action: { kind: 'drain-node', consent: consentOf(context) },
  allow: guardPods(context, round, `draining ${host}`, ({ node }) => node === host),
});

/** `api`: the steps of this round that bring the API back, if it is down. */
export function drainStep(
  context: PlanContext,
  host: LiveHost,
  round: Round,
  { after = [], api = [] }: { after?: StepId[]; api?: StepId[] } = {},
): StepSpec | undefined {
  const { site, observed } = context;
  const node = observed.api?.nodes[host.name];
  if (!isNode(host) || node?.drained) return undefined;
  const obstacle = [
    site.hosts.filter(isNode).length === 1 && 'it is the only Node',
    observed.api && !node?.ready && 'its Node is not Ready',
    // Restored data may call it Ready, but its pods would never finish leaving.
    !host.state.units.kubelet?.active && 'its kubelet is not running',
    api.length === 0 && !Object.values(observed.hosts).some(servesApi) && 'the API is unreachable',
  ].find(Boolean);
  if (obstacle) return void round.warnings.push(`${host.name} is not drained first, since ${obstacle}.`);
  return { ...bareDrainStep(context, round, host.name), needs: [...after, ...api] };
}
