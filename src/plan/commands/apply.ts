import { adoptionIn } from '../../cluster/in-progress.ts';
import type { Observed } from '../../cluster/observed.ts';
import { planCatchUp } from '../absent/catch-up.ts';
import { checkAdoption, checkConsent, checkObstacles } from '../adoption/checks.ts';
import { planDefaults, planLeftovers } from '../adoption/finish.ts';
import { planNotes, planPreparation, planUndoReversal } from '../adoption/prepare.ts';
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
    planLeftovers,
    planStorage,
    planUpgradeStep,
    planForgottenJob,
    planAddons,
    planMountWaits,
    planBackupTrials,
  ),
];

/** The shared phases move each component, since a predecessor counts as its unit. */
const ADOPTION: Phase[] = [
  refusing(checkAdoption),
  ...CHECK,
  refusing(checkConsent),
  { plan: planUndoReversal },
  { plan: planNotes },
  { plan: planPreparation },
  ...PREPARE,
  ...RECONCILE,
  ...onceSettled(planDefaults),
];

/** `further` are the phases of a command that does all that `apply` does, and more. */
export function planApplyRound(request: Request, observed: Observed, further: Phase[] = []): Round {
  const refusals = checkObstacles(observed);
  if (refusals.length > 0) return { steps: [], refusals, warnings: [] };
  const adopts = adoptionIn(observed.cluster?.record) !== undefined;
  return adopts
    ? planRound({ ...request, adopts }, observed, ADOPTION)
    : planRound(request, observed, [...PHASES, ...further]);
}

/** All that `apply` would do. */
export function planApply(request: Request, observed: Observed): Plan {
  requireKnownLimit(request, observed);
  const plan = forecast(planApplyRound, request, observed);
  return plan.steps.length + plan.refusals.length > 0 ? plan : withProblems(plan, problemsFor(request, observed));
}
