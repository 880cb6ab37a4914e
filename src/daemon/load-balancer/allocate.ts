import { same } from '../../util/compare.ts';
import { type Family, familyOf } from '../../util/ip.ts';
import { compact } from '../../util/lists.ts';
import { type Claim, type Ledger, slotsOf } from './ledger.ts';
import { type Pool, poolOf } from './pool.ts';
import { addressesOf, byAge, requestedBy, type Service } from './service.ts';
import { type Slots, withSlotsFor } from './slots.ts';
import { type Reason, type Warning, warningOf } from './warnings.ts';

export interface StatusChange {
  service: Service;
  addresses: string[];
}

export interface Allocation {
  /** It must be stored before any of the changes is made. */
  ledger: Ledger;
  changes: StatusChange[];
  warnings: Warning[];
}

interface Draft {
  pool: Pool;
  /** The Service that each address belongs to, or may still be written to. */
  owners: Map<string, Service>;
  slots: Slots;
  /** In some Service's status or `externalIPs`. */
  inUse: Set<string>;
  asked: Set<string>;
}

/** Which Service has which address. The Services must have been listed after the ledger was read. */
export function allocate(ledger: Ledger, services: Service[]): Allocation {
  const ours = services.filter(({ isOurs }) => isOurs).sort(byAge);
  const draft = draftOf(ledger, ours, services);
  // Where the router IDs are running out, those that ask for an address come first.
  const queue = ours.toSorted((a, b) => Number(b.request !== '') - Number(a.request !== ''));
  const outcomes = queue.map((service) => ({ service, ...serve(draft, service) }));
  const changes = outcomes.filter(({ service, addresses }) => needsWrite(draft, service, addresses));
  const written = new Set(changes.flatMap(({ addresses }) => addresses));

  const claims: Record<string, Claim> = {};
  for (const [address, owner] of draft.owners) {
    const former = ledger.claims[address]?.uid === owner.uid ? ledger.claims[address].writtenAt : '';
    const writtenAt = written.has(address) ? owner.resourceVersion : former;
    const slot = draft.slots.get(address);
    if (slot) claims[address] = { uid: owner.uid, slot, writtenAt };
  }
  return {
    ledger: { ...ledger, claims },
    changes: changes.map(({ service, addresses }) => ({ service, addresses })),
    warnings: outcomes.flatMap(({ warnings }) => warnings),
  };
}

/** Also for an address that it was promised and no longer needs: any write makes the API refuse a delayed one. */
const needsWrite = ({ owners }: Draft, service: Service, addresses: string[]): boolean =>
  !same(service.ingress, addresses) ||
  [...owners].some(([address, owner]) => owner === service && !addresses.includes(address));

/** An address is free only once no status has it, and no delayed write can put it into one. */
const mayHave = (service: Service, address: string, writtenAt: string): boolean =>
  service.ingress.includes(address) || service.resourceVersion === writtenAt;

function draftOf({ claims, pool: ranges }: Ledger, ours: Service[], all: Service[]): Draft {
  const pool = poolOf(ranges);
  const inUse = new Set(all.flatMap((service) => [...addressesOf(service), ...service.externalIps]));
  const byUid = new Map(ours.map((service) => [service.uid, service]));
  const owners = new Map<string, Service>();
  for (const [address, { uid, writtenAt }] of Object.entries(claims)) {
    const owner = byUid.get(uid);
    if (owner && mayHave(owner, address, writtenAt)) owners.set(address, owner);
  }
  // A status wins over the ledger. Of two with the same address, the one that the ledger names wins, or else the older.
  for (const service of ours)
    for (const address of addressesOf(service))
      if (pool.has(address) && !owners.get(address)?.ingress.includes(address)) owners.set(address, service);
  const known = new Map([...slotsOf(claims)].filter(([address]) => owners.has(address)));
  const asked = new Set(ours.flatMap((service) => requestedBy(service) ?? []));
  return { pool, owners, slots: withSlotsFor(known, [...owners.keys()]), inUse, asked };
}

/** A Service whose request cannot be met keeps the address that it has, so that a slip takes nothing down. */
function serve(draft: Draft, service: Service): { addresses: string[]; warnings: Warning[] } {
  const requested = requestedBy(service);
  const own = ownAddresses(draft, service);
  const warnings = requested ? [] : [warningOf(service, 'InvalidAddressRequest', service.request)];
  const isServed = service.families.some((family) => draft.pool.hasFamily(family));

  function addressIn(family: Family): string | undefined {
    const current = own.find((address) => familyOf(address) === family);
    const asked = requested?.find((address) => familyOf(address) === family);
    if (asked && own.includes(asked)) return asked;
    if (!asked && (current || !requested)) return current;
    // PreferDualStack is content with the family that the pool has.
    if (!asked && isServed && !service.needsAllFamilies && !draft.pool.hasFamily(family)) return undefined;
    const wanted =
      asked ?? draft.pool.firstFree(family, (address) => isFree(draft, address) && !draft.asked.has(address));
    const refusal = wanted ? claim(draft, service, wanted) : 'AddressPoolExhausted';
    if (!refusal) return wanted;
    warnings.push(warningOf(service, refusal, asked ?? `IPv${family}`));
    return current;
  }
  return { addresses: compact(service.families.map(addressIn)), warnings };
}

/** Those in its status first. */
function ownAddresses({ pool, owners, slots, inUse }: Draft, service: Service): string[] {
  const promised = [...owners].flatMap(([address, owner]) => (owner === service && !inUse.has(address) ? address : []));
  return [...addressesOf(service), ...promised].filter(
    (address) => owners.get(address) === service && slots.has(address) && pool.has(address),
  );
}

const isFree = ({ owners, inUse }: Draft, address: string): boolean => !owners.has(address) && !inUse.has(address);

/** Returns why not, if the Service cannot have it. */
function claim(draft: Draft, service: Service, address: string): Reason | undefined {
  if (!draft.pool.has(address)) return 'AddressNotInPool';
  if (!isFree(draft, address)) return 'AddressInUse';
  const slots = withSlotsFor(draft.slots, [address]);
  if (!slots.has(address)) return 'TooManyAddresses';
  draft.slots = slots;
  draft.owners.set(address, service);
  return undefined;
}
