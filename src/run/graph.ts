import type { Step } from '../plan/core/step.ts';

export interface StepFailure {
  step: Step;
  error: unknown;
}

/** Hosts take turns, so that a run's connections and processes do not grow with the cluster. */
export interface Turns {
  /** The host whose turn a step needs, if any. */
  hostOf: (step: Step) => string | undefined;
  atOnce: number;
}

/**
 * Runs each step as soon as all that it needs has succeeded. A failure holds back only what depends on it. A host keeps
 * its turn for as long as it has a step that can run, so that it is logged in to and locked once for all of them.
 */
export async function runGraph(
  steps: Step[],
  run: (step: Step) => Promise<void>,
  { hostOf, atOnce }: Turns,
): Promise<StepFailure[]> {
  const dependents = dependentsOf(steps);
  const unmet = new Map(steps.map((step) => [step, step.needs.length]));
  const failures: StepFailure[] = [];
  const running = new Map<string | undefined, number>([[undefined, 0]]);
  const queued = new Map<string | undefined, Step[]>();
  const started: Promise<void>[] = [];

  function start(step: Step): void {
    const host = hostOf(step);
    running.set(host, (running.get(host) ?? 0) + 1);
    started.push(attempt(step, host));
  }
  function offer(step: Step): void {
    const host = hostOf(step);
    if (running.has(host) || running.size <= atOnce) start(step);
    else queued.set(host, [...(queued.get(host) ?? []), step]);
  }
  function leave(host: string | undefined): void {
    running.set(host, (running.get(host) ?? 0) - 1);
    if (host === undefined || running.get(host) !== 0) return;
    running.delete(host);
    const [[next, waiting] = []] = queued;
    queued.delete(next);
    waiting?.forEach(start);
  }
  async function attempt(step: Step, host: string | undefined): Promise<void> {
    const isDone = await run(step).then(
      () => true,
      (error: unknown) => void failures.push({ step, error }),
    );
    for (const next of isDone ? (dependents.get(step.id) ?? []) : []) {
      unmet.set(next, (unmet.get(next) ?? 0) - 1);
      if (unmet.get(next) === 0) offer(next);
    }
    leave(host);
  }

  for (const step of steps) if (step.needs.length === 0) offer(step);
  // The list grows while it is read.
  for (const step of started) await step;
  return failures;
}

/** Checked before anything starts: a planner lists a step after all that it needs, and only once. */
function dependentsOf(steps: Step[]): Map<string, Step[]> {
  const dependents = new Map<string, Step[]>();
  for (const step of steps) {
    if (dependents.has(step.id) || !step.needs.every((need) => dependents.has(need)))
      throw new Error(`step ${step.id} is repeated, or comes before a step that it needs`);
    for (const need of step.needs) dependents.get(need)?.push(step);
    dependents.set(step.id, []);
  }
  return dependents;
}
