import { familyOf } from '../../util/ip.ts';
import { numberOf } from '../../util/ip-range.ts';

/** VRRP has 255 router IDs for each family, and the API's virtual address takes one. */
export const MAX_ADDRESSES = 254;

/** For each address, a number from 1 to 254 that no other of its family has. */
export type Slots = ReadonlyMap<string, number>;

export const isSlot = (value: unknown): value is number =>
  typeof value === 'number' && Number.isInteger(value) && value >= 1 && value <= MAX_ADDRESSES;

/**
 * The known slots, which never change, and one for each further address while there are any. That is the one that
 * follows from the address, or else the next free one.
 */
export function withSlotsFor(known: Slots, addresses: string[]): Slots {
  const slots = new Map<string, number>();
  const used = { 4: new Set<number>(), 6: new Set<number>() };
  function take(address: string, slot: number): void {
    if (slots.has(address) || used[familyOf(address)].has(slot)) return;
    slots.set(address, slot);
    used[familyOf(address)].add(slot);
  }
  for (const [address, slot] of known) take(address, slot);
  let waiting = addresses.toSorted().map((address) => ({ address, own: numberOf(address) % BigInt(MAX_ADDRESSES) }));
  for (let step = 0; step < MAX_ADDRESSES && waiting.length > 0; step++) {
    for (const { address, own } of waiting) take(address, ((Number(own) + step) % MAX_ADDRESSES) + 1);
    waiting = waiting.filter(({ address }) => !slots.has(address));
  }
  return slots;
}

export const routerIdOf = (slot: number, apiRouterId: number | undefined): number =>
  slot === apiRouterId ? MAX_ADDRESSES + 1 : slot;
