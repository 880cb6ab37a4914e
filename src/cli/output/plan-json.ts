import { fileChangesOf, objectChangesOf } from '../../plan/core/step.ts';
import type { Plan } from '../../plan/forecast.ts';
import { restartOf } from './plan-impact.ts';
import { diffOf, objectDiffOf } from './plan-text.ts';

/** The public form of a plan. Actions stay out of it: they are the runner's, and may change between releases. */
export function planJson({ cluster, steps, warnings, refusals, unreachable, problems = [] }: Plan): object {
  return {
    cluster,
    steps: steps.map((step) => ({
      id: step.id,
      host: step.host,
      summary: step.summary,
      needs: step.needs,
      round: step.round,
      allow: step.allow,
      restarts: restartOf(step) ?? null,
      files: fileChangesOf(step).map((change) => ({
        path: change.file.path,
        reason: change.reason,
        diff: change.reason === 'new' ? null : diffOf(change).join('\n') || null,
      })),
      ...(objectChangesOf(step).length > 0 && {
        objects: objectChangesOf(step).map((change) => ({
          object: change.object,
          reason: change.reason,
          diff: change.reason === 'new' ? null : objectDiffOf(change).join('\n') || null,
        })),
      }),
    })),
    warnings,
    refusals,
    unreachable,
    problems,
  };
}
