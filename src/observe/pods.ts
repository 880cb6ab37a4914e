import type { Observed } from '../cluster/observed.ts';
import { nodesEvictedBy } from '../plan/core/pod-data.ts';
import type { Step } from '../plan/core/step.ts';
import type { Observer } from './observer.ts';

/** Plans, and if the steps evict, reads the pods of those Nodes. Only pods with data can change the plan. */
export async function withPods<Planned extends { steps: Step[] }>(
  observer: Observer,
  observed: Observed,
  plan: () => Planned,
): Promise<Planned> {
  const planned = plan();
  const nodes = nodesEvictedBy(planned.steps);
  if (nodes.length === 0) return planned;
  const hasData = (): boolean => Boolean(observed.api?.podsWithData?.length);
  const hadData = hasData();
  await observer.readPods(observed, nodes);
  return hadData || hasData() ? plan() : planned;
}
