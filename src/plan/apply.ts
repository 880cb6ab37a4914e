import type { Observed } from '../cluster/observed.ts';
import { planAddons } from './addons.ts';
import { planBackupTrials } from './backup-trial.ts';
import { CA_EXPIRED, hasLapsed } from './cluster-checks.ts';
import { forecast, type Plan, requireKnownLimit } from './forecast.ts';
import { problemsFor, withProblems } from './health/verdict.ts';
import { planRound } from './ladder.ts';
import { planForgottenJob } from './maintain.ts';
import type { Request } from './situation.ts';
import type { Round } from './step.ts';
import { planMountWaits, planStorage } from './storage/rungs.ts';
import { checkVersions, planHop, planTurn } from './upgrade.ts';

/** The next round of `apply`, the one command that founds a cluster or changes its versions. */
export function planApplyRound(request: Request, observed: Observed): Round {
  return planRound(request, observed, {
    founds: true,
    // No certificate that apply could issue would be accepted.
    check: (situation) => (hasLapsed(situation) && !observed.api ? [CA_EXPIRED] : checkVersions(situation)),
    first: planTurn,
    last(situation, stage, round) {
      planStorage(situation, round);
      if (round.isOpen) planHop(situation, stage, round);
      if (round.isOpen) planForgottenJob(situation, stage, round);
      if (round.isOpen) planAddons(situation, round);
      if (round.isOpen) planMountWaits(situation, round);
      if (round.isOpen) planBackupTrials(situation, round);
    },
  });
}

/** All that `apply` would do. */
export function planApply(request: Request, observed: Observed): Plan {
  requireKnownLimit(request, observed);
  const plan = forecast(planApplyRound, request, observed);
  return plan.steps.length + plan.refusals.length > 0 ? plan : withProblems(plan, problemsFor(request, observed));
}
