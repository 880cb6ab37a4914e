import type { Terms } from '../../../src/daemon/upkeep/renewal/protocol.ts';
import type { LockHolder } from '../../../src/host/host.ts';
import { BACKDATE_MS } from '../../../src/pki/origin.ts';
import { isCore } from '../../../src/schema/roles.ts';
import { DAY_MS, isoTime, MINUTE_MS } from '../../../src/util/time.ts';
import type { Machine } from '../machine.ts';
import { Invariants } from '../rules/invariants.ts';
import type { Daemon } from './daemon.ts';
import type { Fleet } from './fleet.ts';

const LAST_DAYS_MS = 7 * DAY_MS;
const MARGIN_MS = 61 * DAY_MS;

/** Judges what the daemons do by the datacenter's true state, and shares no code with their rules. */
export class Referee {
  /** Kept and not thrown, because a daemon survives every error. */
  violation: Error | undefined;
  /** The hosts whose removal a run has finished. */
  readonly removed = new Set<Machine>();
  readonly #fleet: Fleet;
  #timeUnknownAt = 0;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  fail(message: string): void {
    this.violation ??= new Error(message);
  }

  /** The holder that has the locks of most of etcd's voters. */
  lockHolder(): LockHolder | undefined {
    const { datacenter } = this.#fleet;
    const locks = datacenter.etcd.voters.map(({ ip }) => datacenter.at(ip)?.lock);
    return locks.find((lock) => lock && locks.filter((each) => each === lock).length * 2 > locks.length);
  }

  /** A daemon changes the control plane. */
  change<Result>({ machine: own }: Daemon, target: Machine, call: string, work: () => Result): Result | undefined {
    const { alarms } = this.#fleet.datacenter.etcd;
    const name = `${own.label}'s daemon on ${target.label}: ${call}`;
    if (!this.lockHolder()?.operator.endsWith(` ${own.label}`)) this.fail(`${name} came without the lock`);
    this.#fleet.count(call);
    this.#fleet.note(name);
    // A full etcd takes no writes, so it has no quorum to lose, and only this pause can cure it.
    const isCure = call === 'defragment etcd' && alarms.includes('NOSPACE');
    return this.#across(name, target, work, !isCure);
  }

  /** An operator's run changes something. */
  operatorChanges(call: string): void {
    const holder = this.lockHolder();
    if (holder?.automatic && !call.startsWith('local:'))
      this.fail(`${call} came while ${holder.operator} has the lock`);
  }

  restart(daemon: Daemon, work: () => void): void {
    const { datacenter, clocks, now } = this.#fleet;
    const { machine } = daemon;
    const { starts = 0, expires = 0 } = clocks.loopbackOf(machine) ?? {};
    const left = starts > now ? 0 : expires - now;
    const others = machine.record?.cluster?.hosts.filter(({ roles }) => roles.includes('control-plane')).length !== 1;
    const isLast = datacenter.apiServers.size === 1 && datacenter.apiServers.has(machine);
    if (this.#isTimeKnown() && left > MARGIN_MS) this.fail(`${machine.label} restarted its API server too soon`);
    if (others && isLast && left > LAST_DAYS_MS) this.fail(`${machine.label} restarted the last API server`);
    this.change(daemon, machine, 'restart kube-apiserver', work);
  }

  issue(signer: Machine, holder: Machine, terms: Terms): void {
    const { now, lifetimeMs } = this.#fleet;
    if (this.removed.has(holder)) this.fail(`${signer.label} signed for ${holder.label}, which was removed`);
    const isRejected = terms.now - BACKDATE_MS > now || terms.now + lifetimeMs <= now;
    if (isRejected && this.#isTimeKnown())
      this.fail(`${signer.label} dated a certificate ${isoTime(terms.now)}, which hosts with the right time reject`);
  }

  renew(machine: Machine, work: () => void): void {
    const { counts, runs } = this.#fleet;
    // Only while the CAs change can a new certificate be one that a peer rejects, and that check is slow.
    const isRotating = this.#fleet.datacenter.machines.some(({ keys }) => keys?.standby);
    this.#across(`${machine.label}: renewal`, machine, work, isRotating);
    counts.renewals = (counts.renewals ?? 0) + 1;
    if (runs > 0) this.#fleet.count('renewals during a run');
  }

  #across<Result>(call: string, machine: Machine, work: () => Result, isJudged: boolean): Result | undefined {
    const { datacenter } = this.#fleet;
    const invariants = new Invariants(datacenter, {});
    try {
      return isJudged ? invariants.across(call, work, machine) : work();
    } finally {
      datacenter.settle();
      if (invariants.violation) this.fail(invariants.violation.message);
    }
  }

  noteClocks(): void {
    if (!this.#fewClocksAreWrong()) this.#timeUnknownAt = this.#fleet.now;
  }

  /** A signer goes by a host's clock as it last heard it, for three intervals. */
  #isTimeKnown(): boolean {
    this.noteClocks();
    return this.#fleet.now - this.#timeUnknownAt > 3 * this.#fleet.intervalMs + MINUTE_MS;
  }

  /** Fewer than half of all hosts, and of the core hosts. A single core host needs the others there to say so. */
  #fewClocksAreWrong(): boolean {
    const { scenario, datacenter, clocks } = this.#fleet;
    const machinesOf = (hosts: { name: string }[]) => hosts.map(({ name }) => datacenter.machine(name));
    const [all, core] = [machinesOf(scenario.site.hosts), machinesOf(scenario.site.hosts.filter(isCore))];
    const isFew = (among: Machine[]) => among.filter((each) => !clocks.isRight(each)).length * 2 < among.length;
    if (datacenter.machines.some((each) => !all.includes(each) && !clocks.isRight(each))) return false;
    return isFew(all) && (core.length > 1 ? isFew(core) : all.every((each) => each.powered && !each.cutFromPeers));
  }
}
