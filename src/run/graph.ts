import type { Step } from '../plan/core/step.ts';

export interface StepFailure {
  step: Step;
  error: unknown;
}

/** Runs each step as soon as all that it needs has succeeded. A failure holds back only what depends on it. */
export async function runGraph(steps: Step[], run: (step: Step) => Promise<void>): Promise<StepFailure[]> {
  const outcomes = new Map<string, Promise<boolean>>();
  const failures: StepFailure[] = [];
  const attempt = async (step: Step, needs: Promise<boolean>[]): Promise<boolean> => {
    if ((await Promise.all(needs)).includes(false)) return false;
    try {
      await run(step);
      return true;
    } catch (error) {
      failures.push({ step, error });
      return false;
    }
  };
  // Checked before anything starts: a planner lists a step after all that it needs, and only once.
  const listed = new Set<string>();
  for (const { id, needs } of steps) {
    if (listed.has(id) || !needs.every((need) => listed.has(need)))
      throw new Error(`step ${id} is repeated, or comes before a step that it needs`);
    listed.add(id);
  }
  for (const step of steps)
    outcomes.set(
      step.id,
      attempt(
        step,
        step.needs.flatMap((id) => outcomes.get(id) ?? []),
      ),
    );
  await Promise.all(outcomes.values());
  return failures;
}
