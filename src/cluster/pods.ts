import type { Taint } from './node-layers.ts';

export interface Toleration extends Partial<Taint> {
  operator?: string;
  tolerationSeconds?: number;
}

export interface PodState {
  name: string;
  namespace: string;
  uid: string;
  /** The controller that would replace it. */
  owner?: { kind: string; uid: string };
  /** It has a service-account token. */
  usesApi: boolean;
  node?: string;
  ips?: string[];
  phase: string;
  ready: boolean;
  /** When `ready` last changed, for a pod whose readiness depends on a probe. */
  probedSince?: string;
  terminating: boolean;
  /** The scheduler has found no Node for it. */
  isUnschedulable?: boolean;
  /** A DaemonSet's pod or a static one, which a drain cannot move. */
  boundToNode: boolean;
  /** Its volumes that are on a disk and are deleted with it, less those that it says are safe to lose. */
  localVolumes?: string[];
  /** It says that it is safe to evict. */
  isDisposable?: boolean;
  tolerations?: Toleration[];
  /** What its first container left as it ended. */
  terminationMessage?: string;
  /** Why it is not running, in a few words. */
  condition: string;
}

export const labelOf = ({ namespace, name }: PodState): string => `pod ${namespace}/${name}`;

export const hasFinished = ({ phase }: PodState): boolean => phase === 'Succeeded' || phase === 'Failed';

/** Those that a drain evicts, or waits for. */
export const isDrainable = (pod: PodState): boolean => !pod.boundToNode && !hasFinished(pod);

/** Those that a rotation restarts. A Job would lose its progress, and a static pod is not the API's to restart. */
const isRestartable = ({ owner, usesApi, terminating, phase }: PodState): boolean =>
  owner !== undefined && usesApi && !terminating && phase === 'Running' && !['Job', 'Node'].includes(owner.kind);

/** From 1.35 on a kubelet keeps its pods ready as it restarts, so the drop may never come. */
const DROP_MS = 10_000;
/** After this long, the pod has a fault of its own. */
const RETURN_MS = 60_000;

/** The pods that were ready before their kubelet restarted, and that it may yet take for not ready, or still does. */
export function unprobedSince(before: PodState[], now: PodState[], elapsedMs: number): PodState[] {
  return now.filter(({ uid, ready, terminating, probedSince }) => {
    const was = before.find((pod) => pod.uid === uid);
    if (!was?.ready || !was.probedSince || terminating) return false;
    return ready ? probedSince === was.probedSince && elapsedMs < DROP_MS : elapsedMs < RETURN_MS;
  });
}

export interface RestartScope {
  /** Only the pods of this Node. */
  node?: string;
  /** The hosts that are unreachable or held. */
  absent: string[];
}

export const isOnAbsentHost = ({ absent }: RestartScope, { node = '' }: PodState): boolean => absent.includes(node);

/** On an absent host, a pod that can start elsewhere is moved. One that cannot waits for the host's return. */
export const isRestartedBy = (scope: RestartScope, pod: PodState): boolean =>
  isRestartable(pod) && (scope.node ?? pod.node) === pod.node && !(pod.boundToNode && isOnAbsentHost(scope, pod));

/** A replica that may not be ready before an absent host returns, and so is not waited for. */
export const awaitsAbsentHost = (scope: RestartScope, pod: PodState): boolean =>
  isOnAbsentHost(scope, pod) ? pod.boundToNode || !pod.ready : scope.absent.length > 0 && pod.isUnschedulable === true;

/** Whether Kubernetes deletes the pod, sooner or later, from a Node that gets this NoExecute taint. */
export const isEvictedBy = (taint: Taint, { tolerations = [] }: PodState): boolean =>
  !tolerations.some(
    ({ key, value = '', effect, operator, tolerationSeconds }) =>
      tolerationSeconds === undefined &&
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
