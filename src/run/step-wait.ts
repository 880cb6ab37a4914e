import type { UnitName } from '../cluster/units.ts';
import { GarboardError } from '../errors/error.ts';
import type { StepContext } from './context.ts';
import { type Wait, waitUntil } from './wait.ts';

export function awaitInStep(
  { world, site, step, emit }: StepContext,
  wait: Pick<Wait, 'goal'> & Partial<Wait>,
  attempt: () => Promise<string | undefined>,
): Promise<void> {
  return waitUntil(
    world,
    { seconds: site.timeouts.wait, onReason: (reason) => emit({ type: 'step-waiting', step, reason }), ...wait },
    attempt,
  );
}

/** Adds what can be found out to a wait that ran out, or to a unit that keeps exiting. */
export async function withEvidence(work: Promise<void>, gather: () => Promise<string>): Promise<void> {
  try {
    await work;
  } catch (error) {
    if (!(error instanceof GarboardError) || !['timeout', 'unit-crashing'].includes(error.code)) throw error;
    throw new GarboardError(error.code, error.message, {
      fix: error.fix,
      evidence: await gather().catch(() => undefined),
    });
  }
}

export const withLog = ({ host, name }: StepContext, unit: UnitName, work: Promise<void>): Promise<void> =>
  withEvidence(work, async () => `Last lines of ${unit} on ${name}:\n${await host().unitLog(unit)}`);

const CRASHES = 3;

/** Returns a check that throws once systemd has had to restart the unit several times since the first reading. */
export function crashDetector(unit: UnitName): (restarts: number) => void {
  let first: number | undefined;
  return (restarts) => {
    first = Math.min(first ?? restarts, restarts);
    if (restarts - first < CRASHES) return;
    throw new GarboardError('unit-crashing', `${unit} keeps exiting`, {
      fix: 'Fix the cause, and run the command again.',
    });
  };
}
