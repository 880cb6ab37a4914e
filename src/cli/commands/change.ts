import type { ExitCode } from '../../errors/exit.ts';
import { apply, reset } from '../../operations/change.ts';
import { whyClusterMoved, whySiteMoved } from '../../plan/saved-plan.ts';
import type { Outcome } from '../../run/loop.ts';
import { type Change, type ChangeFlags, carryOut } from '../shared/carry-out.ts';
import { loadWith } from '../shared/load.ts';
import { readSavedPlan } from '../shared/saved-plan-file.ts';
import { withTimeline } from '../shared/timeline.ts';

interface ApplyFlags extends ChangeFlags {
  limit?: string[];
  plan?: string;
  timeline?: string;
}

export async function applyCommand(files: string[], options: ApplyFlags): Promise<ExitCode> {
  const loaded = await loadWith(files, options);
  const saved = options.plan === undefined ? undefined : await readSavedPlan(options.plan);
  const [allow, limit] = [[...(saved?.allow ?? []), ...(options.allow ?? [])], saved?.limit ?? options.limit];
  const moved = saved && whySiteMoved(saved, loaded.site);
  const stale: Outcome = {
    status: 'refused',
    ran: [],
    plan: { cluster: saved?.cluster ?? null, steps: [], warnings: [], unreachable: [], refusals: moved ? [moved] : [] },
  };
  const run: Change['run'] = async (hooks) => (moved ? stale : apply(loaded, { ...hooks, allow, limit }));
  return carryOut(options, {
    run: options.timeline === undefined ? run : withTimeline(options.timeline, `apply of ${loaded.site.name}`, run),
    review: saved && ((plan) => whyClusterMoved(saved, plan)),
    question: 'Apply this plan?',
    done: limit ? `The changes to ${limit.join(', ')} are done.` : `The cluster ${loaded.site.name} is healthy.`,
    idle: limit ? `No changes to ${limit.join(', ')}.` : `No changes. The cluster ${loaded.site.name} is healthy.`,
  });
}

export async function resetCommand(files: string[], options: ChangeFlags): Promise<ExitCode> {
  const loaded = await loadWith(files, options);
  return carryOut(options, {
    run: (hooks) => reset(loaded, { ...hooks, allow: options.allow }),
    question: `Destroy the cluster ${loaded.site.name}?`,
    done: `The cluster ${loaded.site.name} was destroyed.`,
    idle: `Nothing to reset: cluster ${loaded.site.name} was not found on any host.`,
  });
}
