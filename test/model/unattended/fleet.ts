import { LOOK_INTERVAL_MS } from '../../../src/daemon/upkeep/core-host/core-host.ts';
import type { Lease, LockHolder } from '../../../src/host/host.ts';
import { siteSchema } from '../../../src/schema/site-schema.ts';
import { DAY_MS, isoTime, MINUTE_MS } from '../../../src/util/time.ts';
import type { Datacenter } from '../datacenter.ts';
import { type Machine, running } from '../machine.ts';
import { Scenario } from '../scenario.ts';
import type { Layout } from '../sites.ts';
import { trustEachOther } from './certificates.ts';
import { Daemon, type Disk, UNIT } from './daemon.ts';
import { Expiry } from './expiry.ts';
import { HostClocks } from './host-clocks.ts';
import { Receiver } from './receiver.ts';
import { Referee } from './referee.ts';

const BUSY_STEP_MS = 2500;
/** After a change, the daemons run at their own pace for this long. Then the steps grow. */
const FINE_MS = 1.5 * MINUTE_MS;
/** Less than the last days of an API server's own certificate. */
const MAX_STRIDE_MS = 5 * DAY_MS;
const ALERTS = { webhook: 'https://chat.example.com/hook', format: 'text' };

/** The hosts that are cut from their peers still reach each other, as the small side of a partition does. */
export const reaches = (a: Machine, b: Machine): boolean => a.powered && b.powered && a.cutFromPeers === b.cutFromPeers;

/** The upkeep daemons of a modelled cluster, and the passing of time. */
export class Fleet {
  readonly scenario: Scenario;
  readonly datacenter: Datacenter;
  readonly lifetimeMs: number;
  readonly clocks: HostClocks;
  readonly referee: Referee;
  readonly receiver: Receiver;
  readonly expiry: Expiry;
  readonly daemons = new Map<Machine, Daemon>();
  /** By member: what a defragmentation would give back. */
  readonly freeBytes = new Map<string, number>();
  readonly log: string[] = [];
  readonly counts: Record<string, number> = {};
  /** The operators' runs that are under way. */
  runs = 0;
  readonly #disks = new Map<Machine, Disk>();
  #leases: { owner: Daemon; keeper: Daemon; holder: LockHolder }[] = [];
  #changedAt: number;

  constructor(scenario: Scenario) {
    this.scenario = scenario;
    this.datacenter = scenario.datacenter;
    this.lifetimeMs = scenario.site.pki.certificateLifetime * 1000;
    this.clocks = new HostClocks(this.datacenter);
    this.referee = new Referee(this);
    this.receiver = new Receiver(this);
    this.expiry = new Expiry(this);
    this.#changedAt = this.now;
  }

  static async installed(layout: Layout, lifetimeMs: number): Promise<Fleet> {
    const scenario = Scenario.blank(layout);
    const alerts = siteSchema.shape.alerts.parse(ALERTS);
    scenario.site = { ...scenario.site, alerts, pki: { ...scenario.site.pki, certificateLifetime: lifetimeMs / 1000 } };
    const { status, error } = await scenario.apply();
    if (status !== 'done') throw new Error(`the install ended as ${status}`, { cause: error });
    const fleet = new Fleet(scenario);
    await fleet.pass(MINUTE_MS);
    return fleet;
  }

  get now(): number {
    return this.datacenter.clock.now;
  }

  get intervalMs(): number {
    return Math.min(10 * MINUTE_MS, this.lifetimeMs / 20);
  }

  /** After a trouble, a signer may need the next check-in of another host to know the time, and then a host its own. */
  get catchUpMs(): number {
    return MINUTE_MS + 2.5 * this.intervalMs;
  }

  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** Logs a change, and takes small steps after it. */
  note(text: string): void {
    this.log.push(`${isoTime(this.now)} ${text}`);
    this.#changedAt = this.now;
    this.catchUp();
  }

  /** Lets the time pass, or as much of it as it takes. A broken rule is thrown. */
  async pass(ms: number, isOver = (): boolean => false): Promise<void> {
    for (const end = this.now + ms; this.now < end && !isOver(); ) {
      await this.datacenter.clock.sleep(Math.min(end - this.now, this.#stride()));
      this.catchUp();
      this.expiry.check();
      this.referee.noteClocks();
      await this.#step();
      if (this.referee.violation) throw this.referee.violation;
    }
  }

  catchUp(): void {
    this.datacenter.catchUp();
    // A lease ends with its connection, and so with the daemon at either end.
    this.#leases = this.#leases.filter(({ owner, keeper, holder }) => {
      const isOpen = owner.isRunning() && keeper.isRunning() && reaches(owner.machine, keeper.machine);
      if (!isOpen && keeper.machine.lock === holder) keeper.machine.lock = undefined;
      return keeper.machine.lock === holder;
    });
  }

  /** The core host's daemon at that address. */
  connect(from: Daemon, ip: string): Daemon {
    from.requireRunning();
    if (ip === from.machine.ip && from.core) return from;
    const machine = this.datacenter.at(ip);
    const to = machine && this.daemons.get(machine);
    if (!to?.core || !to.isRunning() || !reaches(from.machine, to.machine)) throw NO_ANSWER;
    if (!trustEachOther(from.machine, to.machine)) throw new Error('its certificate is from another CA');
    return to;
  }

  lease(owner: Daemon, keeper: Daemon, holder: LockHolder): Lease {
    keeper.machine.lock = holder;
    this.#leases.push({ owner, keeper, holder });
    const isHeld = () => keeper.machine.lock === holder;
    const release = async () => {
      if (isHeld()) keeper.machine.lock = undefined;
    };
    return { isHeld, release };
  }

  #stride(): number {
    if (this.runs > 0) return BUSY_STEP_MS;
    const quietMs = this.now - this.#changedAt;
    if (quietMs < FINE_MS || this.#leases.length > 0) return LOOK_INTERVAL_MS;
    if (quietMs < this.catchUpMs) return Math.max(LOOK_INTERVAL_MS, this.intervalMs / 4);
    return Math.min(4 * quietMs, this.lifetimeMs / 5, MAX_STRIDE_MS);
  }

  /** Check-ins go first, since in real time there would have been many during a stride. */
  async #step(): Promise<void> {
    this.count('steps');
    for (const machine of this.datacenter.machines) await this.#supervise(machine);
    const { etcd } = this.datacenter;
    // A member that was away while the others were defragmented raises the alarm again.
    if (etcd.alarms.length === 0 && [...etcd.connected.values()].some(({ isFull }) => isFull)) {
      etcd.alarms = ['NOSPACE'];
      this.note('NOSPACE is raised again');
    }
    const daemons = [...this.daemons.values()];
    for (const daemon of daemons) await daemon.renew();
    for (const daemon of daemons) await daemon.watch();
    for (const daemon of daemons) daemon.work();
  }

  async #supervise(machine: Machine): Promise<void> {
    if (!machine.record) this.#disks.delete(machine);
    if (this.daemons.get(machine)?.isRunning()) return;
    this.daemons.delete(machine);
    if (!running(machine, UNIT, this.now)) return;
    const disk = this.#disks.get(machine) ?? { stores: {}, heard: {} };
    const daemon = new Daemon(this, machine, disk);
    this.#disks.set(machine, disk);
    this.daemons.set(machine, daemon);
    await daemon.start();
  }
}

const NO_ANSWER = new Error('it does not answer');
