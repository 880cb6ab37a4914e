import { KUBE_SYSTEM, PROXY_DAEMON_SET, PROXY_LABEL, type PredecessorForm } from '../cluster/adoption.ts';
import type { PodState } from '../cluster/pods.ts';
import type { UnitName } from '../cluster/units.ts';
import type { KubeClient } from '../kube/client.ts';
import { onApi } from './api-actions.ts';
import type { StepContext } from './context.ts';
import { awaitInStep, withLog } from './step-wait.ts';

interface Replaced {
  unit: UnitName;
  form: PredecessorForm;
}

/** Returns once garboard's unit can start. */
export async function retirePredecessor(context: StepContext, { unit, form }: Replaced): Promise<void> {
  if (form !== 'daemon-set') return context.host().retirePredecessor(unit);
  await labelForDaemonSet(context, false);
  // Its rules stay in the kernel, so Services work meanwhile.
  await onApi(context, { goal: "kube-proxy's pod to stop" }, async (kube) =>
    (await proxyPodsOn(kube, context.name)).length > 0 ? 'it is still there' : undefined,
  );
}

export async function restorePredecessor(context: StepContext, replaced: Replaced, paths: string[]): Promise<void> {
  await context.host().restorePredecessor(replaced.unit, paths);
  if (replaced.form === 'daemon-set') await labelForDaemonSet(context, true);
}

export function awaitPredecessor(context: StepContext, { unit, form }: Replaced): Promise<void> {
  const { observer, name } = context;
  const goal = `kubeadm's ${unit}`;
  if (form === 'daemon-set')
    return onApi(context, { goal }, async (kube) => {
      const [pod] = (await proxyPodsOn(kube, name)).filter(({ terminating }) => !terminating);
      return pod?.ready ? undefined : (pod?.condition ?? 'it has no pod on this Node yet');
    });
  const waiting = awaitInStep(context, { goal, pauseMs: 500 }, async () => {
    if (unit === 'etcd')
      return observer
        .etcd(name)
        .state()
        .then(() => undefined);
    const { state } = await context.host().inspect();
    return state.predecessors?.units[unit]?.healthy ? undefined : 'it is not healthy yet';
  });
  return withLog(context, form === 'unit' ? unit : 'kubelet', waiting);
}

export function labelForDaemonSet(context: StepContext, isSelected: boolean): Promise<void> {
  const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: context.name } };
  return onApi(context, { goal: 'the Node' }, async (kube) => {
    await kube.patch(node, { metadata: { labels: { [PROXY_LABEL]: isSelected ? '' : null } } });
    return undefined;
  });
}

export const patchDaemonSet = (context: StepContext, patch: object): Promise<void> =>
  onApi(context, { goal: 'the DaemonSet' }, (kube) => kube.patch(PROXY_DAEMON_SET, patch).then(() => undefined));

const proxyPodsOn = async (kube: KubeClient, name: string): Promise<PodState[]> =>
  (await kube.pods({ namespace: KUBE_SYSTEM, label: 'k8s-app=kube-proxy' })).filter(({ node }) => node === name);
