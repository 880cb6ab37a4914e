import pLimit from 'p-limit';
import { isDrainable, labelOf, type PodState } from '../cluster/pods.ts';
import { DNS_BUDGET, DNS_DEPLOYMENT, DNS_PODS } from '../components/index.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Observer } from '../observe/observer.ts';
import type { PodConsent } from '../plan/core/pod-data.ts';
import { strandedAmong, whyDnsNeeds } from '../plan/objects/dns.ts';
import { perObject } from '../util/memo.ts';
import { onApi, requireConsent } from './api-actions.ts';
import type { StepContext } from './context.ts';

/** Drains run side by side, and each would else count on the other's replica. */
const dnsEvictionQueueOf = perObject((_run: Observer) => pLimit(1));

export async function drainNode(context: StepContext, consent: PodConsent): Promise<void> {
  const { name } = context;
  const podsToEvict = async (kube: KubeClient): Promise<PodState[]> => {
    const pods = (await kube.pods({ node: name })).filter(isDrainable);
    requireConsent(`draining ${name}`, pods, consent);
    return pods;
  };
  await onApi(context, { goal: 'the Node to be cordoned' }, async (kube) => {
    await podsToEvict(kube);
    await kube.cordon(name, 'draining');
    return undefined;
  });
  await onApi(context, { goal: 'the pods to be evicted' }, async (kube) => {
    const pods = await podsToEvict(kube);
    const refusals = await Promise.all(
      pods
        .filter(({ terminating }) => !terminating)
        .map((pod) =>
          evict(context, kube, pod).then((refusal) => refusal && `${labelOf(pod)} cannot be evicted: ${refusal}`),
        ),
    );
    if (pods[0]) return refusals.find(Boolean) ?? `${labelOf(pods[0])} is terminating`;
    await kube.cordon(name, 'drained');
    return undefined;
  });
}

function evict({ observer }: StepContext, kube: KubeClient, pod: PodState): Promise<string | undefined> {
  if (!isDnsPod(pod)) return kube.evict(pod);
  return dnsEvictionQueueOf(observer)(async () => {
    const [pods, nodes] = await Promise.all([kube.pods(DNS_PODS), kube.nodes()]);
    const objection = whyDnsNeeds(pod, pods, observer.site, nodes);
    if (objection) {
      for (const stranded of strandedAmong(pods, nodes)) await deletePod(kube, stranded);
      return objection;
    }
    const refusal = await kube.evict(pod);
    // The operator has made a budget since the last apply.
    if (refusal?.includes('more than one PodDisruptionBudget')) await kube.delete(DNS_BUDGET);
    if (!refusal?.includes(DNS_BUDGET.metadata.name)) return refusal;
    // garboard's own budget would wait for ever for a replica that has no Node to go to.
    await deletePod(kube, pod);
    return undefined;
  });
}

export const isDnsPod = ({ namespace, name }: PodState): boolean =>
  namespace === DNS_PODS.namespace && name.startsWith(`${DNS_DEPLOYMENT.metadata.name}-`);

export const deletePod = (kube: KubeClient, { name, namespace }: PodState): Promise<void> =>
  kube.delete({ apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace } });

export function deleteNode(context: StepContext, consent: PodConsent = 'all'): Promise<void> {
  const { name } = context;
  return onApi(context, { goal: 'the Node to be deleted' }, async (kube) => {
    if (consent !== 'all') requireConsent(`removing ${name}`, await kube.pods({ node: name }), consent);
    await kube.deleteNode(name);
    return undefined;
  });
}
