import { isNode } from '../../schema/roles.ts';
import { planContextOf } from '../core/context.ts';
import type { Planner } from '../forecast.ts';
import { planRound } from '../phases.ts';
import { planRecords } from '../record/records.ts';

/** Like a defragmentation, it changes nothing that the site file describes. */
export function imageLoadPlanner(name: string): Planner {
  return (request, observed) =>
    planRound({ ...request, limit: [] }, observed, {
      only: true,
      first(context, desiredState, round) {
        const { record, runId } = context;
        if (record?.lastRun === runId) return;
        const { live, inScope } = planContextOf(request, observed);
        const nodes = live.filter((host) => isNode(host) && inScope(host));
        const down = nodes.filter(({ state }) => state.record?.uid !== context.uid || !state.units.containerd?.healthy);
        for (const host of down) {
          const fix = 'Run garboard apply first, or name the other Nodes with --limit.';
          round.refuse({ code: 'hosts-missing', message: `${host.name} does not run the cluster's containerd`, fix });
        }
        const after = nodes.map((host) =>
          round.add({
            verb: 'import',
            host: host.name,
            summary: `load and pin the images of ${name}`,
            action: { kind: 'import-archive' },
          }),
        );
        planRecords(context, desiredState, round, { change: { lastRun: runId }, summary: 'record the run', after });
      },
    });
}
