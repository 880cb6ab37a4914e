import type { FetchEvent } from '../artifacts/progress.ts';
import type { Step } from '../plan/core/step.ts';

export type RunEvent =
  | { type: 'observing' }
  /** A host's daemon has the lock, or another run for which this one waits. */
  | { type: 'lock-waiting'; reason: string }
  | { type: 'fetch'; fetch: FetchEvent }
  | { type: 'round'; number: number; steps: Step[] }
  | { type: 'step-started'; step: Step }
  /** `reason` reads as a sentence, and is sent when it changes. */
  | { type: 'step-waiting'; step: Step; reason: string }
  | { type: 'step-progress'; step: Step; bytes: number; total: number }
  /** The end of what an operator's command printed. */
  | { type: 'step-output'; step: Step; text: string }
  | { type: 'step-done'; step: Step; ms: number }
  | { type: 'step-failed'; step: Step; error: unknown };
