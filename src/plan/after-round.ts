import { knownCluster } from '../cluster/known-cluster.ts';
import type { Observed } from '../cluster/observed.ts';
import { applyEffect } from './actions.ts';
import type { Step } from './core/step.ts';

/** The observation that is expected after a round. The given one is left as it is. */
export function afterRound(observed: Observed, steps: Step[], siteName: string): Observed {
  const next: Observed = {
    ...observed,
    hosts: { ...observed.hosts },
    etcd: observed.etcd && { ...observed.etcd },
    api: observed.api && { ...observed.api, nodes: { ...observed.api.nodes }, objects: { ...observed.api.objects } },
  };
  for (const { host, action } of steps) applyEffect(action, host ?? '', next);
  const known = knownCluster(next.hosts, siteName, next.rememberedUid);
  next.cluster = !known?.record && observed.cluster?.isRebuilt ? observed.cluster : known;
  if (known?.record) next.foreign = undefined;
  const isRebuilt = next.cluster?.record?.epoch !== observed.cluster?.record?.epoch;
  const stops = steps.some(({ action }) => action.kind === 'stop-units');
  if (isRebuilt || (stops && !Object.values(next.hosts).some(({ units }) => units.etcd?.healthy)))
    next.etcd = undefined;
  // Restored data is taken to hold the same Nodes and objects, but none of them is known to be healthy.
  if (isRebuilt && next.api)
    next.api.nodes = Object.fromEntries(
      Object.entries(next.api.nodes).map(([name, node]) => [name, { ...node, ready: false }]),
    );
  return next;
}
