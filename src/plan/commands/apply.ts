import type { Observed } from '../../cluster/observed.ts';
import { planCatchUp } from '../absent/catch-up.ts';
import { CA_EXPIRED, hasExpired } from '../checks/cluster-checks.ts';
import type { Request } from '../core/context.ts';
import type { Round } from '../core/step.ts';
import { forecast, type Plan, requireKnownLimit } from '../forecast.ts';
import { planBackupTrials } from '../hosts/backup-trial.ts';
import { planAddons } from '../objects/addons.ts';
import { CHECK, onceSettled, type Phase, PREPARE, planRound, RECONCILE, refusing } from '../phases.ts';
import { planMountWaits, planStorage } from '../storage/phases.ts';
import { problemsFor, withProblems } from '../verdict.ts';
import { planForgottenJob } from './maintain.ts';
import { checkVersions, planChangedTarget, planUpgradeStep } from './upgrade.ts';

/** `apply` is the one command that bootstraps a cluster or changes its versions. */
const PHASES: Phase[] = [
  ...CHECK,
  // No certificate that apply could issue would be accepted.
  refusing((context) => (hasExpired(context) && !context.observed.api ? CA_EXPIRED : checkVersions(context))),
  ...PREPARE,
  { plan: planChangedTarget },
  ...RECONCILE,
  ...onceSettled(
    planCatchUp,
    planStorage,
    planUpgradeStep,
    planForgottenJob,
    planAddons,
    planMountWaits,
    planBackupTrials,
  ),
];

export const planApplyRound = (request: Request, observed: Observed): Round => planRound(request, observed, PHASES);

/** All that `apply` would do. */
export function planApply(request: Request, observed: Observed): Plan {
  requireKnownLimit(request, observed);
  const plan = forecast(planApplyRound, request, observed);
  return plan.steps.length + plan.refusals.length > 0 ? plan : withProblems(plan, problemsFor(request, observed));
}
