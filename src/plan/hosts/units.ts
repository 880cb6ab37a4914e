import type { UnitName } from '../../cluster/units.ts';
import { whyNotStop } from '../../cluster/upkeep/quorum.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { type PlanContext, servesApi } from '../core/context.ts';
import { type Member, votersOf } from '../core/members.ts';
import { predecessorOf } from '../core/predecessors.ts';
import type { RoundBuilder, StepId, StepSpec } from '../core/round-builder.ts';
import { API_PAUSE } from '../core/step.ts';
import type { PreparedHost } from './prepare-host.ts';
import { isAtRest, isEstablished, type UnitWork, unitWork } from './unit-work.ts';

/**
 * Orders the work on units. What is down starts everywhere at once. What is running restarts in one chain through
 * the whole cluster, so that a bad change stops at the first host.
 */
export class UnitPlanner {
  readonly #context: PlanContext;
  readonly #round: RoundBuilder;
  readonly #hosts: PreparedHost[];
  /** While members join, running units are left alone: each would restart once for every join. */
  readonly #startsOnly: boolean;
  readonly #steps = new Map<UnitName, Map<string, string>>();
  #lastRestart: StepId;

  constructor(context: PlanContext, round: RoundBuilder, hosts: PreparedHost[], startsOnly: boolean) {
    this.#context = context;
    this.#round = round;
    this.#hosts = hosts.filter((host) => !isAtRest(host));
    this.#startsOnly = startsOnly;
  }

  get lastRestart(): StepId {
    return this.#lastRestart;
  }

  stepOf(unit: UnitName, host: string): StepId {
    return this.#steps.get(unit)?.get(host);
  }

  stepsOf(unit: UnitName): string[] {
    return [...(this.#steps.get(unit)?.values() ?? [])];
  }

  /** `needs` gives what the unit waits for on a host, or undefined to leave that host out. */
  plan(unit: UnitName, needs: (host: PreparedHost) => StepId[] | undefined): void {
    const steps = new Map<string, string>();
    const first: string[] = [];
    const restarts: [PreparedHost, UnitWork][] = [];
    for (const prepared of this.#hosts) {
      const work = unitWork(prepared, unit);
      const before = work && needs(prepared);
      if (!work || !before) continue;
      work.needs = [...prepared.steps, ...before];
      if (rolls(prepared, work)) {
        restarts.push([prepared, work]);
        continue;
      }
      const id = this.#round.add(work);
      steps.set(prepared.host.name, id);
      // Restarts wait for what must stand in for them, and for a change that a killed run left unproven.
      if (unit === 'etcd' || unit === 'kube-apiserver' || work.action.canRollBack) first.push(id);
    }
    restarts.sort(([a], [b]) => this.#rank(a, unit) - this.#rank(b, unit));
    for (const [{ host }, work] of this.#defersRestarts(unit) ? [] : restarts) {
      work.needs = [...(work.needs ?? []), ...first, this.#lastRestart];
      if (unit === 'etcd') this.#guardMember(host.name, work, steps);
      if (unit === 'kube-apiserver') this.#guardApiServer(host.name, work);
      this.#lastRestart = this.#round.add(work);
      steps.set(host.name, this.#lastRestart);
    }
    this.#steps.set(unit, steps);
  }

  /** Neither of two members can be spared, so the one that stays restarts once the other has left. */
  #defersRestarts(unit: UnitName): boolean {
    if (this.#startsOnly || unit !== 'etcd') return this.#startsOnly;
    const voters = votersOf(this.#context.members);
    return voters.length === 2 && voters.some(({ fate }) => fate === 'leaves');
  }

  /** What is unhealthy goes first, and etcd's leader last. */
  #rank({ host }: PreparedHost, unit: UnitName): number {
    if (unit === 'etcd') return Number(host.state.etcdData?.memberId === this.#context.observed.etcd?.leaderId);
    return Number(host.state.units[unit]?.healthy);
  }

  #guardMember(host: string, work: UnitWork, repaired: Map<string, string>): void {
    const voters = votersOf(this.#context.members).map(
      (voter): Member => ({ ...voter, healthy: voter.healthy || repaired.has(voter.name) }),
    );
    const member = voters.find(({ name }) => name === host);
    if (!member) return;
    const objection = whyNotStop(voters, member);
    if (objection) {
      const fix =
        voters.length === 2
          ? 'Keep the previous etcd settings until the membership change is finished.'
          : 'Keep the previous etcd settings until you have brought back or replaced the members that are down.';
      this.#round.refuse({ code: 'quorum', message: `etcd on ${host} must restart, but ${objection}`, fix });
    }
    if (voters.length === 1)
      this.#round.warnings.push(`${API_PAUSE} while the only etcd member, on ${host}, restarts.`);
    work.check = { kind: 'can-stop-member', host };
    work.action.pauses = this.#canSpareApiServer(host) ? 'kube-apiserver' : undefined;
    if (work.action.pauses) work.summary += ", with this host's API server taken out of the load balancers";
    const handOver = handOverStep(this.#context, voters, member);
    if (handOver) work.needs = [this.#round.add({ ...handOver, needs: work.needs })];
  }

  /** It reads from this member alone, and would fail the requests that it has when the member stops. */
  #canSpareApiServer(host: string): boolean {
    const { observed, site } = this.#context;
    const serving = site.hosts.filter((each) => isControlPlane(each) && servesApi(observed.hosts[each.name]));
    // An API server may not get through its start while etcd takes no writes.
    if (observed.etcd?.alarms.length || predecessorOf(observed.hosts[host], 'kube-apiserver')) return false;
    return serving.length > 1 && serving.some(({ name }) => name === host);
  }

  #guardApiServer(host: string, work: UnitWork): void {
    const { site, observed } = this.#context;
    const others = site.hosts.filter((other) => isControlPlane(other) && other.name !== host);
    work.check = { kind: 'can-stop-api-server', host };
    if (others.length === 0) {
      this.#round.warnings.push(`${API_PAUSE} while the only API server, on ${host}, restarts.`);
    } else if (servesApi(observed.hosts[host]) && others.every(({ name }) => !observed.hosts[name])) {
      const message = `the API server on ${host} must restart, but it is the last one available (unreachable: ${namesOf(others)})`;
      this.#round.refuse({
        code: 'last-api-server',
        message,
        fix: 'Bring back another control-plane host, or remove the failed hosts from the site file.',
      });
    }
  }
}

/** Whether the work interrupts something that serves, so that it must go one host at a time. */
export function rolls({ host }: PreparedHost, { action, revives }: UnitWork): boolean {
  const serves = host.state.units[action.unit]?.healthy === true;
  // Members that lack a quorum would wait for each other in a chain.
  return (
    action.interrupts &&
    !revives &&
    (action.unit === 'etcd' ? serves : isEstablished(host, action.unit) || (serves && action.unit === 'kube-apiserver'))
  );
}

/** For a member that is about to stop, if it leads. */
export function handOverStep({ observed }: PlanContext, voters: Member[], member: Member): StepSpec | undefined {
  const successor = voters.find((other) => other !== member && other.healthy);
  if (!successor || member.id !== observed.etcd?.leaderId) return undefined;
  return {
    verb: 'hand-over',
    host: member.name,
    summary: `transfer etcd leadership to ${successor.name}`,
    action: { kind: 'hand-over-leadership', memberId: member.id, successorId: successor.id },
  };
}
