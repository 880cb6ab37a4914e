import { bootstrapTokenIn, RESET_COMMAND } from '../../cluster/in-progress.ts';
import { majorityOf, tally } from '../../cluster/upkeep/quorum.ts';
import { renderEtcdBootstrap } from '../../components/index.ts';
import { isEtcd } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { RESTORE_ADVICE } from '../checks/cluster-checks.ts';
import { damageOn } from '../core/agreement.ts';
import { heldOf, holdsOurData, type PlanContext } from '../core/context.ts';
import { votersOf } from '../core/members.ts';
import { isInPlace } from '../core/predecessors.ts';
import type { RoundBuilder, StepId } from '../core/round-builder.ts';
import type { Refusal, RunUnit } from '../core/step.ts';
import { prepareHost } from '../hosts/prepare-host.ts';
import { canWait } from '../hosts/unit-work.ts';
import { UnitPlanner } from '../hosts/units.ts';

/** Starts every first member at once, with the members and token that the record holds. */
export function planEtcdBootstrap(context: PlanContext, round: RoundBuilder): void {
  const { record, site } = context;
  const text = renderEtcdBootstrap(record?.voters ?? [], site.etcd.peerPort, bootstrapTokenIn(record));
  const hosts = context.live.filter(isEtcd).map((host) => prepareHost(host, context, round));
  for (const { host, steps } of hosts.filter(
    ({ host }) => !holdsOurData(context, host.state) && !host.state.hasEtcdBootstrap,
  )) {
    steps.push(
      round.add({
        verb: 'bootstrap',
        host: host.name,
        summary: "write etcd's single-use bootstrap file",
        action: { kind: 'write-etcd-bootstrap', text },
      }),
    );
  }
  const units = new UnitPlanner(context, round, hosts, true);
  units.plan('etcd', () => []);
  planAwaitQuorum(round, units.stepsOf('etcd'));
}

/** Without a quorum nothing is decided: whoever has the cluster's data is started, all at once. */
export function planQuorumReturn(context: PlanContext, round: RoundBuilder): void {
  const { observed, members } = context;
  const hosts = context.live
    .filter(
      (host) =>
        context.inScope(host) &&
        members.some(({ name, fate, damage }) => name === host.name && fate === 'stays' && !damage) &&
        holdsOurData(context, host.state),
    )
    .map((host) => prepareHost(host, context, round));
  // etcd rereads its certificates, so renewing expired ones can restore the quorum, which a restart would cost again.
  const renews = hosts.some(({ changes }) => ![...changes.values()].every(canWait));
  const units = new UnitPlanner(context, round, hosts, true);
  units.plan('etcd', ({ host: { state } }) =>
    (renews || isInPlace(state, 'etcd')) && state.units.etcd?.active ? undefined : [],
  );

  // A departing member, or one whose promotion was never recorded, may hold the missing vote. It may also have been removed, so nothing waits for it.
  const others = Object.entries(observed.hosts).flatMap(([name, state]) => {
    const unit = state.units.etcd;
    if (
      !unit ||
      (unit.active && !unit.hung) ||
      damageOn(state) ||
      !holdsOurData(context, state) ||
      !context.inScope({ name }) ||
      hosts.some(({ host }) => host.name === name)
    )
      return [];
    const action: RunUnit = {
      kind: 'run-unit',
      unit: 'etcd',
      how: unit.hung ? 'restart' : 'start',
      interrupts: false,
      changes: [],
      digest: unit.startedWith ?? '',
      canRollBack: false,
    };
    return [
      round.add({
        verb: 'start:etcd',
        host: name,
        summary: 'start etcd, because this member may be needed for quorum',
        action,
      }),
    ];
  });
  planAwaitQuorum(round, [...hosts.flatMap(({ steps }) => steps), ...units.stepsOf('etcd'), ...others]);
  warnOfUnrecordedVoters(context, round);
}

/** The record learns of a change of members a round later, and without a quorum etcd cannot be asked. */
function warnOfUnrecordedVoters(context: PlanContext, round: RoundBuilder): void {
  const { record, members, observed } = context;
  const canVote = ({ name, ip }: { name: string; ip: string }): boolean => {
    const state = observed.hosts[name];
    return state !== undefined && holdsOurData(context, state) && state.facts.addresses.includes(ip);
  };
  const promoted = (record?.hosts ?? []).filter((host) => isEtcd(host) && !members.some(({ ip }) => ip === host.ip));
  const sure = members.filter((member) => member.fate !== 'leaves' && canVote(member));
  const isShort = sure.length < majorityOf(members.length);
  const missing = [...promoted, ...(isShort ? members : [])].filter((host) => !canVote(host));
  if (missing.length === 0) return;
  round.warnings.push(
    `An interrupted run may have changed etcd's voting members. If etcd does not regain quorum, bring back ${namesOf(missing)}, or run garboard recover.`,
  );
}

export function planAwaitQuorum(round: RoundBuilder, needs: StepId[]): void {
  round.add({
    verb: 'await-etcd',
    host: null,
    summary: 'wait for etcd to have a quorum',
    action: { kind: 'await-etcd' },
    needs,
  });
}

/** No run starts a held member, so a wait for its vote could only fail. */
export function checkHeldQuorum({ observed, members, site, record }: PlanContext): Refusal | undefined {
  const held = heldOf(site, record).filter((name) => members.some((member) => member.name === name));
  const isUp = (name: string): boolean => observed.hosts[name]?.units.etcd?.active === true;
  const free = members.filter(({ name }) => isUp(name) || (observed.hosts[name] && !held.includes(name)));
  if (observed.etcd || held.length === 0 || free.length >= majorityOf(members.length)) return undefined;
  const message = `etcd has no quorum without ${held.join(', ')}, which is held for maintenance`;
  return { code: 'quorum', message, fix: `End the maintenance with: garboard maintain ${held.join(' ')} --release` };
}

/** A run needs a majority of the voters: to have a quorum, and so that any two runs meet at a lock. */
export function checkMajority(context: PlanContext): Refusal | undefined {
  const { observed, members, site } = context;
  const states = Object.values(observed.hosts);
  const holders = states.filter((state) => holdsOurData(context, state) && damageOn(state)?.kind !== 'unreadable');
  const voters = votersOf(members);
  if (holders.length === 0 && voters.every(({ name }) => !observed.unreachable[name])) {
    const fix = `${RESTORE_ADVICE} To start over instead, run: ${RESET_COMMAND}`;
    return {
      code: 'data-lost',
      message: `cluster ${site.name} was bootstrapped, but no host has usable etcd data for it`,
      fix,
    };
  }
  const votes = voters.map(({ name, ip, damage }) => {
    const state = observed.hosts[name];
    return {
      name,
      healthy:
        state !== undefined &&
        (observed.etcd !== undefined ||
          (holdsOurData(context, state) && !damage && state.facts.addresses.includes(ip))),
    };
  });
  // The record may still list a voter that a killed run removed, so half are worth starting.
  const canStart = !observed.etcd && holders.some(({ units }) => !units.etcd?.active || units.etcd.hung);
  const needed = canStart ? Math.ceil(votes.length / 2) : majorityOf(votes.length);
  if (votes.filter(({ healthy }) => healthy).length >= needed) return undefined;
  const waiver = Object.keys(observed.unreachable).length > 0 ? ' --allow abandon-hosts' : '';
  const fix = `Bring those members back, at their previous addresses. If they or their data are permanently lost, rebuild etcd from a surviving member with: garboard recover${waiver}`;
  // The members may still reach each other while garboard cannot reach their hosts.
  const hasQuorum = observed.etcd !== undefined || voters.some(({ healthy }) => healthy);
  const what = hasQuorum ? 'garboard cannot reach a majority of the etcd members' : 'etcd has lost quorum';
  return { code: 'quorum', message: `${what}: ${tally(votes)}`, fix };
}
