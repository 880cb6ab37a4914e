/** One reason why a cluster is degraded. */
export interface HealthProblem {
  message: string;
  /** It often ends by itself within seconds of a change. */
  mayPass?: true;
}

/** Leaves out those whose condition did not hold. */
export const problemsAmong = (candidates: unknown[]): HealthProblem[] =>
  candidates.flatMap((each) => (typeof each === 'string' && each ? { message: each } : []));

export const passing = (problems: HealthProblem[]): HealthProblem[] =>
  problems.map((each) => ({ ...each, mayPass: true }));

export const mayAllPass = (problems: HealthProblem[]): boolean =>
  problems.length > 0 && problems.every(({ mayPass }) => mayPass);
