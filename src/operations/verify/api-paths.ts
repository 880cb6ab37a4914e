import pLimit from 'p-limit';
import type { KubeObject } from '../../cluster/observed.ts';
import type { PodState } from '../../cluster/pods.ts';
import { renderWebhookTrial } from '../../components/index.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type Check, failed, passed, type Verdict, wholePath } from './checks/check.ts';
import { greetingOf } from './checks/judge-client.ts';
import { judgeWebhook } from './checks/judge-cluster.ts';
import { awaitPods, conditionOf, reasonOf, settle, type Trial, tryToCreate } from './trial.ts';

/** Each exec takes a connection of its own, and a restricted sshd allows few. */
const MAX_AT_ONCE = 2;

/** `logs` and `exec` on each server pod. They also prove that the API server trusts each kubelet's serving certificate. */
export function checkKubelets(trial: Trial, servers: PodState[]): Promise<Check[]> {
  const limit = pLimit(MAX_AT_ONCE);
  const requests = {
    logs: (kube: KubeClient, pod: PodState) => kube.podLog(pod),
    exec: (kube: KubeClient, pod: PodState) => kube.exec(pod, ['cat', 'www/index.html']),
  };
  async function check(kind: keyof typeof requests, pod: PodState): Promise<Check> {
    const { node: to = '' } = pod;
    const verdict = await settle(trial, async () => {
      const text = (await limit(() => trial.observer.viaApi((kube) => requests[kind](kube, pod)))).trim();
      return text.split('\n').includes(greetingOf(to)) ? passed(greetingOf(to)) : failed(text || 'no output');
    });
    return { from: '', kind, to, ...verdict };
  }
  return Promise.all((['logs', 'exec'] as const).flatMap((kind) => servers.map((pod) => check(kind, pod))));
}

export async function checkReadiness(trial: Trial, nodes: string[]): Promise<Check[]> {
  const pods = await awaitPods(trial, 'server', ({ node = '', ready }) => ready || !nodes.includes(node));
  return nodes.map((node) => {
    const pod = pods.find((each) => each.node === node);
    const verdict = pod?.ready ? passed('ready') : failed(`the readiness probe does not pass: ${conditionOf(pod)}`);
    return { from: node, kind: 'readiness', to: node, ...verdict };
  });
}

/** Has each API server call a webhook. The proxy subresource would go to a pod's address, and prove nothing of the Service's. */
export async function checkWebhooks(trial: Trial, webhook: KubeObject, serviceIp: string): Promise<Check[]> {
  const { observer, setting } = trial;
  const created = await tryToCreate(trial, webhook);
  if (!created.ok) return [wholePath('webhook', created)];
  const call = async (host: string): Promise<Verdict> => {
    const dryRun = observer.kube(host).any.apply(renderWebhookTrial(setting), setting.namespace, 'dry-run');
    return judgeWebhook(await dryRun.then(() => undefined, reasonOf));
  };
  return Promise.all(
    observer
      .serving('kube-apiserver', false)
      .toSorted()
      .map(
        async (from): Promise<Check> => ({
          from,
          kind: 'webhook',
          to: serviceIp,
          ...(await settle(trial, () => call(from))),
        }),
      ),
  );
}
