import type { ClusterRecord } from '../../cluster/record.ts';
import { minorOf } from '../../versions/minors.ts';
import type { Versions } from '../../versions/software.ts';
import { isOneContainerdStep, MAX_KUBELET_SKEW, minorsBetween } from '../../versions/upgrade-path.ts';
import { isHeld } from '../core/absence.ts';
import type { PlanContext } from '../core/context.ts';
import type { Refusal } from '../core/step.ts';

/** A host that is behind may return at any moment, and must then be able to run as it is and to catch up in one go. */
export function checkSkew(context: PlanContext, behind: ClusterRecord['behind'], next: Versions): Refusal[] {
  return (behind ?? []).flatMap(({ name, versions: own }): Refusal[] => {
    if (!own) return [];
    const refusal = (component: 'kubernetes' | 'containerd', rule: string): Refusal[] => {
      const back = isHeld(context, name) ? `Run garboard maintain ${name} --release` : `Bring ${name} back`;
      return [
        {
          code: 'version-skew',
          message: `${name} would be left on ${component} ${own[component]} while the cluster goes to ${next[component]}, but ${rule}`,
          fix: `${back} so that it catches up, or remove it from the site file. Until then, keep versions.${component} at ${minorOf(context.versions[component])} or below.`,
        },
      ];
    };
    if (minorsBetween(own.kubernetes, next.kubernetes) > MAX_KUBELET_SKEW)
      return refusal(
        'kubernetes',
        `a kubelet and kube-proxy may be at most ${MAX_KUBELET_SKEW} minor versions older than the API server`,
      );
    return isOneContainerdStep(own.containerd, next.containerd)
      ? []
      : refusal('containerd', 'containerd can be upgraded only to its next minor version or long-term release');
  });
}
