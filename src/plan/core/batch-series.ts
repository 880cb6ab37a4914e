import type { ClusterRecord } from '../../cluster/record.ts';
import { remembered } from '../../util/memo.ts';
import type { Step } from './step.ts';

// Planning a round looks at every host, so rounds for each batch would grow with the square of the hosts. Workers do not
// depend on each other, so a forecast plans many batches as one, and deals the steps out here. A run plans each anew.

/** What a batch writes to the core hosts' record in one of its rounds. */
export interface BatchUpdate {
  change: Partial<ClusterRecord>;
  summary: string;
}

/**
 * The steps of each batch, from those for all as one. Each gets every step on another host, such as the records. What
 * a step needs of an earlier batch is left out, since an earlier round has done it.
 */
export function dealOut(steps: Step[], batches: string[][]): Step[][] {
  const batchOfHost = new Map(batches.flatMap((hosts, index) => hosts.map((name) => [name, index])));
  const batchOfStep = new Map(steps.map(({ id, host }) => [id, batchOfHost.get(host ?? '')]));
  const dealt = batches.map((): Step[] => []);
  for (const step of steps) {
    const needsByBatch = new Map<number | undefined, string[]>();
    for (const id of step.needs) remembered(needsByBatch, batchOfStep.get(id), () => []).push(id);
    const own = batchOfStep.get(step.id);
    for (const index of own === undefined ? batches.keys() : [own])
      dealt[index]?.push({ ...step, needs: [index, undefined].flatMap((key) => needsByBatch.get(key) ?? []) });
  }
  return dealt;
}

/** The same steps, with those that write the record made to write this update as that serial. */
export function withUpdate(steps: Step[], { change, summary }: BatchUpdate, serial: number): Step[] {
  return steps.map((step) => {
    const { action } = step;
    if (action.kind !== 'write-record' || !action.record.cluster) return step;
    const cluster = { ...action.record.cluster, ...change, serial };
    return { ...step, summary, action: { ...action, record: { ...action.record, cluster } } };
  });
}
