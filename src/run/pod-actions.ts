import pLimit from 'p-limit';
import { trustBundle } from '../cluster/keys.ts';
import { isRestartable, labelOf, type PodState } from '../cluster/pods.ts';
import { DNS_PODS } from '../components/index.ts';
import type { PodConsent } from '../plan/core/pod-data.ts';
import { remembered } from '../util/memo.ts';
import { onApi, requireConsent } from './api-actions.ts';
import type { StepContext } from './context.ts';

const WORKLOADS_AT_ONCE = 8;

export function awaitRootCa(context: StepContext): Promise<void> {
  const bundle = trustBundle(context.keys(), 'cluster');
  return onApi(context, { goal: 'the CAs to be published', pauseMs: 1000 }, async (kube) => {
    const namespace = await kube.staleRootCa(bundle);
    return namespace && `the namespace ${namespace} does not have them in kube-root-ca.crt yet`;
  });
}

export async function restartPods(context: StepContext, consent: PodConsent): Promise<void> {
  await awaitRootCa(context);
  let pods: PodState[] = [];
  await onApi(context, { goal: 'the list of pods' }, async (kube) => {
    pods = (await kube.pods('all')).filter(isRestartable);
    return undefined;
  });
  requireConsent('restarting the pods that use the API', pods, consent);
  const workloads = new Map<string | undefined, PodState[]>();
  for (const pod of pods) remembered(workloads, pod.owner?.uid, () => []).push(pod);

  let failure: { error: unknown } | undefined;
  await pLimit(WORKLOADS_AT_ONCE).map([...workloads.values()], async (replicas) => {
    for (const pod of replicas.sort((a, b) => Number(a.ready) - Number(b.ready))) {
      if (!failure) await restartPod(context, pod).catch((error: unknown) => (failure ??= { error }));
    }
  });
  if (failure) throw failure.error;
}

/** Takes a ready pod only from a workload that is whole, and waits until it is as well as it was. */
async function restartPod(context: StepContext, pod: PodState): Promise<void> {
  let wereReady: number | undefined;
  await onApi(context, { goal: `${labelOf(pod)} to be replaced`, pauseMs: 1000 }, async (kube) => {
    const replicas = (await kube.pods({ namespace: pod.namespace })).filter(
      ({ owner, terminating, phase }) => owner?.uid === pod.owner?.uid && !terminating && phase !== 'Failed',
    );
    const unready = replicas.find(({ ready }) => !ready);
    const ready = replicas.filter((each) => each.ready).length;
    const waiting = unready
      ? `${labelOf(unready)} is not ready (${unready.condition})`
      : 'its replacement has not been created yet';
    const old = replicas.find(({ uid }) => uid === pod.uid);
    if (!old) return ready >= (wereReady ?? 0) ? undefined : waiting;
    if (old.ready && unready) return waiting;
    wereReady = ready;
    const refusal = await kube.evict(pod);
    return refusal ? `it cannot be evicted: ${refusal}` : 'it is terminating';
  });
}

/** What restored data says of these pods is out of date, so only new ones prove that the nodes work. */
export function renewDns(context: StepContext, replicas: number): Promise<void> {
  let former: string[] | undefined;
  return onApi(context, { goal: 'CoreDNS' }, async (kube) => {
    const pods = (await kube.pods(DNS_PODS)).filter(({ terminating }) => !terminating);
    former ??= pods.map(({ uid }) => uid);
    const [old, fresh] = [true, false].map((isOld) => pods.filter(({ uid }) => former?.includes(uid) === isOld));
    for (const { name, namespace } of old ?? [])
      await kube.delete({ apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace } });
    const ready = fresh?.filter((pod) => pod.ready).length ?? 0;
    const pending = fresh?.find((pod) => !pod.ready);
    return ready >= replicas
      ? undefined
      : `${ready} of ${replicas} new replicas are ready${pending ? ` (${pending.name}: ${pending.condition})` : ''}`;
  });
}
