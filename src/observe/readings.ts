import type { UnreachableHost } from '../cluster/observed.ts';
import type { HostReport } from '../host/host.ts';
import type { HasRoles } from '../schema/roles.ts';

export type Reading = HostReport | UnreachableHost;

/** Whether a host's last report may stand. */
export type Keeps = (name: string) => boolean;

/** Whether one host may stop depends on the other core, lb and storage hosts, so those are always read. */
export function keepingReports(hosts: ({ name: string } & HasRoles)[], except: Set<string>): Keeps {
  const others = new Set(hosts.filter(({ roles }) => roles.some((role) => role !== 'worker')).map(({ name }) => name));
  return (name) => !others.has(name) && !except.has(name);
}

/** The last thorough report of each host, so that a round need not read the workers that it leaves alone. */
export class Readings {
  readonly #reports = new Map<string, HostReport>();
  readonly #outdated = new Set<string>();

  /** The hosts that have not been read since the cluster was last changed. */
  get outdated(): ReadonlySet<string> {
    return this.#outdated;
  }

  noteChange(): void {
    for (const name of this.#reports.keys()) this.#outdated.add(name);
  }

  /** An unreachable host has none, and so is always asked again. */
  last(name: string): HostReport | undefined {
    return this.#reports.get(name);
  }

  keep(name: string, reading: Reading): void {
    this.#outdated.delete(name);
    if ('state' in reading) this.#reports.set(name, reading);
    else this.#reports.delete(name);
  }

  /** Forgets the hosts that an observation no longer has. */
  keepOnly(hosts: Record<string, unknown>): void {
    for (const name of this.#reports.keys()) {
      if (Object.hasOwn(hosts, name)) continue;
      this.#reports.delete(name);
      this.#outdated.delete(name);
    }
  }
}
