import type { PodState, Toleration } from '../cluster/pods.ts';

const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const SAFE_VOLUMES = `${SAFE_TO_EVICT}-local-volumes`;

interface ApiVolume {
  name: string;
  emptyDir?: { medium?: string };
  /** Its claim is owned by the pod. */
  ephemeral?: object;
  projected?: { sources?: { serviceAccountToken?: object }[] };
}

interface ApiContainer {
  readinessProbe?: object;
  startupProbe?: object;
}

export interface ApiPod {
  metadata: {
    name: string;
    namespace: string;
    uid: string;
    deletionTimestamp?: string;
    annotations?: Record<string, string>;
    ownerReferences?: { kind: string; uid: string; controller?: boolean }[];
  };
  spec: {
    nodeName?: string;
    volumes?: ApiVolume[];
    tolerations?: Toleration[];
    containers?: ApiContainer[];
    initContainers?: ApiContainer[];
  };
  status: {
    phase: string;
    podIPs?: { ip: string }[];
    message?: string;
    conditions?: { type: string; status: string; reason?: string; message?: string; lastTransitionTime?: string }[];
    containerStatuses?: {
      state: { waiting?: { reason?: string; message?: string }; terminated?: { message?: string } };
    }[];
  };
}

export function podStateOf({ metadata, spec, status }: ApiPod): PodState {
  const waiting = status.containerStatuses?.find(({ state }) => state.waiting)?.state.waiting;
  const unmet = status.conditions?.find((condition) => condition.status !== 'True' && condition.message);
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  const safe = metadata.annotations?.[SAFE_VOLUMES]?.split(',').map((name) => name.trim()) ?? [];
  const local = (spec.volumes ?? []).filter(({ emptyDir, ephemeral }) => (emptyDir && !emptyDir.medium) || ephemeral);
  const readiness = status.conditions?.find(({ type }) => type === 'Ready');
  const isProbed = [...(spec.containers ?? []), ...(spec.initContainers ?? [])].some(
    (each) => each.readinessProbe ?? each.startupProbe,
  );
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    uid: metadata.uid,
    owner: owner && { kind: owner.kind, uid: owner.uid },
    usesApi: (spec.volumes ?? []).some(({ projected }) => projected?.sources?.some((each) => each.serviceAccountToken)),
    node: spec.nodeName,
    ips: status.podIPs?.map(({ ip }) => ip),
    phase: status.phase,
    ready: readiness?.status === 'True',
    probedSince: isProbed ? readiness?.lastTransitionTime : undefined,
    terminating: metadata.deletionTimestamp !== undefined,
    isUnschedulable: status.conditions?.some(({ reason }) => reason === 'Unschedulable') || undefined,
    boundToNode:
      metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined ||
      (metadata.ownerReferences ?? []).some(({ kind }) => kind === 'DaemonSet'),
    localVolumes: local.map(({ name }) => name).filter((name) => !safe.includes(name)),
    isDisposable: metadata.annotations?.[SAFE_TO_EVICT] === 'true',
    tolerations: spec.tolerations,
    terminationMessage: status.containerStatuses?.[0]?.state.terminated?.message,
    condition: waiting?.message ?? waiting?.reason ?? status.message ?? unmet?.message ?? status.phase,
  };
}
