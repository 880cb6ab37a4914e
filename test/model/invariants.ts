import type { Datacenter } from './datacenter.ts';

export class Violation extends Error {}

/** Judges each change that garboard makes by the state just before and just after it. */
export class Invariants {
  /** Kept here too, because the runner swallows some errors. */
  violation: Violation | undefined;
  /** The calls that took the last API server away. */
  readonly apiOutages: string[] = [];
  readonly #datacenter: Datacenter;
  readonly #destroys: boolean;
  #savedSnapshot = false;

  constructor(datacenter: Datacenter, destroys: boolean) {
    this.#datacenter = datacenter;
    this.#destroys = destroys;
  }

  across<Result>(call: string, change: () => Result): Result {
    const datacenter = this.#datacenter;
    const etcd = datacenter.clusters.at(-1);
    // A client writes throughout.
    if (datacenter.apiServers.length > 0) etcd?.write();
    const hadQuorum = etcd?.leaderId !== undefined;
    const hadApi = datacenter.apiServers.length > 0;
    const hadWrites = this.#holdsWrites();
    const members = etcd?.members;

    const result = change();
    datacenter.settle();
    if (this.#destroys) return result;
    if (call.endsWith('saveSnapshot')) this.#savedSnapshot = true;

    const restartsOnlyMember = etcd?.voters.length === 1 && /(restart|putBack) etcd$/.test(call);
    if (hadQuorum && !etcd?.leaderId && !restartsOnlyMember) this.#fail(`${call} cost etcd its quorum`);
    if (datacenter.clusters.length > 1) this.#fail(`${call} founded a second cluster`);
    if (hadWrites && !this.#holdsWrites()) this.#fail(`${call} took away the last copy of an acknowledged write`);
    for (const { data, label } of etcd?.connected.keys() ?? [])
      if (data?.writes !== etcd?.acknowledged)
        this.#fail(`after ${call}, ${label} serves without an acknowledged write`);
    if (members !== etcd?.members && members && etcd) this.#checkRemoval(call, members);
    if (hadApi && datacenter.apiServers.length === 0) this.apiOutages.push(call);
    return result;
  }

  #checkRemoval(call: string, before: Datacenter['etcd']['members']): void {
    const { etcd } = this.#datacenter;
    const gone = before.find((member) => !etcd.members.includes(member));
    if (!gone || gone.isLearner) return;
    if (!this.#savedSnapshot) this.#fail(`${call} came without a snapshot`);
    this.#savedSnapshot = false;
    const host = this.#datacenter.at(gone.ip);
    // A member that the operator cannot see counts as dead.
    const wasSound = gone.connectedSince !== undefined && !host?.cutFromOperator;
    if (wasSound && etcd.voters.some(({ connectedSince }) => connectedSince === undefined))
      this.#fail(`${call} took out a healthy voter while another is down`);
  }

  #holdsWrites(): boolean {
    const etcd = this.#datacenter.clusters.at(-1);
    return this.#datacenter.machines.some(
      ({ data }) =>
        data !== undefined &&
        data.writes === etcd?.acknowledged &&
        etcd.members.some(({ id, isLearner }) => id === data.memberId && !isLearner),
    );
  }

  #fail(message: string): never {
    this.violation ??= new Violation(message);
    throw this.violation;
  }
}
