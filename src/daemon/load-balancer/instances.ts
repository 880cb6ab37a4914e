import type { SpeakerSettings } from '../../cluster/daemon/load-balancer.ts';
import { byName } from '../../util/compare.ts';
import { familyOf } from '../../util/ip.ts';
import { compact, unique } from '../../util/lists.ts';
import { keyOf } from '../kube/informer.ts';
import { type Endpoints, type Holder, ipIn } from './holders.ts';
import { type Ledger, slotsOf } from './ledger.ts';
import { poolOf } from './pool.ts';
import { addressesOf, byAge, type Service } from './service.ts';
import { routerIdOf, withSlotsFor } from './slots.ts';

/** How many Nodes stand by for an address, so that its adverts do not grow with the cluster. */
const MAX_CANDIDATES = 8;
/** A step of 25 makes each candidate wait 50 ms longer than the one before it, so two do not take over at once. */
const [TOP_PRIORITY, PRIORITY_STEP] = [250, 25];

export interface View {
  services: Service[];
  holders: Holder[];
  endpoints: Endpoints[];
  claims: Ledger['claims'];
}

/** One VRRP instance. Its texts are all addresses. */
export interface Instance {
  address: string;
  routerId: number;
  priority: number;
  source: string;
  peers: string[];
}

type Own = Pick<SpeakerSettings, 'host' | 'ips' | 'pool' | 'apiRouterId'>;

/** Those that this Node runs. */
export function instancesOf({ services, holders, endpoints, claims }: View, own: Own): Instance[] {
  const owners = ownersOf(services, claims, own.pool);
  const slots = withSlotsFor(slotsOf(claims), [...owners.keys()]);
  return [...owners.keys()].sort().flatMap((address): Instance[] => {
    const family = familyOf(address);
    const [service, slot, source] = [owners.get(address), slots.get(address), ipIn(family, own.ips)];
    if (!service || !slot || !source) return [];
    const ranked = rankedFor(
      address,
      holders.filter(({ ips }) => ipIn(family, ips)),
    );
    const slices = endpoints.filter((slice) => slice.service === keyOf(service) && slice.family === family);
    const serving = service.isLocal ? new Set(slices.flatMap(({ nodes }) => nodes)) : undefined;
    const candidates = eligibleOf(ranked, serving).slice(0, MAX_CANDIDATES);
    const rank = candidates.findIndex(({ name }) => name === own.host);
    if (rank < 0) return [];
    // The first of all hear it too, so one that becomes a candidate knows of a holder whose view is behind.
    const listeners = [...candidates, ...ranked.slice(0, MAX_CANDIDATES)].filter(({ name }) => name !== own.host);
    const peers = unique(compact(listeners.map(({ ips }) => ipIn(family, ips)))).filter((ip) => ip !== source);
    const routerId = routerIdOf(slot, own.apiRouterId);
    return [{ address, routerId, priority: TOP_PRIORITY - rank * PRIORITY_STEP, source, peers: peers.sort() }];
  });
}

/** Only within the pool of this host's own settings, so no write to the API can make it take another machine's address. */
function ownersOf(services: Service[], claims: View['claims'], ranges: string[]): Map<string, Service> {
  const pool = poolOf(ranges);
  const owners = new Map<string, Service>();
  for (const service of services.filter(({ isOurs }) => isOurs).sort(byAge))
    for (const address of addressesOf(service))
      if (pool.has(address) && (!owners.has(address) || claims[address]?.uid === service.uid))
        owners.set(address, service);
  return owners;
}

function eligibleOf(holders: Holder[], serving: Set<string> | undefined): Holder[] {
  const able = holders.filter(({ name, isAvailable }) => isAvailable && (serving?.has(name) ?? true));
  const uncordoned = able.filter(({ isCordoned }) => !isCordoned);
  return uncordoned.length > 0 ? uncordoned : able;
}

/** Rendezvous hashing: all Nodes find the same order, and one that comes or goes leaves that of the others alone. */
function rankedFor(address: string, holders: Holder[]): Holder[] {
  return holders
    .map((holder) => ({ holder, score: hashOf(`${address} ${holder.name}`) }))
    .sort((a, b) => b.score - a.score || byName(a.holder, b.holder))
    .map(({ holder }) => holder);
}

/** FNV-1a, with MurmurHash3's last step. Nodes of different releases must agree, so it can never change. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}
