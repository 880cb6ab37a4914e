import type { HostState } from '../../cluster/observed.ts';
import { SAFETY_BACKUPS, SNAPSHOTS } from '../../cluster/paths.ts';
import { canEncryptBackups } from '../../components/index.ts';
import type { DesiredHost } from '../../render/desired.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { isoTime } from '../../util/time.ts';
import { count } from '../../util/words.ts';
import { checkAgreement } from '../core/agreement.ts';
import {
  type Departure,
  holdsFormerData,
  isIntact,
  type LiveHost,
  type PlanContext,
  servesApi,
} from '../core/context.ts';
import { RoundBuilder, type StepId, type StepSpec } from '../core/round-builder.ts';
import { desiredStateOf } from './desired-state.ts';
import { diffFiles, planFiles } from './prepare-host.ts';

const COPIES = 2;

/** A whole backup, not a bare snapshot, so that `restore` can take it. A second control-plane host gets a copy. */
export function planSafetyBackup(context: PlanContext, round: RoundBuilder, label: string, needs: StepId[]): StepId {
  const [keeper, ...others] = keepersOf(context);
  const file = fileNameOf(context, label);
  const copies = keeper ? others.slice(0, COPIES - 1).map(({ name }) => copyStep(keeper.name, name, [file])) : [];
  return round.addInOrder([{ ...backupStep(keeper?.name ?? null, file), needs }, ...copies]);
}

/** Of the cluster that a restore is about to replace, if any etcd member is reachable. Any part may be broken. */
export function planLastCopy(context: PlanContext, round: RoundBuilder): StepId {
  const { observed, members } = context;
  const label = 'before-restore';
  const isSound = !checkAgreement(observed, members) && !observed.cluster?.isRebuilt && observed.etcd;
  const isEncrypted = (context.site.backup?.recipients.length ?? 0) > 0;
  const keeper = keepersOf(context).find(({ state }) => isIntact(state) && (!isEncrypted || canEncryptBackups(state)));
  if (isSound && keeper) return round.add(backupStep(keeper.name, fileNameOf(context, label)));

  const merit = (name: string, state: HostState): number =>
    2 * Number(members.some((member) => member.name === name && member.healthy)) + Number(isIntact(state));
  const [name] =
    Object.entries(observed.hosts)
      .filter(([, each]) => each.units.etcd?.healthy && !holdsFormerData(context.record, each))
      .sort((a, b) => merit(...b) - merit(...a))[0] ?? [];
  if (!name) return undefined;
  // A snapshot needs etcdctl and its certificate, which may have been deleted or have expired.
  const host = observed.hasKeys && context.live.find((each) => each.name === name);
  const repairs = host ? planRepairs(context, desiredStateOf(context)(host), host, round) : [];
  return round.add({ ...snapshotStep('snapshot', name, label), needs: repairs });
}

function planRepairs(context: PlanContext, desired: DesiredHost, host: LiveHost, round: RoundBuilder): StepId[] {
  const changes = diffFiles(desired, host.state.files, context);
  const isBroken = [...changes.values()].some(({ reason }) => ['edited', 'deleted', 'expired'].includes(reason));
  return isBroken ? planFiles(host, desired, changes, round) : [];
}

/** A host that leaves the control plane loses its safety backups with the keys, so hosts that stay get them first. */
export function backupHandOverSteps(context: PlanContext, departures: Departure[]): StepSpec[] {
  const staying = keepersOf(context).filter(context.inScope);
  const holds = new Map(staying.map(({ name, state }) => [name, new Set(state.safetyBackups)]));
  return departures
    .filter(({ lostRoles }) => lostRoles.includes('control-plane'))
    .flatMap(({ host, state }) =>
      [...holds].flatMap(([name, own]) => {
        const copiesOf = (file: string): number => [...holds.values()].filter((files) => files.has(file)).length;
        const files = (state?.safetyBackups ?? []).filter((file) => !own.has(file) && copiesOf(file) < COPIES).sort();
        for (const file of files) own.add(file);
        return files.length > 0 ? copyStep(host.name, name, files) : [];
      }),
    );
}

export const snapshotStep = (verb: string, host: string, label: string): StepSpec => ({
  verb,
  host,
  summary: `save an etcd snapshot in ${SNAPSHOTS}`,
  action: { kind: 'snapshot', label },
});

const backupStep = (host: string | null, file: string): StepSpec => ({
  verb: 'backup',
  host,
  summary: `save a backup in ${SAFETY_BACKUPS}`,
  action: { kind: 'save-backup', file },
});

const copyStep = (from: string, host: string, files: string[]): StepSpec => ({
  verb: `copy-backups-of-${from}`,
  host,
  summary: `copy ${count(files.length, 'backup')} from ${from} to ${SAFETY_BACKUPS}`,
  action: { kind: 'copy-backups', from, files },
});

const fileNameOf = ({ observed }: PlanContext, label: string): string =>
  `${isoTime(observed.now).replace(/[-:]|\.\d+/g, '')}-${label}.backup`;

export const keepersOf = ({ live, keys, members }: PlanContext): LiveHost[] =>
  live.filter(
    (host) =>
      isControlPlane(host) &&
      servesApi(host.state) &&
      host.state.keysDigest === keys.all &&
      !members.some(({ name, damage }) => name === host.name && damage),
  );
