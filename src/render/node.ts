import type { NodeState } from '../cluster/observed.ts';
import { isControlPlane, isWorker } from '../cluster/roles.ts';
import type { SiteHost } from '../site/site.ts';

type HasRoles = Pick<SiteHost, 'roles'>;

export const CONTROL_PLANE_TAINT = { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' };

/** What garboard sets on a Node through the API, since a kubelet may not. A null label is absent. */
export interface NodeMarks {
  labels: Record<string, string | null>;
  tainted: boolean;
}

export const isTainted = (host: HasRoles): boolean => isControlPlane(host) && !isWorker(host);

export function renderNodeMarks(host: HasRoles): NodeMarks {
  const labels = {
    'node-role.kubernetes.io/control-plane': isControlPlane(host) ? '' : null,
    'node-role.kubernetes.io/worker': isWorker(host) ? '' : null,
  };
  return { labels, tainted: isTainted(host) };
}

export function hasMarks(node: NodeState, marks: NodeMarks): boolean {
  const labelled = Object.entries(marks.labels).every(([label, value]) => (node.labels[label] ?? null) === value);
  return labelled && node.taintKeys.includes(CONTROL_PLANE_TAINT.key) === marks.tainted;
}
