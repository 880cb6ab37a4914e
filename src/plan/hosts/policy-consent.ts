import { enforcesPolicies } from '../../cluster/network.ts';
import { POLICY_CERTIFICATE } from '../../components/index.ts';
import { perObject } from '../../util/memo.ts';
import { count } from '../../util/words.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import { unlessAllowed } from '../core/waivers.ts';

const WAIVER = 'enforce-policies';

/** The cluster has run pods, and none of its Nodes enforces policies yet. So its policies may never have been tried. */
export const beginsToEnforce = perObject(({ site, observed }: Pick<PlanContext, 'site' | 'observed'>): boolean => {
  const hosts = Object.values(observed.hosts);
  return (
    enforcesPolicies(site) &&
    hosts.some(({ units }) => units.kubelet?.healthyWith) &&
    !hosts.some(({ files }) => files[POLICY_CERTIFICATE])
  );
});

/** Until the API has said which policies there are, enforcement stays off. */
export const defersPolicies = (context: PlanContext): boolean => beginsToEnforce(context) && !context.observed.api;

export function checkPolicyConsent(context: PlanContext, round: RoundBuilder): void {
  const { policies = [] } = context.observed.api ?? {};
  if (policies.length === 0 || !beginsToEnforce(context)) return;
  const message = `${count(policies.length, 'NetworkPolicy', 'NetworkPolicies')} that had no effect so far would be enforced, which may cut pods off: ${policies.join(', ')}`;
  const otherwise = 'Check that they allow all that the pods need, DNS included, or set network.policy to false.';
  round.refusals.push(...unlessAllowed(WAIVER, context.allow, message, otherwise));
  round.warnings.push(`These NetworkPolicies are enforced from now on: ${policies.join(', ')}.`);
}
