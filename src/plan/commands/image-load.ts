import { isNode } from '../../schema/roles.ts';
import { type PlanContext, planContextOf, withNoHostInScope } from '../core/context.ts';
import { RoundBuilder } from '../core/round-builder.ts';
import type { Planner } from '../forecast.ts';
import { CHECK, PREPARE, planRound, REQUIRE_CLUSTER } from '../phases.ts';
import { planRecords } from '../record/records.ts';

/** Like a defragmentation, it changes nothing that the site file describes. */
export function imageLoadPlanner(name: string): Planner {
  return (request, observed) =>
    planRound(withNoHostInScope(request), observed, [
      REQUIRE_CLUSTER,
      ...CHECK,
      ...PREPARE,
      { plan: (context, round) => planImageLoad(context, round, name, planContextOf(request, observed)) },
    ]);
}

/** `limited` has the run's own --limit, which chooses the Nodes. */
function planImageLoad(context: PlanContext, round: RoundBuilder, name: string, limited: PlanContext): void {
  const { record, runId } = context;
  if (record?.lastRun === runId) return;
  const { live, inScope } = limited;
  const nodes = live.filter((host) => isNode(host) && inScope(host));
  const down = nodes.filter(({ state }) => state.record?.uid !== context.uid || !state.units.containerd?.healthy);
  for (const host of down) {
    const fix = 'Run garboard apply first, or name the other Nodes with --limit.';
    round.refuse({ code: 'hosts-missing', message: `${host.name} is not running the cluster's containerd`, fix });
  }
  const after = nodes.map((host) =>
    round.add({
      verb: 'import',
      host: host.name,
      summary: `load and pin the images of ${name}`,
      action: { kind: 'import-archive' },
    }),
  );
  planRecords(context, round, { change: { lastRun: runId }, summary: 'record that the images are loaded', after });
}
