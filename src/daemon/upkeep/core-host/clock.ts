import { BACKDATE_MS } from '../../../pki/origin.ts';

export interface CoreClock {
  clock: number;
  isSteady: boolean;
}

/** Clocks that are this near accept each other's certificates, with room to spare. */
export const toleranceOf = (lifetimeMs: number): number => Math.min(BACKDATE_MS / 2, Math.max(30_000, lifetimeMs / 10));

export interface Clocks {
  core: CoreClock[];
  others: number[];
  /** How many hosts the record lists, heard or not. */
  listed: { core: number; all: number };
}

export interface Agreement {
  now: number;
  /** Most hosts have this time, so those that were not heard could not outvote it. */
  isCertain: boolean;
}

/**
 * The time by which certificates are issued. It is always a core host's, the first of those that qualify. The other
 * hosts' clocks count only where the core hosts alone cannot tell who is right.
 */
export function agreedTime({ core, others, listed }: Clocks, tolerance: number): Agreement | undefined {
  const supportOf = (clock: number, among: number[]): number =>
    among.filter((other) => Math.abs(other - clock) <= tolerance).length;
  const majorityOf = (among: number[], hosts: number): CoreClock | undefined =>
    core.find(({ clock }) => supportOf(clock, among) * 2 > Math.max(hosts, among.length));
  const coreClocks = core.map(({ clock }) => clock);
  const all = [...coreClocks, ...others];
  const clear = (listed.core > 1 ? majorityOf(coreClocks, listed.core) : undefined) ?? majorityOf(all, listed.all);
  if (clear) return { now: clear.clock, isCertain: true };

  // Most of those that were heard may be the few that are wrong. And a clock that was wrong at boot looks steady.
  const most = Math.max(...all.map((clock) => supportOf(clock, all)));
  const isUnanimous = most > 1 && most === all.length;
  const trusted = core.flatMap(({ clock, isSteady }) => (isSteady || isUnanimous ? clock : []));
  const now = trusted.find((clock) => supportOf(clock, trusted) === trusted.length && supportOf(clock, all) === most);
  return now === undefined ? undefined : { now, isCertain: false };
}
