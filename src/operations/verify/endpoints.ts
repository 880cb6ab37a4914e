import type { KubeObject } from '../../cluster/observed.ts';
import { hasFinished, type PodState } from '../../cluster/pods.ts';
import {
  PROBE_SERVICE,
  renderNodePortService,
  renderProbePolicy,
  renderProbeService,
  renderServerPod,
} from '../../components/index.ts';
import { type Check, failed, passed, wholePath } from './checks/check.ts';
import { skippedPaths, type TestNode } from './checks/provided.ts';
import type { Endpoints } from './checks/targets.ts';
import { openHostPorts } from './host-ports.ts';
import { takeAddresses } from './load-balancer.ts';
import {
  announce,
  awaitPods,
  conditionOf,
  create,
  insist,
  isRunning,
  settle,
  type Trial,
  tryToCreate,
} from './trial.ts';

interface ServiceSpec {
  clusterIPs?: string[];
  ports?: { nodePort?: number }[];
}

/** Sets up all that the clients will ask. `checks` has what could not be set up, and `pods` the servers that run. */
export async function openEndpoints(
  trial: Trial,
  nodes: TestNode[],
): Promise<{ endpoints: Endpoints; pods: PodState[]; checks: Check[] }> {
  const { site, setting } = trial;
  const skips = skippedPaths(site);
  // Before the pods, which must never be open.
  const policy = skips.denied ? undefined : await tryToCreate(trial, renderProbePolicy(setting));
  const started = startServers(trial, nodes);
  const [serviceIps, all, nodePort, hostPorts, loadBalancer] = await Promise.all([
    openService(trial),
    started,
    openNodePort(trial),
    openHostPorts(trial, skips['host-port'] ? [] : nodes, started),
    takeAddresses(trial),
  ]);

  const podOn = (node: TestNode): PodState | undefined => all.find((pod) => pod.node === node.name);
  const servers: Endpoints['servers'] = [];
  const pods: PodState[] = [];
  const checks: Check[] = [];
  for (const node of nodes) {
    const pod = podOn(node);
    if (pod && isRunning(pod)) {
      servers.push({ node, ips: pod.ips ?? [] });
      pods.push(pod);
    } else {
      const verdict = failed(`the server pod did not start: ${conditionOf(pod)}`);
      checks.push({ from: node.name, kind: 'node', to: node.name, ...verdict });
    }
  }
  if (policy?.ok === false) checks.push(wholePath('denied', policy));
  const endpoints = {
    servers,
    serviceIps,
    dnsName: `${PROBE_SERVICE}.${setting.namespace}.svc.${site.dns.domain}`,
    nodePort: nodePort.port,
    hostPorts: hostPorts.ports,
    loadBalancerIps: loadBalancer.ips,
    hasPolicy: policy?.ok ?? false,
  };
  return { endpoints, pods, checks: [...checks, ...nodePort.checks, ...hostPorts.checks, ...loadBalancer.checks] };
}

const specOf = (service?: KubeObject): ServiceSpec => service?.spec ?? {};

async function openService(trial: Trial): Promise<string[]> {
  let ips: string[] = [];
  await insist(trial, 'a Service to be created', async ({ any }) => {
    ips = specOf(await any.apply(renderProbeService(trial.setting), '', 'really')).clusterIPs ?? [];
    return ips.length > 0 ? undefined : 'it has no cluster IP yet';
  });
  return ips;
}

async function startServers(trial: Trial, nodes: TestNode[]): Promise<PodState[]> {
  const pods = nodes.map(({ name }) => renderServerPod(trial.setting, name));
  await create(trial, 'one server pod per Node to be created', pods);
  announce(trial, 'the server pods to run');
  return awaitPods(trial, 'server', (pod) => isRunning(pod) || hasFinished(pod), trial.site.timeouts.wait);
}

async function openNodePort(trial: Trial): Promise<{ port?: number; checks: Check[] }> {
  let port: number | undefined;
  const verdict = await settle(trial, async () => {
    const made = await trial.observer.viaApi(({ any }) =>
      any.apply(renderNodePortService(trial.setting), '', 'really'),
    );
    port = specOf(made).ports?.[0]?.nodePort;
    return port ? passed('created') : failed('the Service was given no NodePort');
  });
  return { port, checks: verdict.ok ? [] : [wholePath('node-port', verdict)] };
}
