import type { KubeObject } from '../../cluster/observed.ts';
import { renderLoadBalancerService } from '../../components/index.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type Check, failed, passed, type Verdict, wholePath } from './checks/check.ts';
import { judgeHolders, judgePending, type Warning } from './checks/judge-cluster.ts';
import { loadBalancerFamilies, type TestNode } from './checks/provided.ts';
import { mapBounded, settle, type Trial, tryToCreate } from './trial.ts';

type Status = { loadBalancer?: { ingress?: { ip?: string }[] } } | undefined;

const servicesOf = ({ site, setting }: Trial): KubeObject[] =>
  loadBalancerFamilies(site).map((family) => renderLoadBalancerService(setting, family));

/** Takes one address of each family from the pool. */
export async function takeAddresses(trial: Trial): Promise<{ ips: string[]; checks: Check[] }> {
  const taken = await Promise.all(servicesOf(trial).map((service) => takeAddress(trial, service)));
  return {
    ips: taken.flatMap(({ ip }) => ip ?? []),
    checks: taken.flatMap(({ ip, verdict }) => (ip ? [] : wholePath('load-balancer', verdict))),
  };
}

async function takeAddress(trial: Trial, service: KubeObject): Promise<{ ip?: string; verdict: Verdict }> {
  const { name, namespace } = service.metadata;
  const fieldSelector = `type=Warning,involvedObject.kind=Service,involvedObject.name=${name}`;
  let ip: string | undefined;
  async function look(kube: KubeClient): Promise<Verdict> {
    ip = ((await kube.get(service))?.status as Status)?.loadBalancer?.ingress?.[0]?.ip;
    if (ip) return passed(ip);
    return judgePending(await kube.any.list<Warning>(`/api/v1/namespaces/${namespace}/events`, { fieldSelector }));
  }
  const created = await tryToCreate(trial, service);
  const verdict = created.ok ? await settle(trial, () => trial.observer.viaApi(look)) : created;
  return { ip, verdict };
}

export async function checkHolder(trial: Trial, nodes: TestNode[], address: string): Promise<Check> {
  const addressesOf = async ({ name }: TestNode): Promise<[string, string[]]> => [
    name,
    (await trial.observer.host(name).inspect()).state.facts.addresses,
  ];
  const verdict = await settle(trial, async () =>
    judgeHolders(address, Object.fromEntries(await mapBounded(nodes, addressesOf))),
  );
  return { from: '', kind: 'load-balancer-holder', to: address, ...verdict };
}

/** The namespace would take them along only later, and the next Service may need the address at once. */
export function returnAddresses(trial: Trial): Promise<Verdict> {
  return settle(trial, async () => {
    for (const service of servicesOf(trial)) {
      const remains = await trial.observer.viaApi((kube) => kube.delete(service).then(() => kube.get(service)));
      if (remains) return failed(`the Service ${service.metadata.name} is still there`);
    }
    return passed('deleted');
  });
}
