import type { NodeState } from '../cluster/observed.ts';
import { CONTROL_PLANE_TAINT, type NodeMarks } from '../render/node.ts';

/** Present while the cordon is garboard's, so that an operator's own is never lifted. */
const CORDON = 'garboard/cordon';
const DRAIN = 'garboard/drain';

export interface ApiNode {
  metadata: {
    name: string;
    resourceVersion: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec: { unschedulable?: boolean; taints?: { key: string }[] };
  status: { conditions?: { type: string; status: string; message?: string }[]; nodeInfo?: { kubeletVersion: string } };
}

export function nodeStateOf({ metadata, spec, status }: ApiNode): NodeState {
  const ready = status.conditions?.find(({ type }) => type === 'Ready');
  return {
    ready: ready?.status === 'True',
    reason: ready?.status === 'True' ? undefined : ready?.message,
    kubeletVersion: status.nodeInfo?.kubeletVersion.replace(/^v/, '') ?? '',
    labels: metadata.labels ?? {},
    taintKeys: (spec.taints ?? []).map(({ key }) => key),
    cordonedBy: spec.unschedulable ? (metadata.annotations?.[CORDON] ? 'garboard' : 'operator') : undefined,
    drained: spec.unschedulable === true && metadata.annotations?.[DRAIN] === 'drained',
    hasDrainNotes: metadata.annotations?.[DRAIN] !== undefined,
  };
}

export function marksPatch(node: ApiNode, { labels, tainted }: NodeMarks): object {
  const { taintKeys, cordonedBy } = nodeStateOf(node);
  const retaints = taintKeys.includes(CONTROL_PLANE_TAINT.key) !== tainted;
  const others = (node.spec.taints ?? []).filter(({ key }) => key !== CONTROL_PLANE_TAINT.key);
  return {
    // Taints are replaced as a list, so a change that someone else made meanwhile must fail the patch.
    metadata: {
      labels,
      annotations: { [CORDON]: null, [DRAIN]: null },
      ...(retaints && { resourceVersion: node.metadata.resourceVersion }),
    },
    spec: {
      ...(retaints && { taints: tainted ? [...others, CONTROL_PLANE_TAINT] : others }),
      ...(cordonedBy === 'garboard' && { unschedulable: null }),
    },
  };
}

export function cordonPatch(node: ApiNode, progress: 'draining' | 'drained'): object {
  const annotations = { [DRAIN]: progress, ...(!node.spec.unschedulable && { [CORDON]: 'true' }) };
  return { metadata: { annotations }, spec: { unschedulable: true } };
}
