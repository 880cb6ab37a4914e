import type { Taint } from '../cluster/node-layers.ts';
import type { NodeState } from '../cluster/observed.ts';
import { type LabelsAndTaints, withLabelsAndTaints } from '../render/node.ts';
import { same } from '../util/compare.ts';

/** Present while the cordon is garboard's, so that an operator's own is never lifted. */
const CORDON = 'garboard/cordon';
const DRAIN = 'garboard/drain';
const OWNED = 'garboard/owned';
const PRESSURES = ['DiskPressure', 'MemoryPressure', 'PIDPressure'];

export interface ApiNode {
  metadata: {
    name: string;
    resourceVersion: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec: { podCIDRs?: string[]; unschedulable?: boolean; taints?: Taint[] };
  status: { conditions?: { type: string; status: string; message?: string }[]; nodeInfo?: { kubeletVersion: string } };
}

export function nodeStateOf({ metadata, spec, status }: ApiNode): NodeState {
  const ready = status.conditions?.find(({ type }) => type === 'Ready');
  const pressures = PRESSURES.filter((type) =>
    status.conditions?.some((each) => each.type === type && each.status === 'True'),
  );
  return {
    ...(pressures.length > 0 && { pressures }),
    ready: ready?.status === 'True',
    reason: ready?.status === 'True' ? undefined : ready?.message,
    kubeletVersion: status.nodeInfo?.kubeletVersion.replace(/^v/, '') ?? '',
    podRanges: spec.podCIDRs,
    labels: metadata.labels ?? {},
    taints: spec.taints ?? [],
    taintKeys: (spec.taints ?? []).map(({ key }) => key),
    owned: metadata.annotations?.[OWNED]?.split(','),
    cordonedBy: spec.unschedulable ? (metadata.annotations?.[CORDON] ? 'garboard' : 'operator') : undefined,
    drained: spec.unschedulable === true && metadata.annotations?.[DRAIN] === 'drained',
    hasDrainNotes: metadata.annotations?.[DRAIN] !== undefined,
  };
}

export function labelsAndTaintsPatch(node: ApiNode, labelsAndTaints: LabelsAndTaints): object {
  const state = nodeStateOf(node);
  const { labels, taints } = withLabelsAndTaints(state, labelsAndTaints);
  const gone = Object.keys(state.labels).filter((key) => !Object.hasOwn(labels, key));
  const retaints = !same(taints, state.taints);
  return {
    // Taints are replaced as a list, so a change that someone else made meanwhile must fail the patch.
    metadata: {
      labels: { ...Object.fromEntries(gone.map((key) => [key, null])), ...labelsAndTaints.labels },
      annotations: { [CORDON]: null, [DRAIN]: null, [OWNED]: labelsAndTaints.owned.join(',') || null },
      ...(retaints && { resourceVersion: node.metadata.resourceVersion }),
    },
    spec: { ...(retaints && { taints }), ...(state.cordonedBy === 'garboard' && { unschedulable: null }) },
  };
}

export const labelsPatch = (labels: LabelsAndTaints['labels'], owned: string[]): object => ({
  metadata: { labels, annotations: { [OWNED]: owned.join(',') || null } },
});

export function cordonPatch(node: ApiNode, progress: 'draining' | 'drained'): object {
  const annotations = { [DRAIN]: progress, ...(!node.spec.unschedulable && { [CORDON]: 'true' }) };
  return { metadata: { annotations }, spec: { unschedulable: true } };
}
