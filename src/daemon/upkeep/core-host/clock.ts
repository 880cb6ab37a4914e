import { BACKDATE_MS } from '../../../pki/origin.ts';

export interface CoreClock {
  clock: number;
  isSteady: boolean;
}

/** Clocks that are this near accept each other's certificates, with room to spare. */
export const toleranceOf = (lifetimeMs: number): number => Math.min(BACKDATE_MS / 2, Math.max(30_000, lifetimeMs / 10));

/**
 * The time by which certificates are issued. It is always a core host's, the first of those that qualify. The other
 * hosts' clocks count only where the core hosts alone cannot tell who is right.
 */
export function agreedTime(core: CoreClock[], others: number[], tolerance: number): number | undefined {
  const supportOf = (clock: number, among: number[]): number =>
    among.filter((other) => Math.abs(other - clock) <= tolerance).length;
  const majorityOf = (among: number[]): CoreClock | undefined =>
    among.length > 1 ? core.find(({ clock }) => supportOf(clock, among) * 2 > among.length) : undefined;
  const coreClocks = core.map(({ clock }) => clock);
  const all = [...coreClocks, ...others];
  const clear = all.length === 1 ? core[0] : (majorityOf(coreClocks) ?? majorityOf(all));
  if (clear) return clear.clock;

  const most = Math.max(...all.map((clock) => supportOf(clock, all)));
  const steady = core.flatMap(({ clock, isSteady }) => (isSteady && supportOf(clock, all) === most ? clock : []));
  const [first] = steady;
  return first !== undefined && supportOf(first, steady) === steady.length ? first : undefined;
}
