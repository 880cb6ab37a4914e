import type { KeyFingerprints } from '../../cluster/keys.ts';
import type { Observed } from '../../cluster/observed.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import { isControlPlane, isEtcd } from '../../schema/roles.ts';
import { same } from '../../util/compare.ts';
import { isoTime } from '../../util/time.ts';
import { compareMinors, movedBetween } from '../../versions/upgrade-path.ts';
import { checkReadable } from '../checks/cluster-checks.ts';
import { checkRoom } from '../checks/quota.ts';
import { checkSettingChanges } from '../checks/setting-changes.ts';
import { type LiveHost, planContextOf, type Request } from '../core/context.ts';
import { RoundBuilder } from '../core/round-builder.ts';
import type { Refusal, Round } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';
import type { Planner } from '../forecast.ts';
import { planDisks } from '../hosts/disks.ts';
import { planLastCopy } from '../hosts/safety-backup.ts';
import { checkRebuild, continueRebuild, MIN_REVISION_BUMP, planRebuildRecord } from './rebuild.ts';

/** What the planner may know of a backup. */
export interface BackupFacts {
  uid: string;
  name: string;
  created: number;
  record: ClusterRecord;
  /** Of its snapshot. */
  digest: string;
  size: number;
}

/** More than etcd sustains under Kubernetes. */
const WRITES_PER_SECOND = 2000;

export function restorePlanner(backup: BackupFacts): Planner {
  return (request, observed) => {
    const round = new RoundBuilder();
    round.refusals.push(...checkReadable(observed, request.release), ...checkOrigin(request, observed, backup));
    if (round.isBlocked) return round;
    return continueRebuild(request, observed, backup.digest) ?? beginRestore(request, observed, backup, round);
  };
}

function checkOrigin({ site, allow }: Request, { cluster, rememberedUid }: Observed, backup: BackupFacts): Refusal[] {
  const origin = `the backup is of the cluster ${backup.name} (${backup.uid})`;
  if (cluster && cluster.uid !== backup.uid) {
    const fix = 'Use a backup of this cluster. To restore the other cluster on these hosts, reset them first.';
    return [
      { code: 'foreign-backup', message: `${origin}, but these hosts run ${cluster.name} (${cluster.uid})`, fix },
    ];
  }
  if (cluster?.record) return [];
  if (backup.name !== site.name) {
    const fix = 'Check both files. To rename the cluster, restore it under its own name first.';
    return [{ code: 'foreign-backup', message: `${origin}, but the site file is for ${site.name}`, fix }];
  }
  if (cluster || !rememberedUid || rememberedUid === backup.uid) return [];
  const message = `${origin}, but local state has a different cluster with that name (${rememberedUid})`;
  return unlessAllowed('new-cluster', allow, message, 'Check that this is the right backup.');
}

function beginRestore(request: Request, observed: Observed, backup: BackupFacts, round: RoundBuilder): Round {
  const today = observed.cluster?.record;
  const record = today ?? {
    ...recordAmongWhatIsLeft(observed, backup.record),
    keys: request.keysAhead?.rebuilt ?? backup.record.keys,
    // One that was never used, since a rotation after the backup may have shut out the identities of its time.
    certificateSerial: Math.floor(observed.now / 1000),
  };
  const cluster = {
    ...observed.cluster,
    uid: backup.uid,
    name: today ? (observed.cluster?.name ?? '') : backup.name,
    record,
  };
  const context = planContextOf(request, { ...observed, cluster, hasKeys: true, etcd: undefined, api: undefined });
  checkRebuild(context, round);
  round.refusals.push(...checkRoom(request.site, "the backup's database", backup.size));
  if (!round.isBlocked) checkSettingChanges(context, round, backup.record);
  if (round.isOpen) planDisks(context, round);
  const merit = (host: LiveHost): number => Number(isControlPlane(host)) + 2 * Number(host.state.record !== undefined);
  const [seed] = context.live.filter(isEtcd).sort((a, b) => merit(b) - merit(a));
  if (!round.isOpen || !seed) return round;

  const { versions, upgrade, revisionBumps: bumpsThen = 0 } = backup.record;
  round.warnings.push(`Every change since ${isoTime(backup.created)} is lost.`);
  const moved = movedBetween(
    versions,
    planContextOf(request, { ...observed, cluster: { ...cluster, record: backup.record } }).target,
  );
  if (moved.length > 0) {
    const list = moved.map((component) => `${component} ${versions[component]}`).join(', ');
    round.warnings.push(
      `The cluster will run ${list}, as it did when the backup was made. Set versions in the site file to match, or the next apply changes them.`,
    );
  }
  const present = planContextOf(request, observed);
  if (compareMinors(versions.containerd, '2.0') < 0 && compareMinors(present.versions.containerd, '2.0') >= 0)
    round.warnings.push(
      `containerd goes back to ${versions.containerd}, which ends the containers that ${present.versions.containerd} started. Their pods restart, with no drain.`,
    );
  const saved = planLastCopy(present, round);
  const staged = round.addInOrder([
    seed.state.staged?.source !== backup.digest && {
      verb: 'send-snapshot',
      host: seed.name,
      summary: "copy the backup's snapshot to the host",
      action: { kind: 'stage-snapshot', source: backup.digest },
    },
  ]);
  // Clients have seen all that was written since the backup, and every bump since.
  const seconds = Math.max(0, Math.ceil((observed.now - backup.created) / 1000));
  const revisionBump =
    MIN_REVISION_BUMP + WRITES_PER_SECOND * seconds + Math.max(0, (record.revisionBumps ?? 0) - bumpsThen);
  // A rotation belongs to the record whose keys go on.
  const signers = ({ cluster, serviceAccount, standby }: KeyFingerprints): unknown => ({
    cluster,
    serviceAccount,
    standby,
  });
  const hasTheKeys = ({ keys }: ClusterRecord): boolean =>
    same(signers(keys), signers(request.keysAhead?.rebuilt ?? keys));
  const { rotation } = [today ?? backup.record, backup.record].find(hasTheKeys) ?? {};
  if (!hasTheKeys(backup.record))
    round.warnings.push('The keys were rotated after this backup was made. The cluster keeps the newer ones.');
  planRebuildRecord(context, round, {
    seed,
    source: backup.digest,
    revisionBump,
    change: {
      versions,
      upgrade,
      revisionBumps: bumpsThen + revisionBump,
      // Every key stays readable, and a later rotation retires them all.
      rotation: rotation?.what === 'encryption-key' ? undefined : rotation,
    },
    summary: 'record the restore',
    after: [saved, staged],
  });
  return round;
}

/** A host that has been wiped has nothing left to remove, unless it may still run at its former address. */
function recordAmongWhatIsLeft({ hosts, unreachableAtFormerAddress }: Observed, record: ClusterRecord): ClusterRecord {
  const isWiped = (name: string): boolean =>
    hosts[name] !== undefined && hosts[name].record === undefined && !unreachableAtFormerAddress?.includes(name);
  return { ...record, hosts: record.hosts.filter(({ name }) => !isWiped(name)) };
}
