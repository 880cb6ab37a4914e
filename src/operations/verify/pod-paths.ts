import { hasFinished, type PodState } from '../../cluster/pods.ts';
import { renderClientPod } from '../../components/index.ts';
import { type Check, passed, type Verdict } from './checks/check.ts';
import { judgeClient } from './checks/judge-client.ts';
import { type Endpoints, planClient } from './checks/targets.ts';
import {
  announce,
  awaitPods,
  conditionOf,
  countdownOf,
  create,
  mapBounded,
  settle,
  type Trial,
  trySecondsOf,
} from './trial.ts';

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
  const secondsLeft = countdownOf(trial);
  const checks = await mapBounded(plans, async ({ node, targets, skips }) => {
    const pod = clients.find((each) => each.node === node);
    const ifAbsent = `the client pod reported no result: ${conditionOf(pod)}`;
    return [...judgeClient(targets, pod ? await outputOf(trial, pod, secondsLeft()) : '', ifAbsent), ...skips];
  });
  return checks.flat();
}

/** The termination message holds only 4 KB, but it needs no path from the API server to the kubelet. */
async function outputOf(trial: Trial, pod: PodState, seconds: number): Promise<string> {
  const { terminationMessage = '' } = pod;
  const read = (): Promise<Verdict> => trial.observer.viaApi((kube) => kube.podLog(pod)).then(passed);
  const log = await settle(trial, read, terminationMessage || !hasFinished(pod) ? 0 : seconds);
  return log.ok ? log.detail : terminationMessage;
}
