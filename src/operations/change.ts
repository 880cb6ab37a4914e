import { randomUUID } from 'node:crypto';
import { hostname, userInfo } from 'node:os';
import { withRealWorld } from '../observe/real-world.ts';
import { planApplyRound } from '../plan/apply.ts';
import { planResetRound } from '../plan/reset.ts';
import type { RunEvent } from '../run/events.ts';
import type { Approve, Outcome } from '../run/loop.ts';
import { execute, type RunSpec } from '../run/run.ts';
import type { LoadedSite } from '../site/load.ts';
import { type PlanOptions, requestOf } from './options.ts';

export interface ChangeOptions extends PlanOptions {
  approve: Approve;
  onEvent?: (event: RunEvent) => void;
}

/** Converges the cluster on the site. Throws a GarboardError if it is locked or a step fails. */
export function apply(loaded: LoadedSite, options: ChangeOptions): Promise<Outcome> {
  return change('apply', loaded, options, { planner: planApplyRound, builds: true });
}

/** Takes garboard off the hosts. It needs the waiver `destroy-cluster`. */
export async function reset(loaded: LoadedSite, options: Omit<ChangeOptions, 'limit'>): Promise<Outcome> {
  const outcome = await change('reset', loaded, options, { planner: planResetRound, builds: false });
  // Silent hosts got past the planner only because the operator gave them up.
  return outcome.status === 'incomplete' ? { ...outcome, status: 'done' } : outcome;
}

async function change(
  verb: string,
  loaded: LoadedSite,
  options: ChangeOptions,
  kind: Pick<RunSpec, 'planner' | 'builds'>,
): Promise<Outcome> {
  const { site, allow, limit } = requestOf(loaded.site, options);
  const { approve, onEvent, signal } = options;
  const holder = {
    runId: randomUUID(),
    operator: `${process.env.SUDO_USER ?? userInfo().username}@${hostname()}`,
    command: [
      verb,
      ...allow.map((waiver) => `--allow ${waiver}`),
      ...(limit ?? []).map((name) => `--limit ${name}`),
    ].join(' '),
    since: new Date().toISOString(),
  };
  return withRealWorld(loaded, { signal, onFetch: (fetch) => onEvent?.({ type: 'fetch', fetch }) }, (world) =>
    execute(world, { ...kind, site, allow, limit, holder, approve, onEvent }),
  );
}
