import { evidenceIn } from '../addons/evidence.ts';
import { type KubeObject, type ObjectRef, objectKey } from '../cluster/observed.ts';
import { isEvictedBy, type PodState } from '../cluster/pods.ts';
import { availableDnsReplicas, DNS_DEPLOYMENT, DNS_PODS } from '../components/index.ts';
import { GarboardError } from '../errors/error.ts';
import { EXIT } from '../errors/exit.ts';
import type { KubeClient } from '../kube/client.ts';
import { checkPodData, type PodConsent } from '../plan/core/pod-data.ts';
import type { Action } from '../plan/core/step.ts';
import { evictingTaintsOf } from '../render/node.ts';
import { compareVersions } from '../versions/upgrade-path.ts';
import type { StepContext } from './context.ts';
import { awaitInStep, withEvidence, withLog } from './step-wait.ts';
import type { Wait } from './wait.ts';

const NOT_REGISTERED = 'the kubelet has not registered its Node yet';

export function applyObjects(context: StepContext, objects: KubeObject[]): Promise<void> {
  return onApi(context, { goal: 'the API server to accept the objects' }, async (kube) => {
    for (const object of objects) await kube.apply(object);
    return undefined;
  });
}

export function createNode(
  context: StepContext,
  { podRanges, labelsAndTaints }: Extract<Action, { kind: 'create-node' }>,
): Promise<void> {
  return onApi(context, { goal: 'the Node to be created' }, async (kube) => {
    if (!(await kube.node(context.name))) await kube.createNode(context.name, podRanges, labelsAndTaints);
    return undefined;
  });
}

export function setLabelsAndTaints(
  context: StepContext,
  { labelsAndTaints, consent }: Extract<Action, { kind: 'label-node' }>,
): Promise<void> {
  const { name } = context;
  const labeling = onApi(context, { goal: 'the Node' }, async (kube) => {
    const node = consent && (await kube.node(name));
    if (node) {
      const taints = evictingTaintsOf(node, labelsAndTaints);
      const pods = (await kube.pods({ node: name })).filter((pod) => taints.some((taint) => isEvictedBy(taint, pod)));
      requireConsent(`the new NoExecute taint of ${name}`, pods, consent);
    }
    return (await kube.setLabelsAndTaints(name, labelsAndTaints)) ? undefined : NOT_REGISTERED;
  });
  return withLog(context, 'kubelet', labeling);
}

export function awaitNode(context: StepContext, version: string | undefined): Promise<void> {
  const waiting = onApi(context, { goal: 'the Node to be Ready' }, async (kube) => {
    const node = await kube.node(context.name);
    if (!node) return NOT_REGISTERED;
    // Until the new kubelet has reported, Ready is the word of the old one.
    if (version && compareVersions(node.kubeletVersion, version) !== 0)
      return `it still reports kubelet version ${node.kubeletVersion}`;
    return node.ready ? undefined : (node.reason ?? 'the kubelet has not reported its status yet');
  });
  return withLog(context, 'kubelet', waiting);
}

export function awaitDns(context: StepContext, replicas: number): Promise<void> {
  const waiting = onApi(context, { goal: 'CoreDNS' }, async (kube) => {
    const available = availableDnsReplicas(await kube.get(DNS_DEPLOYMENT));
    if (available >= replicas) return undefined;
    const pending = (await kube.pods(DNS_PODS)).find(({ ready }) => !ready);
    return `${available} of ${replicas} replicas are available${pending ? ` (${pending.name}: ${pending.condition})` : ''}`;
  });
  return withEvidence(waiting, () => context.observer.viaApi(({ any }) => evidenceIn(any, DNS_PODS.namespace)));
}

export function deleteObject(context: StepContext, ref: ObjectRef): Promise<void> {
  return onApi(context, { goal: `${objectKey(ref)} to be deleted` }, async (kube) => {
    await kube.delete(ref);
    return ref.kind === 'PersistentVolume' && (await kube.get(ref)) ? 'Kubernetes has not released it yet' : undefined;
  });
}

/** Only etcd itself can say under which key a Secret is stored. */
export function rewriteSecrets(context: StepContext): Promise<void> {
  const { observer, keys } = context;
  return onApi(context, { goal: 'every Secret to be encrypted with the new key', pauseMs: 1000 }, async (kube) => {
    await kube.rewriteSecrets();
    const [member] = observer.serving('etcd', true);
    if (!member) return 'no etcd member is healthy';
    const stale = await observer.etcd(member).secretNotUnder(keys().encryption[0]?.name ?? '');
    return stale && `the Secret ${stale} is not encrypted with the new key yet`;
  });
}

/** The last look before an eviction: the pods may have changed since the plan. */
export function requireConsent(what: string, pods: PodState[], consent: PodConsent): void {
  const refusal = checkPodData(what, pods, consent);
  if (refusal) throw new GarboardError(refusal.code, refusal.message, { fix: refusal.fix, exitCode: EXIT.refused });
}

export function onApi(
  context: StepContext,
  wait: Pick<Wait, 'goal' | 'pauseMs'>,
  attempt: (kube: KubeClient) => Promise<string | undefined>,
): Promise<void> {
  return awaitInStep(context, wait, () => {
    context.requireLocks();
    return context.observer.viaApi(attempt);
  });
}
