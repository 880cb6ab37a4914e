import { isDeepStrictEqual } from 'node:util';
import type { AllocatorSettings } from '../../cluster/daemon/load-balancer.ts';
import { allocate, type StatusChange } from './allocate.ts';
import { type Ledger, withPoolOf } from './ledger.ts';
import type { Service } from './service.ts';
import type { Store } from './store.ts';
import type { Warning } from './warnings.ts';

type Own = Pick<AllocatorSettings, 'host' | 'pool'>;

export interface Outcome {
  /** Another writer was first, so there may be work left. */
  isOvertaken: boolean;
  made: StatusChange[];
  /** One Service whose status the API refuses must not hold up the others. */
  failures: { service: Service; error: unknown }[];
  warnings: Warning[];
}

/** Judges a cached view, which may be stale. So it only says whether to look, and never what to write. */
export function showsWork(
  own: Own,
  ledger: Ledger,
  services: Service[],
  isNew: (warning: Warning) => boolean,
): boolean {
  const next = allocate(withPoolOf(ledger, own.host, own.pool), services);
  return next.changes.length > 0 || !isDeepStrictEqual(next.ledger, ledger) || next.warnings.some(isNew);
}

/** One pass. Any number of allocators may run it at once, and any may stop between two of its requests. */
export async function settle(store: Store, own: Own): Promise<Outcome> {
  // In this order, the list has every Service that the ledger names and that still exists.
  const { ledger, swap } = await store.readLedger();
  const services = await store.listServices();
  const next = allocate(withPoolOf(ledger, own.host, own.pool), services);
  if (!isDeepStrictEqual(next.ledger, ledger) && !(await swap(next.ledger)))
    return { isOvertaken: true, made: [], failures: [], warnings: [] };

  const outcome: Outcome = { isOvertaken: false, made: [], failures: [], warnings: next.warnings };
  for (const change of next.changes) {
    try {
      if (await store.setStatus(change)) outcome.made.push(change);
      else outcome.isOvertaken = true;
    } catch (error) {
      outcome.failures.push({ service: change.service, error });
    }
  }
  return outcome;
}

/** Takes the ledger's addresses out of the Services. Returns false if it has to be run again. */
export async function releaseAll(store: Store): Promise<boolean> {
  const { claims } = (await store.readLedger()).ledger;
  let isDone = true;
  for (const service of await store.listServices())
    if (service.ingress.some((address) => claims[address]?.uid === service.uid))
      isDone = (await store.setStatus({ service, addresses: [] })) && isDone;
  return isDone;
}
