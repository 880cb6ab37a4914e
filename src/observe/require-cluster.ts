import type { Observed } from '../cluster/observed.ts';
import { GarboardError } from '../errors/error.ts';

export function requireCluster(name: string, { cluster, unreachable }: Observed): void {
  if (cluster?.record && cluster.name === name) return;
  const evidence = Object.entries(unreachable)
    .map(([host, { reason }]) => `${host} did not answer: ${reason}`)
    .join('\n');
  const message = cluster?.record
    ? `these hosts run the cluster ${cluster.name}, not ${name}`
    : `no host that answered has a record of the cluster ${name}`;
  throw new GarboardError('no-cluster', message, {
    fix: 'Check the site file, or install the cluster with garboard apply.',
    evidence: evidence || undefined,
  });
}
