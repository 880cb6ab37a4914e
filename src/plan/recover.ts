import { namesOf } from '../cluster/compare.ts';
import { type Observed, SALVAGE } from '../cluster/observed.ts';
import { isEtcd } from '../cluster/roles.ts';
import { checkReadable, RESTORE_ADVICE } from './cluster-checks.ts';
import { checkMajority } from './etcd-start.ts';
import { stopDraft } from './out-of-service.ts';
import { checkRebuild, continueRebuild, LEAST_REVISION_BUMP, planRebuildRecord } from './rebuild.ts';
import { RoundBuilder } from './round-builder.ts';
import {
  holdsOurData,
  isFounding,
  isRestoring,
  type LiveHost,
  type Request,
  type Situation,
  situationOf,
} from './situation.ts';
import { checkSettingChanges } from './setting-changes.ts';
import { stageOf } from './stage.ts';
import type { Refusal, Round } from './step.ts';

/** Takes a snapshot of every survivor, and rebuilds etcd from the one that has most. */
export function planRecoveryRound(request: Request, observed: Observed): Round {
  const round = new RoundBuilder();
  round.refusals.push(...checkReadable(observed, request.release));
  if (round.isBlocked) return round;
  const continued = continueRebuild(request, observed, SALVAGE);
  if (continued) return continued;

  const situation = situationOf(request, observed);
  const stage = stageOf(situation);
  const survivors = survivorsOf(situation);
  const objection = checkRecovery(situation, survivors);
  if (objection) round.refuse(objection);
  else checkRebuild(situation, stage, round);
  if (!round.isBlocked) checkSettingChanges(situation, stage, round);
  if (round.isBlocked) return round;
  const hosts = situation.live.filter(({ name }) => survivors.includes(name));
  const unsalvaged = hosts.filter(({ state }) => state.staged?.source !== SALVAGE || state.units.etcd?.active);
  if (unsalvaged.length > 0) return planSalvage(situation, round, unsalvaged);

  const revisionOf = ({ state }: LiveHost): number => state.staged?.revision ?? 0;
  const seed = hosts.reduce((best, host) => (revisionOf(host) > revisionOf(best) ? host : best));
  planRebuildRecord(situation, stage, round, {
    seed,
    source: SALVAGE,
    revisionBump: LEAST_REVISION_BUMP,
    change: { revisionBumps: (situation.record?.revisionBumps ?? 0) + LEAST_REVISION_BUMP },
    summary: `record the recovery from ${hosts.length > 1 ? 'the survivor that has most' : seed.name}`,
    after: [],
  });
  return round;
}

function survivorsOf(situation: Situation): string[] {
  const { observed, record, uid } = situation;
  const isMidway = isRestoring(situation) && !record?.etcdClusterId;
  const holders = Object.entries(observed.hosts)
    .filter(
      ([, state]) =>
        holdsOurData(situation, state) || (isMidway && state.record?.uid === uid && state.staged?.source === SALVAGE),
    )
    .map(([name]) => name);
  // A learner may have only a part of the data.
  const voters = holders.filter((name) => record?.voters.some((voter) => voter.name === name));
  return voters.length > 0 ? voters : holders;
}

function checkRecovery(situation: Situation, survivors: string[]): Refusal | undefined {
  const { observed, site } = situation;
  if (isFounding(situation) || survivors.length === 0) {
    const message = `no host that answered has the etcd data of ${site.name}`;
    return { code: 'data-lost', message, fix: `Bring back a member. ${RESTORE_ADVICE}` };
  }
  if (survivors.some((name) => observed.hosts[name]?.units.etcd?.healthy)) {
    const fix = 'Use garboard apply: it repairs and replaces members while a quorum remains.';
    return { code: 'has-quorum', message: 'etcd has a quorum, so there is nothing to recover', fix };
  }
  const unlisted = survivors.filter((name) => !site.hosts.some((host) => host.name === name && isEtcd(host)));
  if (unlisted.length === 0) return undefined;
  const message = `${unlisted.join(', ')} may have the newest data, but the site file does not list that as etcd`;
  return { code: 'survivor-unlisted', message, fix: 'Keep every survivor in the file until etcd is recovered.' };
}

function planSalvage(situation: Situation, round: RoundBuilder, hosts: LiveHost[]): Round {
  round.warnings.push(`Writes that ${namesOf(hosts)} never received are lost.`);
  if (!checkMajority(situation))
    round.warnings.push('Enough members answer for a quorum. Try garboard apply first, which loses nothing.');
  // All stop first: a member that runs could still pass something on.
  const stopped = hosts.map(({ name }) => round.add(stopDraft('stop:etcd', name, ['etcd'])));
  for (const { name } of hosts) {
    const summary = "take a snapshot from a copy of the member's data";
    round.add({ verb: 'salvage', host: name, summary, action: { kind: 'salvage-etcd' }, needs: stopped });
  }
  return round;
}
