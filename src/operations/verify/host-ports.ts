import { hasFinished } from '../../cluster/pods.ts';
import { renderHostPortPod } from '../../components/index.ts';
import { type Check, failed, skipped, type Verdict } from './checks/check.ts';
import { freeHostPorts, type TestNode } from './checks/provided.ts';
import { awaitPods, conditionOf, countdownOf, isRunning, mapBounded, type Trial, tryToCreate } from './trial.ts';

const MAX_PORTS = 3;

/**
 * Starts a pod with a host port on each Node. The kubelet rejects a pod whose port another pod has, such as one of
 * another `verify`, and then the next port is tried.
 */
export async function openHostPorts(
  trial: Trial,
  nodes: TestNode[],
  serversStarted: Promise<unknown>,
): Promise<{ ports: Record<string, number>; checks: Check[] }> {
  const ports: Record<string, number> = {};
  const verdicts = new Map<string, Verdict>();
  let left = nodes;
  for (let round = 0; round < MAX_PORTS && left.length > 0; round++) {
    const started: { node: TestNode; port: number; name: string }[] = [];
    const secondsLeft = countdownOf(trial);
    const start = async (node: TestNode): Promise<unknown> => {
      const [port] = freeHostPorts(trial.site, node, Math.random());
      if (!port) return verdicts.set(node.name, skipped('every high port is denied, in use, or a NodePort'));
      const pod = renderHostPortPod(trial.setting, node.name, port);
      const created = await tryToCreate(trial, pod, secondsLeft());
      return created.ok ? started.push({ node, port, name: pod.metadata.name }) : verdicts.set(node.name, created);
    };
    await mapBounded(left, start);
    // However slow pods are to start here, these get a little longer than the others took.
    await serversStarted;
    const pods = await awaitPods(trial, 'host-port', (pod) => isRunning(pod) || hasFinished(pod));
    left = [];
    for (const { node, port, name } of started) {
      const pod = pods.find((each) => each.name === name);
      if (pod && isRunning(pod)) ports[node.name] = port;
      else verdicts.set(node.name, failed(`the pod with host port ${port} did not start: ${conditionOf(pod)}`));
      if (pod && hasFinished(pod)) left.push(node);
    }
  }
  const checks = nodes.flatMap(({ name }): Check[] => {
    const verdict = verdicts.get(name);
    return verdict && !ports[name] ? [{ from: name, kind: 'host-port', to: name, ...verdict }] : [];
  });
  return { ports, checks };
}
