import {
  type LayeredHost,
  type LayeredSite,
  labelsOf,
  layersOf,
  type Taint,
  taintId,
  taintsOf,
} from '../cluster/node-layers.ts';
import type { NodeState } from '../cluster/observed.ts';
import { isControlPlane, isWorker } from '../schema/roles.ts';
import type { SiteHost } from '../schema/site.ts';
import { same } from '../util/compare.ts';

type HasRoles = Pick<SiteHost, 'roles'>;

export const CONTROL_PLANE_TAINT = { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' };

/** What garboard sets on a Node through the API. */
export interface LabelsAndTaints {
  /** A null label is absent. */
  labels: Record<string, string | null>;
  /** Whether it has the control-plane taint. */
  tainted: boolean;
  taints: Taint[];
  /** The site file's labels and taints, as the Node notes them, so that only those are ever taken off. */
  owned: string[];
}

export const isTainted = (host: HasRoles): boolean => isControlPlane(host) && !isWorker(host);

export function renderLabelsAndTaints(site: LayeredSite, host: HasRoles & LayeredHost): LabelsAndTaints {
  const layers = layersOf(site, host);
  const [own, taints] = [labelsOf(layers).all, taintsOf(layers)];
  const labels = {
    'node-role.kubernetes.io/control-plane': isControlPlane(host) ? '' : null,
    'node-role.kubernetes.io/worker': isWorker(host) ? '' : null,
    ...own,
  };
  return { labels, tainted: isTainted(host), taints, owned: [...Object.keys(own), ...taints.map(taintId)] };
}

type NodeLabelsAndTaints = Required<Pick<NodeState, 'labels' | 'taints' | 'taintKeys' | 'owned'>>;

/** The Node's labels and taints once it has those of the site. Other people's stay. */
export function withLabelsAndTaints(
  node: NodeState | undefined,
  labelsAndTaints: LabelsAndTaints,
): NodeLabelsAndTaints {
  const former = node?.owned ?? [];
  const kept = Object.entries(node?.labels ?? {}).filter(([key]) => !former.includes(key));
  const labels = Object.entries({ ...Object.fromEntries(kept), ...labelsAndTaints.labels }).filter(
    (entry): entry is [string, string] => entry[1] !== null,
  );
  const wanted: Taint[] = [...(labelsAndTaints.tainted ? [CONTROL_PLANE_TAINT] : []), ...labelsAndTaints.taints];
  const isOurs = (taint: Taint): boolean =>
    taint.key === CONTROL_PLANE_TAINT.key || [...former, ...labelsAndTaints.owned].includes(taintId(taint));
  const taints = [...(node?.taints ?? []).filter((taint) => !isOurs(taint)), ...wanted];
  return {
    labels: Object.fromEntries(labels),
    taints,
    taintKeys: taints.map(({ key }) => key),
    owned: labelsAndTaints.owned,
  };
}

const taintText = ({ key, value, effect }: Taint): string => `${key}${value ? `=${value}` : ''}:${effect}`;

/** Such as `+tier=infra` and `-tier=infra:NoSchedule`. */
export function labelAndTaintChanges(node: NodeState | undefined, labelsAndTaints: LabelsAndTaints): string[] {
  const textsOf = ({ labels = {}, taints = [] }: Partial<NodeLabelsAndTaints> = {}): string[] => [
    ...Object.entries(labels).map(([key, value]) => `${key}=${value}`),
    ...taints.map(taintText),
  ];
  const [before, after] = [textsOf(node), textsOf(withLabelsAndTaints(node, labelsAndTaints))];
  return [
    ...before.filter((text) => !after.includes(text)).map((text) => `-${text}`),
    ...after.filter((text) => !before.includes(text)).map((text) => `+${text}`),
  ];
}

export function hasLabelsAndTaints(node: NodeState, labelsAndTaints: LabelsAndTaints): boolean {
  for (const label in labelsAndTaints.labels)
    if ((node.labels[label] ?? null) !== labelsAndTaints.labels[label]) return false;
  return (
    node.taintKeys.includes(CONTROL_PLANE_TAINT.key) === labelsAndTaints.tainted &&
    same(node.owned ?? [], labelsAndTaints.owned) &&
    labelsAndTaints.taints.every((taint) => node.taints?.some((other) => taintText(other) === taintText(taint)))
  );
}

/** The wanted taints that the Node lacks, and that make Kubernetes delete pods. */
export const evictingTaintsOf = ({ taints = [] }: NodeState, labelsAndTaints: LabelsAndTaints): Taint[] =>
  labelsAndTaints.taints.filter(
    (taint) => taint.effect === 'NoExecute' && !taints.some((other) => taintText(other) === taintText(taint)),
  );
