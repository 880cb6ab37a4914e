import { randomUUID } from 'node:crypto';
import type { ClusterRecord } from '../../../cluster/record.ts';
import { majorityOf } from '../../../cluster/upkeep/quorum.ts';
import type { Lease, LockHolder } from '../../../host/host.ts';
import { isCore } from '../../../schema/roles.ts';
import { byName } from '../../../util/compare.ts';
import { isoTime } from '../../../util/time.ts';
import { operatorOn } from './journal.ts';
import type { Surroundings } from './surroundings.ts';

export interface ClusterLock {
  runId: string;
  /** Throws once any of its hosts' locks is lost. */
  require: () => void;
}

/** Does `work` under the lock that runs take. It never waits: if another has the lock, it does nothing. */
export async function withClusterLock(
  around: Surroundings,
  record: ClusterRecord,
  command: string,
  work: (lock: ClusterLock) => Promise<void>,
): Promise<void> {
  const [runId, since] = [randomUUID(), isoTime(around.clock())];
  const holder: LockHolder = { runId, operator: operatorOn(around.self), command, since, automatic: true };
  const leases = new Map<string, Lease>();
  const require = (): void => {
    for (const [name, lease] of leases) if (!lease.isHeld()) throw new Error(`the lock on ${name} was lost`);
  };
  try {
    for (const host of record.hosts.filter(isCore).toSorted(byName)) {
      const outcome = await around.lock(host, holder).catch(() => undefined);
      if (outcome && 'heldBy' in outcome) return;
      if (outcome) leases.set(host.name, outcome);
    }
    const votes = record.voters.filter(({ name }) => leases.has(name)).length;
    if (leases.has(around.self) && votes >= majorityOf(record.voters.length)) await work({ runId, require });
  } finally {
    await Promise.allSettled([...leases.values()].map((lease) => lease.release()));
  }
}
