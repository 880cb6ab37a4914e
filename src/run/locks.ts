import type { Observed } from '../cluster/observed.ts';
import { GarboardError } from '../errors/error.ts';
import type { Host, Lease, LockHolder } from '../host/host.ts';
import type { Observer } from '../observe/observer.ts';
import { isCore } from '../schema/roles.ts';
import type { Site } from '../schema/site.ts';
import { unique } from '../util/lists.ts';
import { remembered } from '../util/memo.ts';
import type { RunEvent } from './events.ts';

const RETRY_MS = 500;
const MAX_NAMELESS = 2;
const QUEUE_MS = 3000;
const RETURN_MS = 30_000;
/** A run that waits for the lock may hold that of a rebooted host for a moment. */
const RELOCK_TRIES = 20;

/** Besides the core hosts. Each has a lock and a few commands, and so several processes and open files here. */
export const HOSTS_AT_ONCE = 24;

interface Waiting {
  now: () => number;
  sleep: (ms: number) => Promise<void>;
  emit: (event: RunEvent) => void;
}

const isLocked = (error: unknown): error is GarboardError => error instanceof GarboardError && error.code === 'locked';

export class Locks {
  readonly #waiting: Waiting;
  readonly #observer: Observer;
  readonly #holder: LockHolder;
  readonly #leases = new Map<string, Promise<Lease | undefined>>();
  readonly #core = new Map<string, Lease | undefined>();
  /** How many steps run on each other host that is locked, the least recently used first. */
  readonly #steps = new Map<string, number>();
  readonly #takenOver = new Set<string>();
  readonly #releases = new Map<string, Promise<unknown>>();

  constructor(observer: Observer, holder: LockHolder, waiting: Waiting) {
    this.#waiting = waiting;
    this.#observer = observer;
    this.#holder = holder;
  }

  get coreHosts(): string[] {
    return [...this.#core.keys()];
  }

  /**
   * The run's first locks. It waits up to `seconds` for another operator's run, and holds nothing meanwhile, or that
   * run could not lock a host again after its reboot.
   */
  async takeFirst(site: Site, seconds = 0): Promise<void> {
    const { now, sleep, emit } = this.#waiting;
    const end = now() + seconds * 1000;
    let [told, freeSince] = ['', now()];
    for (; ; await sleep(QUEUE_MS)) {
      try {
        const observed = await this.#observer.observe('core');
        await this.takeCore(site, observed);
        // The other run has no lock at all while it reboots the only core host.
        if (this.#core.size === 0) freeSince = now();
        const mayReturn = this.#core.size === 0 || observed.cluster?.record?.maintenance !== undefined;
        if (!told || !mayReturn || now() >= Math.min(end, freeSince + RETURN_MS)) return;
      } catch (error) {
        if (!isLocked(error) || now() >= end) throw error;
        if (error.message !== told) emit({ type: 'lock-waiting', reason: error.message });
        [told, freeSince] = [error.message, now()];
      }
      await this.release();
      this.#core.clear();
      await this.#observer.reconnectUnreachable();
    }
  }

  /** Locks every reachable core host, in name order so that one of two runs gets them all. Returns whether any was new. */
  async takeCore(site: Site, observed: Observed): Promise<boolean> {
    const { hosts, cluster } = observed;
    const core = [...site.hosts, ...(cluster?.record?.hosts ?? [])].filter(isCore).map(({ name }) => name);
    const isInOtherCluster = (name: string): boolean => (hosts[name]?.record?.uid ?? cluster?.uid) !== cluster?.uid;
    const names = unique(core)
      .filter((name) => hosts[name] && !isInOtherCluster(name) && !this.#core.has(name))
      .sort();
    for (const name of names) this.#core.set(name, await this.#take(name));
    return names.length > 0;
  }

  /** The host stays locked afterwards, until too many others are. The core hosts' locks keep other runs out meanwhile. */
  async holding(name: string, work: () => Promise<void>): Promise<void> {
    const isCounted = !this.#core.has(name);
    if (isCounted) this.#count(name, 1);
    try {
      if ((await this.#take(name))?.isTakeOver) this.#takenOver.add(name);
      await work();
    } finally {
      if (isCounted) this.#count(name, -1);
    }
  }

  #count(name: string, change: number): void {
    const steps = (this.#steps.get(name) ?? 0) + change;
    this.#steps.delete(name);
    this.#steps.set(name, steps);
    for (const [other, running] of this.#steps) {
      if (change < 0 || this.#steps.size <= HOSTS_AT_ONCE) return;
      if (running > 0) continue;
      this.#steps.delete(other);
      if (!this.#core.has(other) && !this.#takenOver.has(other)) this.#releases.set(other, this.#drop(other));
    }
  }

  #drop(name: string): Promise<unknown> {
    const lease = this.#leases.get(name);
    this.#leases.delete(name);
    return Promise.allSettled([lease?.then((held) => held?.release())]);
  }

  #take(name: string): Promise<Lease | undefined> {
    return remembered(this.#leases, name, () => this.#acquire(name));
  }

  /** For a host that is about to reboot. The function that is returned locks it again. */
  async suspend(name: string): Promise<() => Promise<void>> {
    const wasCore = this.#core.delete(name);
    await this.#drop(name);
    return async () => {
      const lease = await this.#takeAgain(name);
      if (wasCore) this.#core.set(name, lease);
    };
  }

  async #takeAgain(name: string): Promise<Lease | undefined> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#take(name);
      } catch (error) {
        if (!isLocked(error) || tries === RELOCK_TRIES) throw error;
        this.#leases.delete(name);
        await this.#waiting.sleep(RETRY_MS);
      }
    }
  }

  requireHeld(): void {
    for (const [name, lease] of this.#core) {
      if (lease?.isHeld() === false)
        throw new GarboardError(
          'lock-lost',
          `the lock on ${name} was lost, because the connection to that host was lost`,
          {
            fix: 'Run the command again.',
          },
        );
    }
  }

  async release(): Promise<void> {
    await Promise.all([...this.#releases.values(), ...[...this.#leases.keys()].map((name) => this.#drop(name))]);
  }

  /** A daemon never waits for a lock, so this cannot deadlock with one. */
  async #outwaitDaemons(name: string): ReturnType<Host['lock']> {
    for (let [told, nameless] = ['', 0]; ; await this.#waiting.sleep(RETRY_MS)) {
      const outcome = await this.#observer.host(name).lock(this.#holder);
      if (!('heldBy' in outcome)) return outcome;
      const { automatic, operator, command, runId } = outcome.heldBy;
      // This run's own former lease, which has no heartbeat and so ends by itself.
      if (runId === this.#holder.runId && this.#releases.has(name)) continue;
      // A holder has no name for a moment as it comes and goes.
      if (command === undefined && nameless++ < MAX_NAMELESS) continue;
      if (!automatic) return outcome;
      const reason = `${operator} has the lock, to ${command}`;
      if (reason !== told) this.#waiting.emit({ type: 'lock-waiting', reason });
      [told, nameless] = [reason, 0];
    }
  }

  async #acquire(name: string): Promise<Lease | undefined> {
    await this.#releases.get(name);
    const outcome = await this.#outwaitDaemons(name);
    if (!('heldBy' in outcome)) return outcome;
    const { runId, operator, command = 'another run', since } = outcome.heldBy;
    // One machine listed twice, which the planner refuses.
    if (runId === this.#holder.runId) return undefined;
    throw new GarboardError(
      'locked',
      `${name} is locked by ${operator ? `${operator}, running ${command} since ${since}` : command}`,
      {
        fix: 'Wait for that run to finish, or add --lock-timeout 10m. The lock is released when it ends, or within 30 s after it loses its connection.',
      },
    );
  }
}
