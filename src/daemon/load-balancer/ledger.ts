import { LEDGER } from '../../cluster/daemon/load-balancer.ts';
import { jsonOf } from '../../util/json.ts';
import { type ApiObject, withQuery } from '../kube/api.ts';
import { readAddress } from './service.ts';
import { isSlot, type Slots } from './slots.ts';

const CONFIG_MAPS = `/api/v1/namespaces/${LEDGER.namespace}/configmaps`;
export const LEDGER_PATH = `${CONFIG_MAPS}/${LEDGER.name}`;
export const LEDGER_WATCH = withQuery(CONFIG_MAPS, { fieldSelector: `metadata.name=${LEDGER.name}` });

export interface ApiLedger extends ApiObject {
  data?: Record<string, string>;
}

export interface Claim {
  /** Of the Service. */
  uid: string;
  slot: number;
  /** While the Service is at this resourceVersion, a write of the address to its status may be on its way. */
  writtenAt: string;
}

export interface Ledger {
  /** By address. */
  claims: Record<string, Claim>;
  /** The one that all allocators use. */
  pool: string[];
  /** By host, the pool that its allocator was last started with. */
  hostPools: Record<string, string>;
}

export const EMPTY_LEDGER: Ledger = { claims: {}, pool: [], hostPools: {} };

/** What cannot be read counts as lost, and is then rebuilt from the Services. */
export function ledgerOf({ data = {} }: Partial<ApiLedger>): Ledger {
  const entriesOf = <Value>(key: string): [string, Value][] => Object.entries(jsonOf(data[key] ?? '') ?? {});
  const claims = entriesOf<Claim | null>('claims').flatMap(([address, claim]) =>
    claim && readAddress(address) === address && typeof claim.uid === 'string' && isSlot(claim.slot)
      ? [[address, claim] as const]
      : [],
  );
  const pool = data.pool?.split(',') ?? [];
  const hasPool = pool.length > 0 && pool.every((range) => range.split('-').every(readAddress));
  return {
    claims: Object.fromEntries(claims),
    pool: hasPool ? pool : [],
    hostPools: hasPool ? Object.fromEntries(entriesOf<string>('hostPools')) : {},
  };
}

export const dataOf = ({ claims, pool, hostPools }: Ledger): Record<string, string> => ({
  claims: JSON.stringify(claims),
  pool: pool.join(),
  hostPools: JSON.stringify(hostPools),
});

export const slotsOf = (claims: Ledger['claims']): Slots =>
  new Map(Object.entries(claims).map(([address, { slot }]) => [address, slot]));

/**
 * The pool of the host whose settings changed last. So a host that an `apply` has not reached yet follows the others, and
 * does not take back what they give out.
 */
export const withPoolOf = (ledger: Ledger, host: string, pool: string[]): Ledger =>
  ledger.hostPools[host] === pool.join()
    ? ledger
    : { ...ledger, pool, hostPools: { ...ledger.hostPools, [host]: pool.join() } };
