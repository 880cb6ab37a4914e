import { SALVAGE } from '../../../src/cluster/observed.ts';
import type { Datacenter } from '../datacenter.ts';
import { answers, linked, type Machine } from '../machine.ts';

/** What is wrong with the cluster that was just restored from `staged`, if anything. */
export function restoreFault(
  { clusters, etcd, machines, survivors }: Datacenter,
  staged: Machine['staged'],
): string | undefined {
  const former = clusters.slice(0, -1).filter(({ members }) => members.some(({ name }) => name));
  if (former.some(({ id }) => id === etcd.id)) return 'gave the cluster the ID of a former one';
  if (former.some(({ acknowledged }) => acknowledged >= etcd.acknowledged))
    return 'went back to a revision that a client has seen';
  if (staged?.source !== SALVAGE) return undefined;
  const { clusterId, revision } = staged.snapshot;
  const better = machines.find(
    (machine) =>
      survivors.includes(machine.label) &&
      [machine.data, ...machine.aside].some((data) => data?.clusterId === clusterId && data.writes > revision),
  );
  return better && `lost writes that ${better.label} had`;
}

/** The ways in which hosts that the operator can reach still lead a client to a cluster that was replaced. */
export function waysToReplaced({ apiServers, etcd, machines }: Datacenter): string[] {
  const found: string[] = [];
  for (const [server, cluster] of apiServers) {
    const startedAt = server.units['kube-apiserver']?.process?.startedAt ?? 0;
    if (cluster === etcd) {
      if (startedAt < (etcd.restoredAt ?? 0)) found.push(`the API server on ${server.label} keeps a cache from before`);
      continue;
    }
    if (answers(server)) found.push(`the API server on ${server.label} serves a replaced cluster`);
    for (const machine of machines.filter((each) => answers(each) && linked(each, server)))
      if (machine.units['garboard-haproxy']?.process?.backends.includes(server.ip))
        found.push(`the load balancer on ${machine.label} leads to a replaced cluster on ${server.label}`);
  }
  return found;
}
