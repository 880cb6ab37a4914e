import { KUBEADM_LEFTOVERS, PROXY_LEFTOVERS } from '../cluster/adoption.ts';
import { hasBridge } from '../cluster/network.ts';
import { type ApiState, type DeprecatedApi, type Observed, objectKey } from '../cluster/observed.ts';
import { runsServe } from '../cluster/served.ts';
import { coversDns, DNS_BUDGET, DNS_PODS } from '../components/index.ts';
import { OWNED_OBJECTS } from '../desired/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { beginsToEnforce } from '../plan/hosts/policy-consent.ts';
import type { Site } from '../schema/site.ts';
import { compareMinors } from '../versions/upgrade-path.ts';

export async function readApi(kube: KubeClient, site: Site, observed: Observed): Promise<ApiState> {
  const leftovers = observed.cluster?.record?.adopted ? [...KUBEADM_LEFTOVERS, ...PROXY_LEFTOVERS] : [];
  const [nodes, objects, labelled, budgets, served, policies] = await Promise.all([
    kube.nodes(),
    Promise.all([...OWNED_OBJECTS, ...leftovers].map((ref) => kube.get(ref))),
    kube.labelled(),
    kube.disruptionBudgets(DNS_PODS.namespace),
    // A host may have come through it just before the key left the site file.
    runsServe(site, observed) || observed.cluster?.record?.settings.serve ? kube.served() : undefined,
    hasIdlePolicies(site, observed) ? kube.networkPolicies() : undefined,
  ]);
  const found: ApiState['objects'] = {};
  for (const object of [...objects, ...labelled]) if (object) found[objectKey(object)] = object;
  const hasOtherDnsBudget = budgets.some(
    (budget) => budget.metadata.name !== DNS_BUDGET.metadata.name && coversDns(budget),
  );
  return { nodes, served, policies, objects: found, hasOtherDnsBudget };
}

const hasIdlePolicies = (site: Site, observed: Observed): boolean =>
  (hasBridge(site) && !site.network.policy) || beginsToEnforce({ site, observed });

export const isUpgradeAhead = ({ versions }: Site, { cluster }: Observed): boolean =>
  compareMinors(versions.kubernetes, cluster?.record?.versions.kubernetes ?? '') > 0;

/** Each API server knows only of the requests that it got. */
export const readDeprecatedApis = async (servers: KubeClient[]): Promise<DeprecatedApi[]> =>
  (await Promise.all(servers.map((kube) => kube.deprecatedApis()))).flat();
