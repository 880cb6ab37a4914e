import type { HostState } from '../cluster/observed.ts';
import { SAFETY_BACKUPS, SNAPSHOTS } from '../cluster/paths.ts';
import { isControlPlane } from '../cluster/roles.ts';
import { isoTime } from '../cluster/time.ts';
import type { DesiredHost } from '../render/desired.ts';
import { checkAgreement } from './agreement.ts';
import { diffFiles, missingToolsOf, planFiles } from './prepare-host.ts';
import { RoundBuilder, type StepDraft, type StepId } from './round-builder.ts';
import { type Departure, holdsFormerData, isIntact, type LiveHost, servesApi, type Situation } from './situation.ts';
import type { Stage } from './stage.ts';
import { count } from './words.ts';

const COPIES = 2;

/** A whole backup, not a bare snapshot, so that `restore` can take it. A second control-plane host gets a copy. */
export function planSafetyBackup(situation: Situation, round: RoundBuilder, label: string, needs: StepId[]): StepId {
  const [keeper, ...others] = keepersOf(situation);
  const file = fileNameOf(situation, label);
  const copies = keeper ? others.slice(0, COPIES - 1).map(({ name }) => copyDraft(keeper.name, name, [file])) : [];
  return round.addInOrder([{ ...backupDraft(keeper?.name ?? null, file), needs }, ...copies]);
}

/** Of the cluster that a restore is about to replace, if any member of its etcd answers. Any part of it may be broken. */
export function planLastCopy(situation: Situation, stage: Stage, round: RoundBuilder): StepId {
  const { observed, members } = situation;
  const label = 'before-restore';
  const isSound = !checkAgreement(observed, members) && !observed.cluster?.isRebuilt && observed.etcd;
  const keeper = keepersOf(situation).find(
    (host) => isIntact(host.state) && !missingToolsOf(situation, host).includes('age'),
  );
  if (isSound && keeper) return round.add(backupDraft(keeper.name, fileNameOf(situation, label)));

  const merit = (name: string, state: HostState): number =>
    2 * Number(members.some((member) => member.name === name && member.healthy)) + Number(isIntact(state));
  const [name] =
    Object.entries(observed.hosts)
      .filter(([, each]) => each.units.etcd?.healthy && !holdsFormerData(situation.record, each))
      .sort((a, b) => merit(...b) - merit(...a))[0] ?? [];
  if (!name) return undefined;
  // A snapshot needs etcdctl and its certificate, which may have been deleted or have expired.
  const host = observed.hasKeys && situation.live.find((each) => each.name === name);
  const repairs = host ? planRepairs(situation, stage(host), host, round) : [];
  return round.add({ ...snapshotDraft('snapshot', name, label), needs: repairs });
}

function planRepairs(situation: Situation, desired: DesiredHost, host: LiveHost, round: RoundBuilder): StepId[] {
  const changes = diffFiles(desired, host.state.files, situation);
  const isBroken = [...changes.values()].some(({ reason }) => ['edited', 'deleted', 'expired'].includes(reason));
  return isBroken ? planFiles(host, desired, changes, round) : [];
}

/** A host that leaves the control plane loses its safety backups with the keys, so hosts that stay get them first. */
export function backupHandOverDrafts(situation: Situation, departures: Departure[]): StepDraft[] {
  const staying = keepersOf(situation).filter(situation.inScope);
  const holds = new Map(staying.map(({ name, state }) => [name, new Set(state.safetyBackups)]));
  return departures
    .filter(({ lostRoles }) => lostRoles.includes('control-plane'))
    .flatMap(({ host, state }) =>
      [...holds].flatMap(([name, own]) => {
        const copiesOf = (file: string): number => [...holds.values()].filter((files) => files.has(file)).length;
        const files = (state?.safetyBackups ?? []).filter((file) => !own.has(file) && copiesOf(file) < COPIES).sort();
        for (const file of files) own.add(file);
        return files.length > 0 ? copyDraft(host.name, name, files) : [];
      }),
    );
}

export const snapshotDraft = (verb: string, host: string, label: string): StepDraft => ({
  verb,
  host,
  summary: `save an etcd snapshot in ${SNAPSHOTS}`,
  action: { kind: 'snapshot', label },
});

const backupDraft = (host: string | null, file: string): StepDraft => ({
  verb: 'backup',
  host,
  summary: `save a backup in ${SAFETY_BACKUPS}`,
  action: { kind: 'save-backup', file },
});

const copyDraft = (from: string, host: string, files: string[]): StepDraft => ({
  verb: `copy-backups-of-${from}`,
  host,
  summary: `copy ${count(files.length, 'backup')} from ${from} to ${SAFETY_BACKUPS}`,
  action: { kind: 'copy-backups', from, files },
});

const fileNameOf = ({ observed }: Situation, label: string): string =>
  `${isoTime(observed.now).replace(/[-:]|\.\d+/g, '')}-${label}.backup`;

const keepersOf = ({ live, keys, members }: Situation): LiveHost[] =>
  live.filter(
    (host) =>
      isControlPlane(host) &&
      servesApi(host.state) &&
      host.state.keysDigest === keys.all &&
      !members.some(({ name, damage }) => name === host.name && damage),
  );
