import pLimit from 'p-limit';
import { trustBundle } from '../cluster/keys.ts';
import {
  awaitsAbsentHost,
  isOnAbsentHost,
  isRestartedBy,
  labelOf,
  type PodState,
  type RestartScope,
  unprobedSince,
} from '../cluster/pods.ts';
import type { UnitName } from '../cluster/units.ts';
import { DNS_BUDGET, DNS_PODS } from '../components/index.ts';
import { GarboardError } from '../errors/error.ts';
import type { ActionOf } from '../plan/core/step.ts';
import { remembered } from '../util/memo.ts';
import { onApi, requireConsent } from './api-actions.ts';
import type { StepContext } from './context.ts';
import { deletePod, isDnsPod } from './drain-actions.ts';

const WORKLOADS_AT_ONCE = 8;
const LOOK_MS = 500;

export function awaitRootCa(context: StepContext): Promise<void> {
  const bundle = trustBundle(context.keys(), 'cluster');
  return onApi(context, { goal: 'the CAs to be published', pauseMs: 1000 }, async (kube) => {
    const namespace = await kube.staleRootCa(bundle);
    return namespace && `the namespace ${namespace} does not have them in kube-root-ca.crt yet`;
  });
}

export async function restartPods(
  context: StepContext,
  { consent, ...scope }: ActionOf<'restart-pods'>,
): Promise<void> {
  await awaitRootCa(context);
  let pods: PodState[] = [];
  await onApi(context, { goal: 'the list of pods' }, async (kube) => {
    pods = (await kube.pods('all')).filter((pod) => isRestartedBy(scope, pod));
    return undefined;
  });
  requireConsent('restarting the pods that use the API', pods, consent);
  const workloads = new Map<string | undefined, PodState[]>();
  for (const pod of pods) remembered(workloads, pod.owner?.uid, () => []).push(pod);

  const rank = (pod: PodState): number => (isOnAbsentHost(scope, pod) ? 0 : 1 + Number(pod.ready));
  let failure: { error: unknown } | undefined;
  await pLimit(WORKLOADS_AT_ONCE).map([...workloads.values()], async (replicas) => {
    for (const pod of replicas.sort((a, b) => rank(a) - rank(b))) {
      if (!failure) await restartPod(context, scope, pod).catch((error: unknown) => (failure ??= { error }));
    }
  });
  if (failure) throw failure.error;
}

/** Takes a ready pod only from a workload that is whole, and waits until it is as well as it was. */
async function restartPod(context: StepContext, scope: RestartScope, pod: PodState): Promise<void> {
  let wereReady: number | undefined;
  await onApi(context, { goal: `${labelOf(pod)} to be replaced`, pauseMs: 1000 }, async (kube) => {
    const replicas = (await kube.pods({ namespace: pod.namespace })).filter(
      ({ owner, terminating, phase }) => owner?.uid === pod.owner?.uid && !terminating && phase !== 'Failed',
    );
    const counted = replicas.filter((each) => !awaitsAbsentHost(scope, each));
    const unready = counted.find(({ ready }) => !ready);
    const ready = counted.filter((each) => each.ready).length;
    const waiting = unready
      ? `${labelOf(unready)} is not ready (${unready.condition})`
      : 'its replacement has not been created yet';
    const old = replicas.find(({ uid }) => uid === pod.uid);
    if (!old) return ready >= (wereReady ?? 0) ? undefined : waiting;
    if (old.ready && unready) return waiting;
    // No other Node may have room for one that leaves an absent host.
    wereReady = ready - Number(old.ready && isOnAbsentHost(scope, old));
    const refusal = await kube.evict(pod);
    // garboard's own budget would wait for ever for a replica that has no Node to go to.
    const lacksNode = isDnsPod(pod) && counted.length < replicas.length && refusal?.includes(DNS_BUDGET.metadata.name);
    if (lacksNode) await deletePod(kube, pod);
    return refusal && !lacksNode ? `it cannot be evicted: ${refusal}` : 'it is terminating';
  });
}

/** What restored data says of these pods is out of date, so only new ones prove that the nodes work. */
export function renewDns(context: StepContext, replicas: number): Promise<void> {
  let former: string[] | undefined;
  return onApi(context, { goal: 'CoreDNS' }, async (kube) => {
    const pods = (await kube.pods(DNS_PODS)).filter(({ terminating }) => !terminating);
    former ??= pods.map(({ uid }) => uid);
    const [old, fresh] = [true, false].map((isOld) => pods.filter(({ uid }) => former?.includes(uid) === isOld));
    for (const pod of old ?? []) await deletePod(kube, pod);
    const ready = fresh?.filter((pod) => pod.ready).length ?? 0;
    const pending = fresh?.find((pod) => !pod.ready);
    return ready >= replicas
      ? undefined
      : `${ready} of ${replicas} new replicas are ready${pending ? ` (${pending.name}: ${pending.condition})` : ''}`;
  });
}

/**
 * A kubelet that restarts takes its pods for not ready until it has probed them again. Were the next Node to go
 * meanwhile, a Service could lose all its endpoints. A repair must not depend on this, so nothing here fails.
 */
export async function keepingPodsReady(
  context: StepContext,
  unit: UnitName,
  restart: () => Promise<void>,
): Promise<void> {
  const { observer, world, name, step } = context;
  const look = (): Promise<PodState[]> =>
    observer
      .viaApi((kube) => kube.pods({ node: name }))
      .catch((error: unknown) => {
        if (error instanceof GarboardError) return [];
        throw error;
      });
  const before = unit === 'kubelet' && observer.serving('kube-apiserver', true).length > 0 ? await look() : [];
  await restart();
  const started = world.now();
  for (let [pod] = unprobedSince(before, before, 0), told = ''; pod; ) {
    const reason = `${labelOf(pod)} is being probed again`;
    if (reason !== told) context.emit({ type: 'step-waiting', step, reason });
    told = reason;
    await world.sleep(LOOK_MS);
    [pod] = unprobedSince(before, await look(), world.now() - started);
  }
}
