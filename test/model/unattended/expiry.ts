import type { ClusterRecord } from '../../../src/cluster/record.ts';
import { DAY_MS, HOUR_MS, isoTime, MINUTE_MS } from '../../../src/util/time.ts';
import type { Machine } from '../machine.ts';
import { heldOn, identityOn } from './certificates.ts';
import { type Fleet, reaches } from './fleet.ts';

/** A daemon restarts its API server at most once an hour. */
const RESTART_MS = HOUR_MS + 5 * MINUTE_MS;

/** Holds every host that could have renewed a certificate to having done so. */
export class Expiry {
  readonly #fleet: Fleet;
  readonly #servedSince = new Map<Machine, number>();
  readonly #restartableSince = new Map<Machine, number>();
  #checkedAt = 0;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  /** Called as time has passed, before the daemons act on it. */
  check(): void {
    const { datacenter, clocks, now, lifetimeMs, referee, daemons } = this.#fleet;
    const record = this.#latestRecord();
    const signers = datacenter.machines.filter((machine) => this.#maySign(machine, record));
    for (const machine of datacenter.machines) {
      const isServed = this.#isServed(machine, signers, record);
      if (now - this.#since(this.#servedSince, machine, isServed) > this.#fleet.catchUpMs) {
        const invalid = heldOn(machine, lifetimeMs).find(({ starts, expires }) => starts > now || expires <= now);
        const fault = daemons.get(machine)?.pass.fault ?? 'no fault';
        if (invalid) referee.fail(`${invalid.name} on ${machine.label} is not valid: ${datesOf(invalid)} (${fault})`);
      }
      const mayRestart = isServed && signers.includes(machine) && clocks.isRight(machine) && this.#hasQuorum(record);
      const since = this.#since(this.#restartableSince, machine, mayRestart);
      const loopback = mayRestart && clocks.loopbackOf(machine);
      if (!loopback || (loopback.starts <= now && loopback.expires > now)) continue;
      const hadTime = loopback.starts <= now && loopback.expires > since + RESTART_MS;
      // One that was invalid when the trouble ended needs a step or two, however long those are.
      if (hadTime || this.#checkedAt - since > DAY_MS)
        referee.fail(`the loopback certificate on ${machine.label} is not valid: ${datesOf(loopback)}`);
    }
    this.#checkedAt = now;
  }

  #since(times: Map<Machine, number>, machine: Machine, holds: boolean): number {
    if (!holds) times.delete(machine);
    else if (!times.has(machine)) times.set(machine, this.#fleet.now);
    return times.get(machine) ?? this.#fleet.now;
  }

  #latestRecord(): ClusterRecord {
    const records = this.#fleet.datacenter.machines.flatMap(({ record }) => record?.cluster ?? []);
    return records.reduce((latest, each) => (each.serial > latest.serial ? each : latest));
  }

  #isUp(machine: Machine): boolean {
    return this.#fleet.daemons.get(machine)?.isRunning() === true;
  }

  /** It has the latest record, and reaches most voters and most core hosts, counting those with the right time. */
  #maySign(machine: Machine, record: ClusterRecord): boolean {
    const { datacenter, clocks } = this.#fleet;
    if (!machine.keys || !this.#isUp(machine) || machine.record?.cluster?.serial !== record.serial) return false;
    const reachesMost = (hosts: { name: string }[]) =>
      hosts
        .map(({ name }) => datacenter.machine(name))
        .filter((peer) => this.#isUp(peer) && reaches(machine, peer) && clocks.isRight(peer)).length *
        2 >
      hosts.length;
    const core = record.hosts.filter(({ roles }) => roles.includes('etcd') || roles.includes('control-plane'));
    // One core host alone cannot outvote the others.
    const isOutvoted = core.length === 1 && datacenter.machines.some((each) => !clocks.isRight(each));
    return reachesMost(record.voters) && reachesMost(core) && !isOutvoted;
  }

  /** On purpose, a host gets nothing if it missed a rotation, or if its first identity ended before it checked in. */
  #isServed(machine: Machine, signers: Machine[], record: ClusterRecord): boolean {
    const daemon = this.#fleet.daemons.get(machine);
    if (!daemon?.isRunning() || !record.hosts.some(({ name }) => name === machine.label)) return false;
    const { serial, expires } = identityOn(machine);
    const known = daemon.settings().signers.map(({ name }) => name);
    return (
      serial === (record.certificateSerial ?? 0) &&
      (daemon.disk.hasCheckedIn === true || expires > this.#fleet.now) &&
      signers.some((signer) => known.includes(signer.label) && reaches(machine, signer))
    );
  }

  #hasQuorum({ voters }: ClusterRecord): boolean {
    const { etcd } = this.#fleet.datacenter;
    return etcd.leaderId !== undefined && etcd.members.length === voters.length;
  }
}

const datesOf = ({ starts, expires }: { starts: number; expires: number }) =>
  `${isoTime(starts)} to ${isoTime(expires)}`;
