import { DAY_MS, HOUR_MS } from '../../../src/util/time.ts';
import type { Datacenter } from '../datacenter.ts';
import type { Machine } from '../machine.ts';

const LOOPBACK_MS = 365 * DAY_MS;

/** What each machine takes the time to be. A wrong clock stays so through a reboot. */
export class HostClocks {
  readonly #datacenter: Datacenter;
  readonly #offsets = new Map<Machine, number>();
  readonly #apiStarts = new Map<Machine, { startedAt: number; offset: number }>();

  constructor(datacenter: Datacenter) {
    this.#datacenter = datacenter;
  }

  of(machine: Machine): number {
    return this.#datacenter.clock.now + (this.#offsets.get(machine) ?? 0);
  }

  isRight(machine: Machine): boolean {
    return !this.#offsets.get(machine);
  }

  set(machine: Machine, offset: number): void {
    this.loopbackOf(machine);
    this.#offsets.set(machine, offset);
  }

  /** An API server dates this certificate by its host's clock at its start. */
  loopbackOf(machine: Machine): { starts: number; expires: number } | undefined {
    const startedAt = machine.units['kube-apiserver']?.process?.startedAt;
    if (startedAt === undefined) return undefined;
    if (this.#apiStarts.get(machine)?.startedAt !== startedAt)
      this.#apiStarts.set(machine, { startedAt, offset: this.#offsets.get(machine) ?? 0 });
    const starts = startedAt + (this.#apiStarts.get(machine)?.offset ?? 0) - HOUR_MS;
    return { starts, expires: starts + LOOPBACK_MS };
  }
}
