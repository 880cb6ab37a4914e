import { GarboardError } from '../errors/error.ts';
import { unsettledIn } from '../observe/reading-scope.ts';
import { NOT_BOOTSTRAPPED } from '../plan/core/context.ts';
import { mayAllPass } from '../plan/health/problem.ts';
import { problemsFor } from '../plan/verdict.ts';
import { RELEASE } from '../util/release.ts';
import type { StepContext } from './context.ts';
import { awaitInStep } from './step-wait.ts';

/** Routes, rules and load balancers follow a change within seconds. */
const MAX_WAIT_SECONDS = 60;

/** Ends once no problem is left that may pass by itself. The loop then judges what remains. */
export function awaitHealth(context: StepContext): Promise<void> {
  const { site, observer } = context;
  const wait = { goal: 'the cluster to be healthy', seconds: Math.min(site.timeouts.wait, MAX_WAIT_SECONDS) };
  return awaitInStep(context, wait, async () => {
    const workers = observer.latest && new Set(unsettledIn(observer.latest));
    const problems = problemsFor(
      { site, allow: [], release: RELEASE, fresh: NOT_BOOTSTRAPPED },
      await observer.observe('all', { workers }),
    );
    return mayAllPass(problems) ? problems.map(({ message }) => message).join('; ') : undefined;
  }).catch((error: unknown) => {
    if (!(error instanceof GarboardError) || error.code !== 'timeout') throw error;
  });
}
