import { type Observed, SALVAGE } from '../../cluster/observed.ts';
import { isEtcd } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { checkReadable, RESTORE_ADVICE } from '../checks/cluster-checks.ts';
import { checkSettingChanges } from '../checks/setting-changes.ts';
import { checkAgreement, DAMAGE, damageOn, MEMBER_CHOICE } from '../core/agreement.ts';
import {
  holdsOurData,
  isBootstrapping,
  isRestoring,
  type LiveHost,
  type PlanContext,
  planContextOf,
  type Request,
} from '../core/context.ts';
import { RoundBuilder } from '../core/round-builder.ts';
import type { Refusal, Round } from '../core/step.ts';
import { checkMajority } from '../etcd/etcd-start.ts';
import type { Planner } from '../forecast.ts';
import { stopStep } from '../hosts/out-of-service.ts';
import { checkRebuild, continueRebuild, MIN_REVISION_BUMP, planRebuildRecord } from './rebuild.ts';

/** Takes a snapshot of every survivor, or of those that are `chosen`, and rebuilds etcd from the newest. */
export const recoveryPlanner =
  (chosen: string[]): Planner =>
  (request, observed) =>
    planRecoveryRound(request, observed, chosen);

function planRecoveryRound(request: Request, observed: Observed, chosen: string[]): Round {
  const round = new RoundBuilder();
  round.refusals.push(...checkReadable(observed, request.release));
  if (round.isBlocked) return round;
  const continued = continueRebuild(request, observed, SALVAGE);
  if (continued) return continued;

  const context = planContextOf(request, observed);
  const all = survivorsOf(context);
  const survivors = chosen.length > 0 ? chosen : all;
  const objection = checkRecovery(context, all, chosen);
  if (objection) round.refuse(objection);
  else checkRebuild(context, round);
  if (!round.isBlocked) checkSettingChanges(context, round);
  if (round.isBlocked) return round;
  const hosts = context.live.filter(({ name }) => survivors.includes(name));
  const isSalvaged = ({ state: { staged, etcdData, units } }: LiveHost): boolean =>
    staged?.source === SALVAGE && (staged.term !== undefined || !etcdData) && !units.etcd?.active;
  const unsalvaged = hosts.filter((host) => !isSalvaged(host));
  if (unsalvaged.length > 0) return planSalvage(context, round, unsalvaged);

  // Raft's own rule: a deposed leader may have more entries, but none that a later term has committed.
  const lead = ({ state: { staged: a } }: LiveHost, { state: { staged: b } }: LiveHost): number =>
    (a?.term ?? 0) - (b?.term ?? 0) || (a?.revision ?? 0) - (b?.revision ?? 0);
  const seed = hosts.reduce((best, host) => (lead(host, best) > 0 ? host : best));
  planRebuildRecord(context, round, {
    seed,
    source: SALVAGE,
    revisionBump: MIN_REVISION_BUMP,
    change: { revisionBumps: (context.record?.revisionBumps ?? 0) + MIN_REVISION_BUMP },
    summary: `record the recovery from ${hosts.length > 1 ? 'the surviving member with the newest Raft log' : seed.name}`,
    after: [],
  });
  return round;
}

function survivorsOf(context: PlanContext): string[] {
  const { observed, record, uid } = context;
  const isMidway = isRestoring(context) && !record?.etcdClusterId;
  const holders = Object.entries(observed.hosts)
    .filter(
      ([, state]) =>
        (holdsOurData(context, state) && damageOn(state)?.kind !== 'unreadable') ||
        (isMidway && state.record?.uid === uid && state.staged?.source === SALVAGE),
    )
    .map(([name]) => name);
  // A learner may have only a part of the data.
  const voters = holders.filter((name) => record?.voters.some((voter) => voter.name === name));
  return voters.length > 0 ? voters : holders;
}

function checkRecovery(context: PlanContext, survivors: string[], chosen: string[]): Refusal | undefined {
  const { observed, site, members } = context;
  if (isBootstrapping(context) || survivors.length === 0) {
    const message = `the etcd data of cluster ${site.name} was not found on any reachable host`;
    return { code: 'data-lost', message, fix: `Make the host of an etcd member reachable. ${RESTORE_ADVICE}` };
  }
  const stranger = chosen.find((name) => !survivors.includes(name));
  if (stranger !== undefined) {
    const message = `${stranger} is not a reachable etcd member with usable data`;
    return { code: 'no-such-host', message, fix: `Set --member to one of ${survivors.join(', ')}.` };
  }
  const split = checkAgreement(observed, members);
  if (split && chosen.length === 0) return split;
  const suspect = members.find(({ name, damage }) => damage && survivors.includes(name));
  if (suspect && !observed.etcd && chosen.length === 0 && survivors.length > 1) {
    const message = `the data of ${suspect.name} ${DAMAGE.differs}, and etcd has no quorum to decide which data is correct`;
    return { code: 'members-differ', message, fix: MEMBER_CHOICE };
  }
  const isAloneAndCorrupt = observed.etcd?.alarms.includes('CORRUPT') === true && members.length === 1;
  const isOverruled = chosen.length > 0 && (split !== undefined || isAloneAndCorrupt);
  if (!isOverruled && survivors.some((name) => observed.hosts[name]?.units.etcd?.healthy)) {
    const fix = isAloneAndCorrupt
      ? MEMBER_CHOICE
      : 'Use garboard apply: it repairs and replaces members while a quorum remains.';
    return { code: 'has-quorum', message: 'etcd has a quorum, so there is nothing to recover', fix };
  }
  const unlisted = (chosen.length > 0 ? chosen : survivors).filter(
    (name) => !site.hosts.some((host) => host.name === name && isEtcd(host)),
  );
  if (unlisted.length === 0) return undefined;
  const message = `${unlisted.join(', ')} may have the newest data, but the site file does not list it with the etcd role`;
  return {
    code: 'survivor-unlisted',
    message,
    fix: 'Keep every surviving member in the site file until etcd is recovered.',
  };
}

function planSalvage(context: PlanContext, round: RoundBuilder, hosts: LiveHost[]): Round {
  round.warnings.push(`Writes that ${namesOf(hosts)} never received are lost.`);
  if (!checkMajority(context) && !context.observed.etcd)
    round.warnings.push(
      'Enough etcd members are reachable for a quorum. Try garboard apply first, which loses nothing.',
    );
  // All stop first: a member that runs could still pass something on.
  // One that cannot read its data passes nothing on, and only its exits show that.
  const runs = ({ state }: LiveHost): unknown =>
    holdsOurData(context, state) && state.units.etcd?.enabled && damageOn(state)?.kind !== 'unreadable';
  const stopped = context.live
    .filter((host) => hosts.includes(host) || runs(host))
    .map(({ name }) => round.add(stopStep('stop:etcd', name, ['etcd'])));
  for (const { name } of hosts) {
    const summary = "take a snapshot from a copy of the member's data";
    round.add({ verb: 'salvage', host: name, summary, action: { kind: 'salvage-etcd' }, needs: stopped });
  }
  return round;
}
