import { isDrainable, type PodState } from '../../cluster/pods.ts';
import { unique } from '../../util/lists.ts';
import type { PlanContext, Request } from './context.ts';
import type { Refusal, Round, Step } from './step.ts';
import { isAllowed, unlessAllowed } from './waivers.ts';

export const POD_DATA_WAIVER = 'delete-pod-data';
/** Beyond this, one list of all pods is quicker than a list for each Node. */
const MAX_LISTINGS = 20;

/** What the operator has agreed to lose. */
export type PodConsent = 'nothing' | 'local-volumes' | 'all';

export const consentOf = ({ site, allow }: Pick<Request, 'site' | 'allow'>): PodConsent =>
  isAllowed(POD_DATA_WAIVER, allow) ? 'all' : site.upgrade.deleteEmptyDirData ? 'local-volumes' : 'nothing';

/** The pods of `verify`, and those that make the folder of a node-local volume. */
const isGarboards = ({ namespace, name }: PodState): boolean =>
  namespace.startsWith('garboard-verify-') || (namespace === 'kube-system' && name.startsWith('garboard-volume-'));

/** What is gone for good once the pod has been evicted, in words. */
export function lossesOf(pod: PodState, consent: PodConsent = 'nothing'): string[] {
  if (consent === 'all' || !isDrainable(pod) || pod.terminating || pod.isDisposable || isGarboards(pod)) return [];
  const volumes = consent === 'local-volumes' ? [] : (pod.localVolumes ?? []);
  return [...(pod.owner ? [] : ['no controller']), ...volumes.map((name) => `emptyDir ${name}`)];
}

const losingData = (pods: PodState[], consent: PodConsent): PodState[] =>
  pods.filter((pod) => lossesOf(pod, consent).length > 0);

const describeLosses = (pods: PodState[]): string =>
  pods.map((pod) => `${pod.namespace}/${pod.name} (${lossesOf(pod).join(', ')})`).join(', ');

/** Why these pods may not be evicted, if they may not. `what` is the subject of a sentence, such as "draining w1". */
export function checkPodData(what: string, pods: PodState[], consent: PodConsent): Refusal | undefined {
  const unagreed = losingData(pods, consent);
  if (unagreed.length === 0) return undefined;
  const message = `${what} would permanently delete pods or their data: ${describeLosses(unagreed)}`;
  const fix =
    'Save the data that you need. To mark a pod as safe to delete, give it the annotation cluster-autoscaler.kubernetes.io/safe-to-evict=true.';
  return unlessAllowed(POD_DATA_WAIVER, [], message, fix)[0];
}

/** Names the pods that a step would cost something, and refuses it without consent. Returns the waivers that it needs. */
export function guardPods(
  context: PlanContext,
  round: Round,
  what: string,
  isEvicted: (pod: PodState) => boolean,
): string[] {
  const pods = (context.observed.api?.podsWithData ?? []).filter(isEvicted);
  const consent = consentOf(context);
  const refusal = checkPodData(what, pods, consent);
  if (refusal) round.refusals.push(refusal);
  const agreed = pods.filter((pod) => lossesOf(pod, consent).length === 0);
  if (agreed.length > 0) round.warnings.push(`Permanently deleted by ${what}: ${describeLosses(agreed)}.`);
  const withoutWaiver = consentOf({ site: context.site, allow: [] });
  return losingData(pods, withoutWaiver).length > 0 ? [POD_DATA_WAIVER] : [];
}

/** The Nodes whose pods these steps delete. */
export function nodesEvictedBy(steps: Step[]): string[] | 'all' {
  if (steps.some(({ action }) => action.kind === 'restart-pods' && !action.node)) return 'all';
  const nodes = steps.flatMap(({ host, action }) => (host && 'consent' in action && action.consent ? host : []));
  return nodes.length > MAX_LISTINGS ? 'all' : unique(nodes);
}
