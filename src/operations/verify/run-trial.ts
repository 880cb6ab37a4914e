import type { KubeObject } from '../../cluster/observed.ts';
import { renderProbeNamespace, renderProbeWebhook } from '../../components/index.ts';
import { checkKubelets, checkReadiness, checkWebhooks } from './api-paths.ts';
import { type Check, skipped, wholePath } from './checks/check.ts';
import { skippedPaths, type TestNode } from './checks/provided.ts';
import { openEndpoints } from './endpoints.ts';
import { checkHolder, returnAddresses } from './load-balancer.ts';
import { checkFromPods } from './pod-paths.ts';
import { insist, type Trial } from './trial.ts';

/** Tries every path in a namespace of its own, and deletes that. */
export async function runTrial(trial: Trial, nodes: TestNode[]): Promise<Check[]> {
  const { site, setting } = trial;
  const skips = skippedPaths(site);
  const { namespace, account } = renderProbeNamespace(setting, !skips['host-port']);
  try {
    let uid = '';
    await insist(trial, 'the test namespace to be created', async (kube) => {
      uid = String((await kube.any.apply(namespace, '', 'really')).metadata.uid);
      await kube.apply(account);
      return undefined;
    });
    const { endpoints, pods, checks } = await openEndpoints(trial, nodes);
    const running = endpoints.servers.map(({ node }) => node.name);
    const tried = await Promise.all([
      checkFromPods(trial, endpoints),
      ...endpoints.loadBalancerIps.map((ip) => checkHolder(trial, nodes, ip)),
      checkReadiness(trial, running),
      checkKubelets(trial, pods),
      skips.webhook ? [] : checkWebhooks(trial, renderProbeWebhook(setting, uid), endpoints.serviceIps[0] ?? ''),
    ]);
    const notProvided = Object.entries(skips).map(([kind, why]) => wholePath(kind as Check['kind'], skipped(why)));
    return [...tried.flat(), ...checks, ...notProvided];
  } finally {
    // An interruption does not end this.
    await cleanUp({ ...trial, signal: undefined }, namespace);
  }
}

async function cleanUp(trial: Trial, namespace: KubeObject): Promise<void> {
  const { observer, setting, onProgress } = trial;
  try {
    // The namespace first, after which no request that is still under way can create anything in it.
    await observer.viaApi((kube) => kube.delete(namespace));
    await observer.viaApi((kube) => kube.delete(renderProbeWebhook(setting, '')));
  } catch {
    onProgress?.(`Could not delete the namespace ${setting.namespace}`);
    return;
  }
  const { ok, detail } = await returnAddresses(trial);
  if (!ok) onProgress?.(`Could not return the LoadBalancer address in the namespace ${setting.namespace}: ${detail}`);
}
