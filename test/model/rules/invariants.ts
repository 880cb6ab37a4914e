import type { UnitName } from '../../../src/cluster/units.ts';
import type { Site } from '../../../src/schema/site.ts';
import type { Datacenter } from '../datacenter.ts';
import type { EtcdCluster } from '../etcd.ts';
import { answers, type Machine } from '../machine.ts';
import { PATHS } from '../tls.ts';
import { behindIn, skipFault } from './absence-rules.ts';
import { restoreFault, waysToReplaced } from './restore-rules.ts';
import { distrust } from './trust-rules.ts';
import { isDrained, versionFault } from './version-rules.ts';

class Violation extends Error {}

/** What the operator asked for, where that changes what is allowed. */
export interface Intent {
  site?: Site;
  allow?: string[];
  destroys?: boolean;
  /** The etcd cluster that is there at the start may be stopped and set aside. */
  replaces?: boolean;
  /** A host may be taken out although it is the only member. */
  maintains?: boolean;
}

const PAUSES_MEMBER = /(restart|rollBack|defragment) etcd$|(retire|hand back) etcd$/;

/** Judges each change that garboard makes by the state just before and just after it. */
export class Invariants {
  /** Kept here too, because the runner swallows some errors. */
  violation: Violation | undefined;
  /** The calls that took the last API server away. */
  readonly apiOutages: string[] = [];
  /** The hosts that this run has failed to reach. */
  readonly unanswered = new Set<string>();
  readonly #datacenter: Datacenter;
  readonly #intent: Intent;
  readonly #toReplace: EtcdCluster | undefined;
  #savedSnapshot = false;

  constructor(datacenter: Datacenter, intent: Intent) {
    this.#datacenter = datacenter;
    this.#intent = intent;
    this.#toReplace = intent.replaces ? datacenter.clusters.at(-1) : undefined;
  }

  across<Result>(call: string, change: () => Result, machine?: Machine): Result {
    const datacenter = this.#datacenter;
    const etcd = datacenter.clusters.at(-1);
    // A client writes throughout.
    for (const cluster of new Set(datacenter.apiServers.values())) cluster.write();
    const hadQuorum = etcd?.leaderId !== undefined;
    const hadApi = datacenter.apiServers.size > 0;
    const hadWrites = this.#holdsWrites();
    const members = etcd?.members;
    const { units, files, staged } = machine ?? {};
    const nodes = etcd?.api.nodes;
    const distrusted = this.#distrust();
    const behind = behindIn(datacenter);

    if (machine && hadApi && /(runCommand|reboot)$/.test(call) && !isDrained(datacenter, machine))
      this.#fail(`${call} came without a drain`);

    const result = change();
    if (machine && units && units !== machine.units && !this.#intent.destroys) this.#checkStarts(call, machine, units);
    datacenter.settle();
    if (this.#intent.destroys) return result;
    if (call.endsWith('saveSnapshot')) this.#savedSnapshot = true;

    if (datacenter.clusters.some(({ restoredAt }, index) => index > 0 && restoredAt === undefined))
      this.#fail(`${call} bootstrapped a second cluster`);
    if (call.endsWith('restoreEtcd')) this.#check(call, restoreFault(datacenter, staged));
    else if (etcd && etcd !== this.#toReplace) {
      const pausesOnlyMember = etcd.voters.length === 1 && (this.#intent.maintains || PAUSES_MEMBER.test(call));
      // Under an expired CA no member could come back from a restart, so no rolling restart is possible.
      const hasExpired = (files?.[PATHS.etcdPeer]?.issuerExpires ?? Infinity) < datacenter.clock.now;
      if (hadQuorum && !etcd.leaderId && !pausesOnlyMember && !hasExpired) this.#fail(`${call} cost etcd its quorum`);
      if (hadWrites && !this.#holdsWrites()) this.#fail(`${call} took away the last copy of an acknowledged write`);
      for (const { data, label } of etcd.connected.keys())
        if (data?.writes !== etcd.acknowledged)
          this.#fail(`after ${call}, ${label} serves without an acknowledged write`);
      if (members !== etcd.members && members) this.#checkRemoval(call, members);
    }
    const changesBehind = behind !== behindIn(datacenter);
    // A restore may bring back the list of its backup.
    if (changesBehind && !this.#intent.replaces)
      this.#check(call, skipFault(datacenter, behind, { allow: this.#intent.allow, unanswered: this.unanswered }));
    if (changesBehind || units !== machine?.units || files !== machine?.files || call.includes(': api ')) {
      const fresh = this.#distrust().find((each) => !distrusted.includes(each));
      if (fresh) this.#fail(`after ${call}, ${fresh}`);
    }
    if (nodes && call.endsWith('api cordon')) this.#checkCordons(call, nodes);
    if (hadApi && datacenter.apiServers.size === 0) this.apiOutages.push(call);
    return result;
  }

  /** For a command that ran to its end. */
  atEnd(): void {
    if (this.#datacenter.clusters.length > 1) this.#check('at the end,', waysToReplaced(this.#datacenter)[0]);
  }

  #distrust(): string[] {
    const { machines, authoritiesMade } = this.#datacenter;
    if (authoritiesMade < 2) return [];
    // A restore shuts out the hosts that miss it, on purpose.
    return distrust(this.#datacenter, this.#intent.replaces ? machines.filter(answers) : machines);
  }

  #checkStarts(call: string, machine: Machine, before: Machine['units']): void {
    for (const unit of Object.keys(machine.units) as UnitName[])
      if (machine.units[unit]?.process !== before[unit]?.process)
        this.#check(call, versionFault(this.#datacenter, machine, unit, before[unit]));
    if (machine.units['garboard-vip']?.process && !before['garboard-vip']?.process) this.#checkHeard(call, machine);
  }

  /** A keepalived that hears no holder becomes one. */
  #checkHeard(call: string, machine: Machine): void {
    const silent = this.#datacenter.machines.find(
      (other) =>
        other !== machine &&
        answers(other) &&
        other.units['garboard-vip']?.process?.peers.includes(machine.ip) === false,
    );
    if (silent) this.#fail(`${call} came while keepalived on ${silent.label} does not advertise to it`);
  }

  #checkCordons(call: string, before: Datacenter['api']['nodes']): void {
    const { site } = this.#intent;
    if (!site) return;
    const { api, machines } = this.#datacenter;
    const held = machines.flatMap(({ record }) => record?.cluster?.held ?? []);
    const workers = site.hosts.filter(({ roles }) => roles.includes('worker')).map(({ name }) => name);
    const out = (nodes: typeof before) =>
      workers.filter((name) => nodes[name]?.cordonedBy === 'garboard' && !held.includes(name));
    const { maxUnavailable } = site.upgrade;
    const most =
      typeof maxUnavailable === 'number' ? maxUnavailable : (parseInt(maxUnavailable) * workers.length) / 100;
    if (out(api.nodes).length > Math.max(1, most, out(before).length))
      this.#fail(`${call} left too many workers cordoned: ${out(api.nodes).join(', ')}`);
  }

  #check(call: string, fault: string | undefined): void {
    if (fault) this.#fail(`${call} ${fault}`);
  }

  #checkRemoval(call: string, before: Datacenter['etcd']['members']): void {
    const { etcd } = this.#datacenter;
    const gone = before.find((member) => !etcd.members.includes(member));
    if (!gone || gone.isLearner) return;
    if (!this.#savedSnapshot) this.#fail(`${call} came without a snapshot`);
    this.#savedSnapshot = false;
    const host = this.#datacenter.at(gone.ip);
    // A member that the operator cannot see counts as dead.
    const wasSound = gone.connectedSince !== undefined && !host?.cutFromOperator && !host?.data?.altered;
    if (wasSound && etcd.voters.some(({ connectedSince }) => connectedSince === undefined))
      this.#fail(`${call} took out a healthy voter while another is down`);
  }

  #holdsWrites(): boolean {
    const etcd = this.#datacenter.clusters.at(-1);
    return this.#datacenter.machines.some(
      ({ data }) =>
        data !== undefined &&
        !data.damaged &&
        data.writes === etcd?.acknowledged &&
        etcd.members.some(({ id, isLearner }) => id === data.memberId && !isLearner),
    );
  }

  #fail(message: string): never {
    this.violation ??= new Violation(message);
    throw this.violation;
  }
}
