import type { UnitName } from '../../src/cluster/units.ts';
import type { RememberedCluster } from '../../src/state/local-state.ts';
import { NODEJS_VERSION } from '../../src/versions/software.ts';
import type { Snapshot } from './backups.ts';
import { Clock } from './clock.ts';
import { type EtcdCluster, firstStart, type Peer } from './etcd.ts';
import { type ApiData, emptyApi, reachesApi, settleApi, storeOf } from './kubernetes.ts';
import { blankMachine, changeUnit, type Machine, PANICS, running, spawn, startUnit, unitsOf } from './machine.ts';
import { ipOf } from './sites.ts';

const REBOOT_MS = 8000;

/** The machines, what runs on them, and the operator's own disk. */
export class Datacenter {
  clock = new Clock();
  machines: Machine[] = [];
  /** Every etcd cluster that was ever bootstrapped or restored here. The last is the one that counts. */
  clusters: EtcdCluster[] = [];
  /** The machines whose API server is ready, with the cluster that each serves. */
  apiServers = new Map<Machine, EtcdCluster>();
  /** The latest snapshot that garboard kept, alone or in a backup. */
  lastSaved: Snapshot | undefined;
  /** The machines that answered when a member's data was last salvaged. */
  survivors: string[] = [];
  localState: RememberedCluster[] = [];
  /** The Node.js that the artifacts have for hosts. */
  nodejs = NODEJS_VERSION;
  /** The version that the source has, if any. */
  crictl: string | undefined;
  authoritiesMade = 0;
  hashesTaken = 0;
  /** Kubelets report only once time has passed. After every change, thousands of them would take too long. */
  delaysKubelets = false;
  #ids = 0;
  #settledAt = 0;

  clone(): Datacenter {
    const copy = new Datacenter();
    copy.clock = new Clock(this.clock.now);
    copy.machines = this.machines.map((machine) => ({ ...machine }));
    copy.clusters = this.clusters.map((cluster) => cluster.clone());
    copy.survivors = this.survivors;
    copy.lastSaved = this.lastSaved;
    copy.localState = this.localState;
    copy.nodejs = this.nodejs;
    copy.crictl = this.crictl;
    copy.authoritiesMade = this.authoritiesMade;
    copy.delaysKubelets = this.delaysKubelets;
    copy.#ids = this.#ids;
    copy.settle();
    return copy;
  }

  get etcd(): EtcdCluster {
    return this.clusters[this.clusters.length - 1];
  }

  get api(): ApiData {
    return this.clusters.at(-1)?.api ?? emptyApi();
  }

  newId(): string {
    return (0xa000 + ++this.#ids).toString(16);
  }

  /** A blank machine appears the first time that it is named. */
  machine(label: string): Machine {
    const known = this.machines.find((machine) => machine.label === label);
    if (known) return known;
    const machine = blankMachine(label, ipOf(label), this.newId());
    this.machines.push(machine);
    return machine;
  }

  at(ip: string): Machine | undefined {
    for (const machine of this.machines) if (machine.ip === ip || machine.otherIp === ip) return machine;
    return undefined;
  }

  /** The member that a machine runs, while that is in touch with a leader. */
  memberOn(machine: Machine): Peer | undefined {
    for (const { connected } of this.clusters) if (connected.has(machine)) return connected.get(machine);
    return undefined;
  }

  isHealthy(machine: Machine, unit: UnitName): boolean {
    if (unit === 'etcd') return this.memberOn(machine) !== undefined;
    if (unit === 'kube-apiserver') return this.apiServers.has(machine);
    if (!running(machine, unit, this.clock.now)) return false;
    return unit !== 'garboard-routes' || reachesApi(this, machine) !== undefined;
  }

  /** Works out what follows from a change. */
  settle(): void {
    const { now } = this.clock;
    const kubeletsReport = !this.delaysKubelets || this.#settledAt !== now;
    this.#settledAt = now;
    const servers = this.machines.filter(({ units }) => units.etcd ?? units['kube-apiserver']);
    for (const machine of servers) if (!machine.data) firstStart(this, machine);
    for (const cluster of this.clusters) cluster.settle(servers, now);
    this.apiServers = new Map();
    for (const machine of servers) {
      const cluster = storeOf(this, machine);
      if (cluster) this.apiServers.set(machine, cluster);
    }
    for (const cluster of this.clusters) settleApi(this, cluster, kubeletsReport);
  }

  /** Works out what follows from the time that has passed. */
  catchUp(): void {
    if (this.#settledAt === this.clock.now) return;
    for (const machine of this.machines) {
      if (machine.rebootsAt !== undefined) this.#reboot(machine, machine.rebootsAt);
      const process = machine.units.etcd?.process;
      // systemd tries again, and a first start may now work. So may one that its peers made fail.
      const metPeers = process?.fault === PANICS.stale || process?.fault === PANICS.differs;
      if (process?.fault && (metPeers || (!machine.data && machine.bootstrap))) {
        const { fault } = spawn(machine, 'etcd', this.clock.now);
        changeUnit(machine, 'etcd', { process: { ...process, fault } });
      }
    }
    this.settle();
  }

  #reboot(machine: Machine, at: number): void {
    if (machine.powered && this.clock.now >= at) this.powerOff(machine.label);
    machine.rebootsAt = at;
    if (this.clock.now >= at + REBOOT_MS) this.powerOn(machine.label);
  }

  wait(seconds: number): void {
    for (const ms of [1000, seconds * 1000]) {
      this.clock.now += ms;
      this.catchUp();
    }
  }

  /** Changes a machine behind garboard's back. */
  tamper(label: string, change: Partial<Machine>): void {
    const machine = Object.assign(this.machine(label), change);
    if (!machine.powered || machine.cutFromOperator) machine.lock = undefined;
    this.settle();
  }

  powerOff(label: string): void {
    const machine = this.machine(label);
    for (const [name] of unitsOf(machine)) changeUnit(machine, name, { process: undefined });
    this.tamper(label, { powered: false, listening: false, rebootsAt: undefined });
  }

  powerOn(label: string): void {
    const machine = this.machine(label);
    if (machine.powered) return;
    for (const [name, { enabled }] of unitsOf(machine)) if (enabled) startUnit(machine, name, this.clock.now);
    this.tamper(label, { powered: true, rebootsAt: undefined, bootId: `boot-${this.newId()}` });
  }

  wipe(label: string): void {
    this.tamper(label, blankMachine(label, this.machine(label).ip, this.newId()));
  }

  /** For a cluster that is gone on purpose, so that the next one is not taken for a second. */
  forgetCluster(): void {
    this.clusters = [];
  }

  moveTo(label: string, ip: string): void {
    this.powerOff(label);
    this.machine(label).ip = ip;
    this.powerOn(label);
  }
}
