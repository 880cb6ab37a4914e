import { SAFETY_BACKUPS, SNAPSHOTS } from '../cluster/paths.ts';
import type { RoundBuilder, StepDraft, StepId } from './round-builder.ts';
import { isIntact, type LiveHost, type Situation, servesApi } from './situation.ts';

/** A whole backup, not a bare snapshot, so that `restore` can take it. */
export function planSafetyBackup(situation: Situation, round: RoundBuilder, label: string, needs: StepId[]): string {
  return round.add({
    verb: 'backup',
    host: keeperOf(situation)?.name ?? null,
    summary: `save a backup in ${SAFETY_BACKUPS}`,
    action: { kind: 'save-backup', label },
    needs,
  });
}

/** Of the cluster that a restore is about to replace, if its etcd answers. Any part of it may be broken. */
export function planLastCopy(situation: Situation, round: RoundBuilder): StepId {
  const label = 'before-restore';
  if (!situation.observed.etcd) return undefined;
  const keeper = keeperOf(situation);
  if (keeper && isIntact(keeper.state)) return planSafetyBackup(situation, round, label, []);
  const member = situation.members.find(({ name, healthy }) => healthy && isIntact(situation.observed.hosts[name]));
  if (member) return round.add(snapshotDraft('snapshot', member.name, label));
  return void round.warnings.push('No member can save a snapshot first. Their data is moved aside all the same.');
}

export const snapshotDraft = (verb: string, host: string, label: string): StepDraft => ({
  verb,
  host,
  summary: `save an etcd snapshot in ${SNAPSHOTS}`,
  action: { kind: 'snapshot', label },
});

const keeperOf = ({ live, keys }: Situation): LiveHost | undefined =>
  live.find(({ state }) => servesApi(state) && state.keysDigest === keys.all);
