import { enforcesPolicies } from '../../cluster/network.ts';
import type { HostState } from '../../cluster/observed.ts';
import { POLICY_CERTIFICATE } from '../../components/index.ts';
import { unitPath } from '../../render/unit-file.ts';
import { isNode } from '../../schema/roles.ts';
import { perObject } from '../../util/memo.ts';
import { count } from '../../util/words.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import { unlessAllowed } from '../core/waivers.ts';

const WAIVER = 'enforce-policies';

/** It has run pods with no policies enforced. One whose list of files is lost cannot tell. */
const isOpenNode = ({ units, files }: HostState): boolean =>
  units.kubelet?.healthyWith !== undefined && unitPath('kubelet') in files && !files[POLICY_CERTIFICATE];

/** The cluster's policies may then never have been tried. */
export const beginsToEnforce = ({ site, observed }: Pick<PlanContext, 'site' | 'observed'>): boolean =>
  enforcesPolicies(site) && Object.values(observed.hosts).some(isOpenNode);

/** Until the API has said which policies there are, enforcement does not begin. */
export const defersPolicies = perObject(
  (context: PlanContext): boolean =>
    !context.observed.api &&
    beginsToEnforce(context) &&
    !Object.values(context.observed.hosts).some(({ files }) => files[POLICY_CERTIFICATE]),
);

export function checkPolicyConsent(context: PlanContext, round: RoundBuilder): void {
  const { policies = [] } = context.observed.api ?? {};
  if (policies.length === 0 || !enforcesPolicies(context.site)) return;
  if (!context.live.some((host) => isNode(host) && context.inScope(host) && isOpenNode(host.state))) return;
  const message = `${count(policies.length, 'NetworkPolicy', 'NetworkPolicies')} that had no effect so far would be enforced, which may cut pods off: ${policies.join(', ')}`;
  const otherwise = 'Check that they allow all that the pods need, DNS included, or set network.policy to false.';
  round.refusals.push(...unlessAllowed(WAIVER, context.allow, message, otherwise));
  round.warnings.push(`These NetworkPolicies are enforced from now on: ${policies.join(', ')}.`);
}
