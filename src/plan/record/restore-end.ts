import { isNode } from '../../schema/roles.ts';
import { indexByName } from '../../util/lists.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import { dnsReplicasToExpect, managesDns } from '../objects/dns.ts';
import { planRecords } from './records.ts';

/** Restored data tells of Nodes and pods as they once were, so it is no proof of health until they have been replaced. */
export function planRestoreEnd(context: PlanContext, round: RoundBuilder): void {
  const { observed, site, runId, limit } = context;
  if (!observed.api || limit) return;
  const nodes = indexByName(site.hosts.filter(isNode));
  const gone = Object.keys(observed.api.nodes)
    .filter((name) => !nodes.has(name))
    .map((name) =>
      round.add({
        verb: 'delete-node',
        host: name,
        summary: 'delete the Node, which exists only in the restored data',
        action: { kind: 'delete-node' },
      }),
    );
  const dns = round.addInOrder([
    managesDns(context) && {
      verb: 'renew-dns',
      host: null,
      summary: "replace CoreDNS's pods, and wait for them",
      action: { kind: 'renew-dns', replicas: dnsReplicasToExpect(context) },
      needs: gone,
    },
  ]);
  planRecords(context, round, {
    change: { operation: undefined, lastRun: runId },
    summary: 'record that etcd is rebuilt',
    after: dns ? [dns] : gone,
  });
}
