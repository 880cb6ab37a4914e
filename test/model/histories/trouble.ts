import type { RunEvent } from '../../../src/run/events.ts';
import { unitsOf } from '../machine.ts';
import type { RunOptions, Scenario } from '../scenario.ts';
import type { Mishap, Session } from '../session.ts';
import { alterData, damageData, deleteNode, hangUnit, raiseAlarm, rollBackData, stopUnit } from './drift.ts';
import { POOL } from './edits.ts';
import type { Random } from './random.ts';

const MISHAPS: Mishap[] = ['kill-before', 'kill-after', 'lose-reply', 'lose-reply', 'lose-request'];

/** What goes wrong in a random history. */
export class Trouble {
  readonly #random: Random;
  readonly #scenario: Scenario;
  readonly #log: string[];
  readonly #hasQuietFaults: boolean;

  /** Quiet faults leave every host up and reachable. */
  constructor(random: Random, scenario: Scenario, log: string[], hasQuietFaults = false) {
    this.#hasQuietFaults = hasQuietFaults;
    this.#random = random;
    this.#scenario = scenario;
    this.#log = log;
  }

  /** For one run: a mishap at a call, or a kill or fault before a step. */
  during(lengths = [8, 25, 60]): RunOptions {
    const random = this.#random;
    const at = random.below(random.pick(lengths));
    const slowHost = random.oneIn(3) ? random.pick(POOL) : undefined;
    const limit = random.oneIn(12) ? [random.pick(this.#scenario.site.hosts).name] : undefined;
    if (random.oneIn(2)) {
      const mishap = random.pick(MISHAPS);
      const among = random.oneIn(3) ? ': etcd ' : '';
      let countdown = among ? at % 5 : at;
      const saboteur = (call: string) =>
        call.includes(among) && countdown-- === 0 && this.#log.push(`  ${mishap} ${call}`) > 0 && mishap;
      return { saboteur, slowHost, limit };
    }
    let [countdown, guarded] = [at >> 1, 0];
    const onEvent = (event: RunEvent, session: Session) => {
      if (event.type === 'step-done' || event.type === 'step-failed') guarded -= Number(Boolean(event.step.check));
      if (event.type !== 'step-started') return;
      // No tool can answer for a loss between its last look and its act.
      if (guarded === 0 && countdown-- === 0) {
        this.#log.push(`  before ${event.step.id}:`);
        if (random.oneIn(3)) session.kill();
        else this.fault();
      }
      guarded += Number(Boolean(event.step.check));
    };
    return { onEvent, slowHost, limit };
  }

  fault(): void {
    const { datacenter } = this.#scenario;
    const machine = this.#random.pick(datacenter.machines);
    const { label, powered } = machine;
    const [unit] = this.#random.pick(unitsOf(machine).slice(0, 3)) ?? [];
    const faults: Record<string, () => void> = {
      'power off': () => datacenter.powerOff(label),
      reboot: () => [datacenter.powerOff(label), datacenter.powerOn(label)],
      wipe: () => datacenter.wipe(label),
      'cut from its peers': () => datacenter.tamper(label, { cutFromPeers: true }),
      'cut from the operator': () => datacenter.tamper(label, { cutFromOperator: true }),
      'cut from all': () => datacenter.tamper(label, { cutFromPeers: true, cutFromOperator: true }),
      [`stop ${unit} on`]: () => unit && stopUnit(datacenter, label, unit),
      'lose local state, sparing': () => (datacenter.localState = []),
    };
    const [anyUnit] = this.#random.pick(unitsOf(machine)) ?? [];
    const quiet: Record<string, () => void> = {
      "damage etcd's data on": () => damageData(datacenter, label),
      "roll back etcd's data on": () => rollBackData(datacenter, label),
      "alter etcd's data on": () => alterData(datacenter, label),
      'raise CORRUPT over altered data on': () => [alterData(datacenter, label), raiseAlarm(datacenter, 'CORRUPT')],
      'raise NOSPACE, seen first on': () => raiseAlarm(datacenter, 'NOSPACE'),
      [`hang ${anyUnit} on`]: () => anyUnit && hangUnit(datacenter, label, anyUnit),
      'delete the Node of': () => deleteNode(datacenter, label),
      'empty the record on': () => datacenter.tamper(label, { record: undefined }),
    };
    const isQuiet = this.#hasQuietFaults && this.#random.oneIn(3);
    const kinds = isQuiet ? Object.keys(quiet) : ['power off', 'wipe', ...Object.keys(faults)];
    const kind = powered ? this.#random.pick(kinds) : 'reboot';
    (faults[kind] ?? quiet[kind])();
    this.#log.push(`  ${kind} ${label}`);
  }
}
