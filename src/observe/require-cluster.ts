import type { Observed } from '../cluster/observed.ts';
import { GarboardError } from '../errors/error.ts';
import { NOT_ADOPTED } from '../plan/checks/cluster-checks.ts';

export const KEYS_NOT_FOUND = "the cluster's keys were not found on any reachable host or in local state";

export const apiUnreachable = ({ errors }: Observed): GarboardError =>
  new GarboardError('no-answer', `the Kubernetes API is unreachable: ${errors.api ?? KEYS_NOT_FOUND}`, {
    fix: 'See garboard status.',
  });

export function requireCluster(name: string, { cluster, foreign, unreachable }: Observed): void {
  if (foreign) throw new GarboardError(NOT_ADOPTED.code, NOT_ADOPTED.message, { fix: NOT_ADOPTED.fix });
  if (cluster?.record && cluster.name === name) return;
  const evidence = Object.entries(unreachable)
    .map(([host, { reason }]) => `${host} is unreachable: ${reason}`)
    .join('\n');
  const message = cluster?.record
    ? `these hosts run the cluster ${cluster.name}, not ${name}`
    : `cluster ${name} was not found on any reachable host`;
  throw new GarboardError('no-cluster', message, {
    fix: 'Check the site file, or install the cluster with garboard apply.',
    evidence: evidence || undefined,
  });
}
