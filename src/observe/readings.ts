import pLimit from 'p-limit';
import type { HostState, UnreachableHost } from '../cluster/observed.ts';
import type { Host, HostReport, HostTarget } from '../host/host.ts';
import type { HasRoles } from '../schema/roles.ts';
import { Unreachable } from '../ssh/failures.ts';
import { COMMANDS_AT_ONCE } from '../ssh/pool.ts';

export type Reading = HostReport | UnreachableHost;

/** Whether a host's last report may stand. */
export type Keeps = (name: string) => boolean;

/** Whether one host may stop depends on the other core, lb and storage hosts, so those are always read. */
export function keepingReports(hosts: ({ name: string } & HasRoles)[], except: Set<string>): Keeps {
  const others = new Set(hosts.filter(({ roles }) => roles.some((role) => role !== 'worker')).map(({ name }) => name));
  return (name) => !others.has(name) && !except.has(name);
}

/** Inspects hosts. It keeps the last thorough report of each, so that a round need not read the workers that it leaves alone. */
export class Readings {
  /** The latest last. */
  readonly #reports = new Map<string, HostReport>();
  readonly #outdated = new Set<string>();
  readonly #hostAt: (target: HostTarget) => Host;
  readonly #reasonOf: (error: unknown) => string;

  /** `reasonOf` throws an error that does not just mean that the host is unreachable. */
  constructor(hostAt: (target: HostTarget) => Host, reasonOf: (error: unknown) => string) {
    this.#hostAt = hostAt;
    this.#reasonOf = reasonOf;
  }

  /** The hosts that have not been read since the cluster was last changed. */
  get outdated(): ReadonlySet<string> {
    return this.#outdated;
  }

  noteChange(): void {
    for (const name of this.#reports.keys()) this.#outdated.add(name);
  }

  /** Without the slow checks. Such a report is not kept. */
  read(targets: HostTarget[]): Promise<Map<string, Reading>> {
    return this.#inspect(targets, false);
  }

  /** An unreachable host has no report to keep, and so is always asked again. */
  async readThoroughly(targets: HostTarget[], keeps: Keeps | undefined): Promise<Map<string, Reading>> {
    const kept = ({ name }: HostTarget): Reading | undefined => (keeps?.(name) ? this.#reports.get(name) : undefined);
    const due = targets.filter((target) => !kept(target));
    const read = await this.#inspect(this.#latestFirst(due), true);
    for (const [name, reading] of read) {
      this.#outdated.delete(name);
      this.#reports.delete(name);
      if ('state' in reading) this.#reports.set(name, reading);
    }
    return new Map(targets.map((target) => [target.name, read.get(target.name) ?? (kept(target) as Reading)]));
  }

  /** Forgets the hosts that an observation no longer has. */
  keepOnly(hosts: Record<string, unknown>): void {
    for (const name of this.#reports.keys()) {
      if (Object.hasOwn(hosts, name)) continue;
      this.#reports.delete(name);
      this.#outdated.delete(name);
    }
  }

  /** Those are still logged in. In the same order as before, a large pass would close each login before its turn. */
  #latestFirst(targets: HostTarget[]): HostTarget[] {
    if (targets.length <= COMMANDS_AT_ONCE) return targets;
    const places = new Map([...this.#reports.keys()].map((name, place) => [name, place]));
    // One with no report may be unreachable, and take longest.
    const placeOf = ({ name }: HostTarget): number => places.get(name) ?? places.size;
    return targets.toSorted((a, b) => placeOf(b) - placeOf(a));
  }

  async #inspect(targets: HostTarget[], thorough: boolean): Promise<Map<string, Reading>> {
    const asUnreachable = (error: unknown): UnreachableHost => ({
      reason: this.#reasonOf(error),
      hostKeyChanged: error instanceof Unreachable && error.hostKeyChanged,
      refusedLogin: error instanceof Unreachable && error.refusedLogin,
    });
    const read = async (target: HostTarget): Promise<[string, Reading]> => [
      target.name,
      await this.#hostAt(target).inspect(thorough).catch(asUnreachable),
    ];
    // None is begun only to wait in the pool: it notes the time, and names the texts that earlier ones have brought.
    return new Map(await pLimit(COMMANDS_AT_ONCE).map(targets, read));
  }
}

export function statesOf(reports: Map<string, Reading>): Record<string, HostState> {
  const states: Record<string, HostState> = {};
  for (const [name, report] of reports) if ('state' in report) states[name] = report.state;
  return states;
}

export const failuresOf = (reports: Map<string, Reading>): Record<string, UnreachableHost> =>
  Object.fromEntries([...reports].filter((entry): entry is [string, UnreachableHost] => !('state' in entry[1])));
