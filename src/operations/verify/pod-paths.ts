import pLimit from 'p-limit';
import { hasFinished, type PodState } from '../../cluster/pods.ts';
import { renderClientPod } from '../../components/index.ts';
import { type Check, passed, type Verdict } from './checks/check.ts';
import { judgeClient } from './checks/judge-client.ts';
import { type Endpoints, planClient } from './checks/targets.ts';
import { announce, awaitPods, conditionOf, create, settle, type Trial, trySecondsOf } from './trial.ts';

/** As many as a tunnel has connections, so that no request spends its time in a queue. */
const MAX_AT_ONCE = 8;

/** Runs a client pod on each Node, and judges what it reports. */
export async function checkFromPods(trial: Trial, endpoints: Endpoints): Promise<Check[]> {
  const { site, setting } = trial;
  const plans = endpoints.servers.map(({ node }) => ({ node: node.name, ...planClient(site, endpoints, node) }));
  await create(
    trial,
    'one client pod per Node to be created',
    plans.map(({ node, targets }) => renderClientPod(setting, node, targets, trySecondsOf(trial))),
  );
  announce(trial, 'the client pods to finish');
  const clients = await awaitPods(trial, 'client', hasFinished, site.timeouts.wait);
  const checks = await pLimit(MAX_AT_ONCE).map(plans, async ({ node, targets, skips }) => {
    const pod = clients.find((each) => each.node === node);
    const ifAbsent = `the client pod reported no result: ${conditionOf(pod)}`;
    return [...judgeClient(targets, pod ? await outputOf(trial, pod) : '', ifAbsent), ...skips];
  });
  return checks.flat();
}

/** The termination message holds only 4 KB, but it needs no path from the API server to the kubelet. */
async function outputOf(trial: Trial, pod: PodState): Promise<string> {
  const { terminationMessage = '' } = pod;
  const read = (): Promise<Verdict> => trial.observer.viaApi((kube) => kube.podLog(pod)).then(passed);
  const log = await settle(trial, read, terminationMessage || !hasFinished(pod) ? 0 : undefined);
  return log.ok ? log.detail : terminationMessage;
}
