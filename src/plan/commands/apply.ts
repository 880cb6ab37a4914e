import type { Observed } from '../../cluster/observed.ts';
import { CA_EXPIRED, hasExpired } from '../checks/cluster-checks.ts';
import type { Request } from '../core/context.ts';
import type { Round } from '../core/step.ts';
import { forecast, type Plan, requireKnownLimit } from '../forecast.ts';
import { planBackupTrials } from '../hosts/backup-trial.ts';
import { planAddons } from '../objects/addons.ts';
import { planRound } from '../phases.ts';
import { planMountWaits, planStorage } from '../storage/phases.ts';
import { problemsFor, withProblems } from '../verdict.ts';
import { planForgottenJob } from './maintain.ts';
import { checkVersions, planTurn, planUpgradeStep } from './upgrade.ts';

/** The next round of `apply`, the one command that bootstraps a cluster or changes its versions. */
export function planApplyRound(request: Request, observed: Observed): Round {
  return planRound(request, observed, {
    bootstraps: true,
    // No certificate that apply could issue would be accepted.
    check: (context) => (hasExpired(context) && !observed.api ? [CA_EXPIRED] : checkVersions(context)),
    first: planTurn,
    last(context, desiredState, round) {
      planStorage(context, round);
      if (round.isOpen) planUpgradeStep(context, desiredState, round);
      if (round.isOpen) planForgottenJob(context, desiredState, round);
      if (round.isOpen) planAddons(context, round);
      if (round.isOpen) planMountWaits(context, round);
      if (round.isOpen) planBackupTrials(context, round);
    },
  });
}

/** All that `apply` would do. */
export function planApply(request: Request, observed: Observed): Plan {
  requireKnownLimit(request, observed);
  const plan = forecast(planApplyRound, request, observed);
  return plan.steps.length + plan.refusals.length > 0 ? plan : withProblems(plan, problemsFor(request, observed));
}
