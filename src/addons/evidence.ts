import type { AnyObjects } from '../kube/any-objects.ts';
import { type ApiPod, podStateOf } from '../kube/pods.ts';

interface ApiEvent {
  type: string;
  reason: string;
  message: string;
  lastTimestamp?: string;
  eventTime?: string;
  involvedObject: { kind: string; name: string };
}

interface Container {
  name: string;
  ready: boolean;
}

type Pod = ApiPod & {
  metadata: { creationTimestamp: string };
  status: { containerStatuses?: Container[]; initContainerStatuses?: Container[] };
};

const MAX_PODS = 2;
const MAX_EVENTS = 6;
const LOG_LINES = 15;

/** The events and logs of the newest pods that are not ready. With no such pod, the last warnings. */
export async function evidenceIn(api: AnyObjects, namespace: string): Promise<string> {
  const base = `/api/v1/namespaces/${namespace}`;
  const [pods, events] = await Promise.all([
    api.list<Pod>(`${base}/pods`, {}),
    api.list<ApiEvent>(`${base}/events`, {}),
  ]);
  const timeOf = ({ lastTimestamp, eventTime }: ApiEvent): string => lastTimestamp ?? eventTime ?? '';
  const lines = (counts: (event: ApiEvent) => boolean): string[] =>
    events
      .filter(counts)
      .sort((a, b) => timeOf(a).localeCompare(timeOf(b)))
      .slice(-MAX_EVENTS)
      .map(
        ({ reason, message, involvedObject: { kind, name } }) =>
          `  ${kind === 'Pod' ? '' : `${kind} ${name}: `}${reason}: ${message}`,
      );
  const unready = pods
    .filter((pod) => !podStateOf(pod).ready && pod.status.phase !== 'Succeeded' && !pod.metadata.deletionTimestamp)
    .sort((a, b) => b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp))
    .slice(0, MAX_PODS);
  const podReports = await Promise.all(
    unready.map(async (pod) => {
      const { name, condition } = podStateOf(pod);
      const containers: Container[] = [
        ...(pod.status.initContainerStatuses ?? []),
        ...(pod.status.containerStatuses ?? []),
      ];
      const container = containers.find(({ ready }) => !ready)?.name;
      // One that never started has no log.
      const log =
        container &&
        (await api.text(`${base}/pods/${name}/log?container=${container}&tailLines=${LOG_LINES}`).catch(() => ''));
      return [
        `Pod ${namespace}/${name}: ${condition}`,
        ...lines(({ involvedObject }) => involvedObject.name === name),
        ...(log ? [`Last lines of its container ${container}:`, log.trimEnd().replace(/^/gm, '  ')] : []),
      ];
    }),
  );
  return (unready.length > 0 ? podReports.flat() : lines(({ type }) => type === 'Warning')).join('\n');
}
