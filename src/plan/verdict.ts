import type { Observed } from '../cluster/observed.ts';
import { planContextOf, type Request } from './core/context.ts';
import type { Plan, PlannedStep } from './forecast.ts';
import type { HealthProblem } from './health/problem.ts';
import { problemsOf } from './health/problems.ts';

export const HEALTH_WAIT: PlannedStep = {
  id: 'await-health',
  host: null,
  summary: 'wait for the cluster to be healthy',
  needs: [],
  allow: [],
  action: { kind: 'await-health' },
  round: 1,
};

/** What `status` would say now. `--limit` narrows the work, and not what counts as healthy. */
export const problemsFor = (request: Request, observed: Observed): HealthProblem[] =>
  problemsOf(planContextOf({ ...request, limit: undefined }, observed));

/** For a plan of `apply` that has no step. With problems it gets a wait, so that an empty plan means a healthy cluster. */
export const withProblems = (plan: Plan, problems: HealthProblem[]): Plan => ({
  ...plan,
  problems: problems.map(({ message }) => message),
  steps: problems.length > 0 && plan.unreachable.length === 0 ? [HEALTH_WAIT] : [],
});
