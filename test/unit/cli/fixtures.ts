import type { Action } from '../../../src/plan/core/step.ts';
import type { Plan, PlannedStep } from '../../../src/plan/forecast.ts';

export function step(host: string | null, summary: string, action: Action, more: Partial<PlannedStep> = {}) {
  return { id: `${host ?? 'cluster'}:${action.kind}`, host, summary, action, needs: [], allow: [], round: 1, ...more };
}

export function planOf(parts: Partial<Plan>): Plan {
  return { cluster: 'uid', steps: [], warnings: [], refusals: [], unreachable: [], ...parts };
}
