import { dueAtOf } from '../../../src/daemon/upkeep/renewal/protocol.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../../src/util/time.ts';
import { Random } from '../histories/random.ts';
import { differences } from '../rules/verdicts.ts';
import type { Layout } from '../sites.ts';
import { heldOn } from './certificates.ts';
import { Fleet } from './fleet.ts';
import { anyCommand, applyCommand, type Command, carryOut, rotateCommand } from './operators.ts';
import { anyTrouble, bloat, endTroubles } from './troubles.ts';

export const YEAR_MS = 365.25 * DAY_MS;
/** Long enough for a defragmentation's second try, and for a host's next check-in. */
const CALM_MS = 30 * MINUTE_MS;
const CA_ALERT = 'AuthorityExpiring';
const CA_NOTICE_MS = 170 * DAY_MS;
const LOGGED_LINES = 45;

export interface Span {
  seed: number;
  layout: Layout;
  lifetimeMs: number;
  spanMs: number;
  /** About how many there are. Each has troubles, an operator's run, or both. */
  episodes: number;
  /** Otherwise the CA is replaced only when its alert asks for that. */
  rotatesCaEarly?: boolean;
}

/** Quiet times and episodes in turn. After each episode the cluster must be whole again. */
class Years {
  readonly #fleet: Fleet;
  readonly #span: Span;
  readonly #random: Random;
  #longOutages = 0;

  constructor(fleet: Fleet, span: Span) {
    [this.#fleet, this.#span, this.#random] = [fleet, span, new Random(span.seed)];
  }

  async run(): Promise<void> {
    const [fleet, { spanMs, episodes }] = [this.#fleet, this.#span];
    for (const end = fleet.now + spanMs; fleet.now < end; ) {
      const quietMs = (this.#random.below(1000) / 1000) * (spanMs / episodes);
      await fleet.pass(Math.round(quietMs), () => this.#caLeftMs() < CA_NOTICE_MS);
      await this.#expectWhole();
      await (this.#caLeftMs() < CA_NOTICE_MS ? this.#answerCaAlert() : this.#episode());
    }
    await this.#expectWhole();
  }

  async #episode(): Promise<void> {
    const [fleet, random] = [this.#fleet, this.#random];
    const hasRun = random.oneIn(2);
    fleet.count('episodes');
    for (let left = hasRun ? random.pick([0, 0, 1, 1, 2]) : 1 + random.below(3); left > 0; left--) {
      anyTrouble(fleet, random);
      await fleet.pass(random.pick([0, 5000, 25_000, 3 * MINUTE_MS]));
    }
    const unfinished = hasRun ? await this.#operate() : [];
    await fleet.pass(this.#outageMs());
    await endTroubles(fleet, random);
    await fleet.pass(CALM_MS);
    // A removed host has had its chance to ask.
    for (const { label } of fleet.referee.removed) {
      fleet.count('removed hosts that ran on');
      fleet.datacenter.wipe(label);
    }
    fleet.referee.removed.clear();
    for (const command of unfinished) await this.#finish(command);
    if (unfinished.length > 0) await fleet.pass(CALM_MS);
  }

  /** Returns the commands that the operator owes once the troubles are over. */
  async #operate(): Promise<Command[]> {
    const [fleet, random] = [this.#fleet, this.#random];
    const moment = random.pick(['any', 'locked', 'due']);
    if (moment === 'locked') {
      bloat(fleet);
      await fleet.pass(MINUTE_MS, () => fleet.referee.lockHolder() !== undefined);
    }
    if (moment === 'due') await this.#untilDue();
    const command = anyCommand(fleet, random, this.#span.rotatesCaEarly === true);
    const strike = async () => {
      await fleet.pass(random.below(20_000));
      anyTrouble(fleet, random);
    };
    const { status } = await carryOut(
      fleet,
      command,
      random.pick([{}, {}, {}, { meanwhile: strike }, { killAfter: random.below(random.pick([30, 200])) }]),
    );
    return status === 'done' ? [] : [command, applyCommand(fleet)];
  }

  async #untilDue(): Promise<void> {
    const { datacenter, lifetimeMs, intervalMs, now } = this.#fleet;
    const ends = datacenter.machines.flatMap((machine) => heldOn(machine, lifetimeMs).map(({ expires }) => expires));
    const waitMs = Math.min(...ends.map((each) => dueAtOf(each, lifetimeMs)).filter((due) => due > now)) - now;
    if (waitMs > Math.min(lifetimeMs / 6, this.#caLeftMs() - 200 * DAY_MS) && lifetimeMs > DAY_MS) return;
    // Hosts check in as a long step ends, and next one interval later.
    if (waitMs <= lifetimeMs) await this.#fleet.pass(waitMs - 5000 + (this.#random.oneIn(2) ? 0 : intervalMs));
  }

  /** A few outlast the certificates. None outlasts the time in which the CA's alert is due. */
  #outageMs(): number {
    const { lifetimeMs, spanMs } = this.#span;
    const short = this.#random.pick([20_000, 5 * MINUTE_MS, 2 * HOUR_MS, lifetimeMs / 30]);
    const long = this.#random.pick([0.7, 1.1]) * lifetimeMs;
    const isLong = this.#random.oneIn(lifetimeMs > DAY_MS ? 10 : 2) && (this.#longOutages + 1) * long < spanMs / 3;
    if (!isLong || long > this.#caLeftMs() - 200 * DAY_MS) return Math.min(short, 2 * lifetimeMs, 5 * DAY_MS);
    this.#longOutages++;
    this.#fleet.count('long outages');
    return long;
  }

  async #finish(command: Command): Promise<void> {
    const { status } = await carryOut(this.#fleet, command);
    if (status !== 'done') throw new Error(`${command.name} ended as ${status}, although nothing was wrong`);
  }

  #caLeftMs(): number {
    const ends = this.#fleet.datacenter.machines.flatMap(({ record }) => record?.cluster?.keys.expires ?? []);
    return Math.max(...ends) - this.#fleet.now;
  }

  async #answerCaAlert(): Promise<void> {
    const fleet = this.#fleet;
    if (!fleet.receiver.firing().includes(CA_ALERT)) throw new Error('nobody was told that the CA is near its end');
    fleet.count('CA alerts');
    await fleet.pass(this.#random.below(150) * DAY_MS);
    await this.#finish(rotateCommand(fleet, 'ca'));
    await fleet.pass(CALM_MS);
  }

  async #expectWhole(): Promise<void> {
    const { scenario, receiver } = this.#fleet;
    // A defragmentation or a restart may be under way.
    await this.#fleet.pass(HOUR_MS, () => [...this.#fleet.daemons.values()].every(({ isWorking }) => !isWorking));
    const { steps, refusals } = await scenario.plan();
    const wrong = [
      ...differences(scenario),
      ...steps.map(({ id }) => `the plan has ${id}`),
      ...refusals.map(({ message }) => message),
      ...receiver
        .firing()
        .flatMap((key) => (key === CA_ALERT && this.#caLeftMs() < 181 * DAY_MS ? [] : `${key} fires`)),
    ];
    if (wrong.length > 0) throw new Error(`the cluster did not become whole: ${wrong.join('; ')}`);
  }
}

/** Returns how often each thing happened. A failure carries the seed and the last events. */
export async function runYears(span: Span): Promise<Record<string, number>> {
  const fleet = await Fleet.installed(span.layout, span.lifetimeMs);
  try {
    await new Years(fleet, span).run();
    return fleet.counts;
  } catch (error) {
    const events = fleet.log.slice(-LOGGED_LINES).join('\n  ');
    throw new Error(`seed ${span.seed}: ${(error as Error).message}\n  ${events}`, { cause: error });
  }
}
