import type { KubeObject } from '../cluster/observed.ts';
import type { Addon } from '../desired/addons/addon.ts';
import { CONFIG_ANNOTATION, MONITORING, PROMETHEUS, RELOADED, reloaderOf } from '../desired/addons/prometheus.ts';
import type { AnyObjects } from '../kube/any-objects.ts';
import { toYaml } from '../render/files.ts';
import { annotationOf, podTemplateOf } from './objects.ts';
import type { Release } from './releases.ts';

// Prometheus's history may be in its pod, so a new configuration reaches it with no change to the pod's template.

interface Pod extends KubeObject {
  spec: { ephemeralContainers?: { name: string }[] };
  status: {
    phase: string;
    ephemeralContainerStatuses?: { name: string; state: { running?: object; terminated?: object } }[];
  };
}

const RELOADER = 'reload-';

export const reloads = ({ name, isPreset }: Addon): boolean => isPreset && name === PROMETHEUS;

/** With the annotation that the running pod has, which in an earlier release was a digest of the configuration. */
export function withRunningPod(addon: Addon, release: Release | undefined): Addon {
  const { source } = addon;
  const template = podTemplateOf(release?.objects.find(({ kind }) => kind === 'Deployment'));
  const value = template && annotationOf(template, CONFIG_ANNOTATION);
  if (!reloads(addon) || source.kind !== 'manifests' || !value) return addon;
  const line = (text: string): string => toYaml({ [CONFIG_ANNOTATION]: text });
  return { ...addon, source: { ...source, text: source.text.replace(line(RELOADED), () => line(value)) } };
}

async function runningPods(api: AnyObjects): Promise<Pod[]> {
  const labelSelector = `app.kubernetes.io/name=${PROMETHEUS}`;
  return (await api.list<Pod>(`/api/v1/namespaces/${MONITORING}/pods`, { labelSelector }))
    .filter(({ metadata, status }) => status.phase === 'Running' && !metadata.deletionTimestamp)
    .filter(({ metadata }) => annotationOf({ metadata }, CONFIG_ANNOTATION))
    .map((pod) => ({ ...pod, apiVersion: 'v1', kind: 'Pod' }));
}

/** Gives the pod a reloader, unless it has one that has not ended. Returns why that is not running yet, if it is not. */
export async function ensureReloader(api: AnyObjects, image: string): Promise<string | undefined> {
  for (const pod of await runningPods(api)) {
    const names = (pod.spec.ephemeralContainers ?? [])
      .map(({ name }) => name)
      .filter((name) => name.startsWith(RELOADER));
    const states = names.map(
      (name) => pod.status.ephemeralContainerStatuses?.find((each) => each.name === name)?.state,
    );
    if (states.some((state) => state?.running)) continue;
    if (states.every((state) => state?.terminated)) {
      const ephemeralContainers = [reloaderOf(`${RELOADER}${names.length + 1}`, image)];
      await api.patch(pod, MONITORING, { spec: { ephemeralContainers } }, 'ephemeralcontainers');
    }
    return `the reloader in ${MONITORING}/${pod.metadata.name} has not started`;
  }
  return undefined;
}

/** The kubelet updates a pod's files at once when the pod changes, and otherwise only every minute or so. */
export async function refreshFiles(api: AnyObjects, now: number): Promise<void> {
  const metadata = { annotations: { 'garboard/refreshed': new Date(now).toISOString() } };
  for (const pod of await runningPods(api)) await api.patch(pod, MONITORING, { metadata });
}
