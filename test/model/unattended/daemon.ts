import type { HostAddress, UpkeepSettings } from '../../../src/cluster/upkeep/settings.ts';
import { type CoreHost, LOOK_INTERVAL_MS, openCoreHost } from '../../../src/daemon/upkeep/core-host/core-host.ts';
import type { StoreName } from '../../../src/daemon/upkeep/core-host/surroundings.ts';
import type { Signer } from '../../../src/daemon/upkeep/renewal/protocol.ts';
import { type Holder, type Pass, renewalPass } from '../../../src/daemon/upkeep/renewal/renew.ts';
import type { Machine, Process } from '../machine.ts';
import { type Held, heldOn, identityOn, install } from './certificates.ts';
import type { Fleet } from './fleet.ts';
import { modelSurroundings } from './surroundings.ts';

export const UNIT = 'garboard-upkeep';
const SETTINGS = '/etc/garboard/upkeep.json';

/** What outlasts the process. */
export interface Disk {
  stores: Partial<Record<StoreName, object>>;
  /** By alert, the number of the latest message about it that has reached this host, through any others. */
  heard: Record<string, number>;
  hasCheckedIn?: boolean;
}

/** One process of the job `upkeep`. The fleet calls its loops, in place of the timers of `job.ts` and `start.ts`. */
export class Daemon {
  readonly fleet: Fleet;
  readonly machine: Machine;
  readonly disk: Disk;
  readonly startedAt: number;
  readonly #process: Process | undefined;
  core: CoreHost | undefined;
  pass: Pass = { pauseMs: 0 };
  isWorking = false;
  #settings: { text: string; value: UpkeepSettings } | undefined;
  #passed = { at: 0, settings: {} };
  #lookedAt = 0;

  constructor(fleet: Fleet, machine: Machine, disk: Disk) {
    [this.fleet, this.machine, this.disk] = [fleet, machine, disk];
    this.#process = machine.units[UNIT]?.process;
    this.startedAt = fleet.now;
  }

  async start(): Promise<void> {
    if (this.settings().core) this.core = await openCoreHost(modelSurroundings(this));
  }

  isRunning(): boolean {
    return this.machine.units[UNIT]?.process === this.#process;
  }

  requireRunning(): void {
    if (!this.isRunning()) throw new Error('the process has ended');
  }

  async sleep(ms: number): Promise<void> {
    await this.fleet.datacenter.clock.sleep(ms);
    this.fleet.catchUp();
    this.requireRunning();
  }

  settings(): UpkeepSettings {
    const text = this.machine.files[SETTINGS]?.text;
    if (text && text !== this.#settings?.text) this.#settings = { text, value: JSON.parse(text) };
    return this.#settings?.value as UpkeepSettings;
  }

  async renew(): Promise<void> {
    const [at, settings] = [this.fleet.now, this.settings()];
    if (at - this.#passed.at < this.pass.pauseMs && settings === this.#passed.settings) return;
    this.#passed = { at, settings };
    this.pass = await renewalPass(this.#holder, this.pass.fault);
    this.disk.hasCheckedIn ||= !this.pass.fault;
  }

  async watch(): Promise<void> {
    if (!this.core || !this.isRunning() || this.fleet.now - this.#lookedAt < LOOK_INTERVAL_MS) return;
    this.#lookedAt = this.fleet.now;
    await this.core.watch();
  }

  /** It goes on beside the later steps. */
  work(): void {
    if (!this.core || this.isWorking || this.#lookedAt !== this.fleet.now) return;
    this.isWorking = true;
    void this.core.work().then(() => (this.isWorking = false));
  }

  readonly #holder: Holder<Held> = {
    clock: () => this.fleet.clocks.of(this.machine),
    signers: () =>
      this.settings()
        .signers.toSorted((a, b) => Number(b.ip === this.machine.ip) - Number(a.ip === this.machine.ip))
        .map((to) => this.#signer(to)),
    held: async () => heldOn(this.machine, this.fleet.lifetimeMs),
    // The key names its holder, so that the referee knows who gets a certificate.
    newKey: () => ({ publicKey: this.machine.label, privateKey: '' }),
    install: async (renewed) => {
      this.requireRunning();
      if (renewed.length > 0) this.fleet.referee.renew(this.machine, () => install(this.machine, renewed));
    },
  };

  #signer({ name, ip }: HostAddress): Signer {
    const signing = () => (this.fleet.connect(this, ip).core as CoreHost).signing;
    const caller = () => (ip === this.machine.ip ? 'self' : identityOn(this.machine));
    return {
      name,
      checkIn: async (checkIn) => signing().checkIn(caller(), checkIn),
      sign: async (publicKeys) => signing().sign(caller(), publicKeys),
    };
  }
}
