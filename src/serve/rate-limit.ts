import { Rejection } from './rejection.ts';

const BURST = 60;
const MS_PER_REQUEST = 1000;
const MAX_SOURCES = 10_000;

/** Returns a check that throws once an address has used up its burst, which then refills by one request a second. */
export function rateLimit(now: () => number = Date.now): (address: string) => void {
  const debtUntil = new Map<string, number>();
  return (address) => {
    const until = Math.max(debtUntil.get(address) ?? 0, now()) + MS_PER_REQUEST;
    if (until - now() > BURST * MS_PER_REQUEST)
      throw new Rejection(
        'too-many-requests',
        `${address} has sent too many requests`,
        'Send at most one request per second.',
      );
    // A map keeps the order of insertion, so its first key is the one that was heard from longest ago.
    debtUntil.delete(address);
    debtUntil.set(address, until);
    if (debtUntil.size > MAX_SOURCES) debtUntil.delete(debtUntil.keys().next().value ?? '');
  };
}
