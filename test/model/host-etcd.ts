import { Readable } from 'node:stream';
import { SALVAGE, type StagedSnapshot } from '../../src/cluster/observed.ts';
import { SAFETY_BACKUPS } from '../../src/cluster/paths.ts';
import type { EtcdMethods } from '../../src/host/etcd-methods.ts';
import type { EtcdRestore, HostTarget } from '../../src/host/host.ts';
import { BACKUPS } from '../../src/schema/default-folders.ts';
import { hasGoodBackup, ownBackupsOf, runBackup, type SavedBackup, snapshotOf, takeBackup } from './backups.ts';
import type { Datacenter } from './datacenter.ts';
import { EtcdCluster } from './etcd.ts';
import { answers, changeData, changeUnit, exists, failed, type Machine, PANICS, running } from './machine.ts';
import { restoredPods } from './pods.ts';
import type { Session } from './session.ts';
import { endOf, etcdAdmits, PATHS } from './tls.ts';

const DEFRAGMENT_MS = 2000;

type Change = (call: string, work: (machine: Machine) => void) => Promise<void>;

/** Each method does what its namesake in `etcd.sh`, `raft-log.sh` or `backup.sh` does. */
export function etcdMethods(session: Session, target: HostTarget, change: Change): EtcdMethods {
  const { datacenter } = session;
  return {
    makeBackup: (sink) =>
      session.read(target, (machine) => void sink.end(JSON.stringify(takeBackup(datacenter, machine)))),
    listBackups: (folders) =>
      session.read(target, ({ scheduledBackups, backups }) =>
        [...scheduledBackups, ...backups.map((each) => ({ ...each, folder: SAFETY_BACKUPS }))]
          .filter(({ folder }) => folders.includes(folder))
          .map(({ folder, name, size, encrypted }) => ({ folder, name, size, encrypted })),
      ),
    // The model's backups are no archives, and it has no S3. test/integration reads real ones.
    readFile: () => Readable.from([]),
    listS3Backups: () => session.read(target, () => []),
    readS3Backup: () => Readable.from([]),
    tryBackup: (digest, tolerates) =>
      change('tryBackup', (machine) => {
        try {
          runBackup(datacenter, machine);
        } catch (error) {
          if (tolerates !== 'failure' && !(tolerates === 'no-room' && machine.backupStatus?.noRoom)) throw error;
        }
        machine.triedBackupTarget = digest;
      }),
    ensureBackup: () =>
      change('ensureBackup', (machine) => {
        if (!hasGoodBackup(machine)) runBackup(datacenter, machine);
      }),
    deleteDefaultBackups: () =>
      change('deleteBackups', (machine) => {
        const own = ownBackupsOf(machine).filter(({ folder }) => folder === BACKUPS);
        if (own.length > 0 && !datacenter.machines.some((each) => each !== machine && each.keys && hasGoodBackup(each)))
          throw new Error(`the backups of ${machine.label} were deleted while no other host had a good one`);
        if (machine.units['garboard-backup'])
          changeUnit(machine, 'garboard-backup', { process: undefined, enabled: false });
        machine.scheduledBackups = machine.scheduledBackups.filter((each) => !own.includes(each));
        Object.assign(machine, { backupStatus: undefined, triedBackupTarget: undefined });
      }),
    saveSafetyBackup: (name) =>
      change('saveBackup', (machine) => {
        const [backup, snapshot] = takeBackup(datacenter, machine);
        keep(machine, { ...backup, name, label: name.replace(/^\w+-|\.backup$/g, '') });
        datacenter.lastSaved = snapshot;
      }),
    readSafetyBackup: (name) =>
      session.read(target, (machine) => {
        const saved = machine.backups.find((each) => each.name === name);
        if (!saved) throw failed(machine, 'stat: no such file');
        return { ...saved.snapshot, saved };
      }),
    storeSafetyBackup: (_name, backup) => change('storeBackup', (machine) => keep(machine, backup.saved)),
    saveSnapshot: (label) =>
      change('saveSnapshot', (machine) => {
        requireEtcdctl(machine, session.now());
        datacenter.lastSaved = snapshotOf(datacenter, machine);
        machine.snapshots = [...machine.snapshots, label];
      }),
    async stageSnapshot(snapshot) {
      let text = '';
      for await (const chunk of snapshot.read()) text += chunk.toString();
      await change('stageSnapshot', (machine) => {
        machine.staged = { source: snapshot.sha256, snapshot: JSON.parse(text) };
      });
    },
    salvageEtcd: () =>
      change('salvageEtcd', (machine) => {
        machine.staged = undefined;
        requireProgram(machine, 'etcd');
        if (machine.data?.damaged) throw failed(machine, PANICS.damaged);
        machine.staged = { source: SALVAGE, snapshot: snapshotOf(datacenter, machine) };
        datacenter.survivors = datacenter.machines
          .filter((each) => answers(each) && each.data?.altered === machine.data?.altered && !each.data?.damaged)
          .map(({ label }) => label);
        changeData(machine, { salvaged: !machine.units.etcd?.process });
      }),
    restoreEtcd: (restore) => change('restoreEtcd', (machine) => restoreEtcd(datacenter, machine, restore)),
    compactEtcd: () => change('compact etcd', (machine) => shrink(datacenter, machine, 'compact')),
    async defragmentEtcd() {
      await change('defragment etcd', (machine) => shrink(datacenter, machine, 'defragment'));
      await session.sleep(DEFRAGMENT_MS);
    },
    async padRaftLog(entries) {
      let position = { applied: 0, snapshot: 0 };
      await change('padRaftLog', (machine) => {
        const cluster = datacenter.clusters.find(({ connected }) => connected.has(machine));
        if (!cluster) throw failed(machine, 'curl: (28) Operation timed out');
        cluster.padLog(entries);
        position = { applied: cluster.raftIndex, snapshot: cluster.connected.get(machine)?.snapshotIndex ?? 0 };
      });
      return position;
    },
  };
}

function keep(machine: Machine, backup: SavedBackup): void {
  machine.backups = [...machine.backups.filter(({ name }) => name !== backup.name), backup];
}

export function stagedSnapshotOf({ staged, data }: Machine): StagedSnapshot | undefined {
  if (staged?.source !== SALVAGE) return staged && { source: staged.source, revision: 0 };
  return !data || data.salvaged ? { source: SALVAGE, revision: staged.snapshot.revision, term: 1 } : undefined;
}

function requireProgram(machine: Machine, name: string): void {
  if (!exists(machine.files, `/usr/local/bin/${name}`)) throw failed(machine, `${name}: no such file`);
}

function requireEtcdctl(machine: Machine, now: number): void {
  requireProgram(machine, 'etcdctl');
  if (!running(machine, 'etcd', now) || !etcdAdmits(machine, endOf(machine.files, PATHS.etcdctl, PATHS.etcdCa), now))
    throw failed(machine, 'etcdctl: context deadline exceeded');
}

function restoreEtcd(datacenter: Datacenter, machine: Machine, { source, token, revisionBump }: EtcdRestore): void {
  const { staged, ip } = machine;
  if (staged?.source !== source || machine.data) throw failed(machine, '');
  requireProgram(machine, 'etcdutl');
  const { revision } = staged.snapshot;
  const api = { ...staged.snapshot.api, pods: restoredPods(staged.snapshot.api.pods, datacenter.api.pods) };
  const member = { id: datacenter.newId(), name: '', ip, isLearner: false };
  // As in etcd, the same token and address give the same cluster ID.
  const cluster = new EtcdCluster(`etcd-${token}-${ip.split('.')[3]}`, [member]);
  Object.assign(cluster, { acknowledged: revision + revisionBump, api: { ...api }, restoredAt: datacenter.clock.now });
  datacenter.clusters.push(cluster);
  machine.data = {
    clusterId: cluster.id,
    memberId: member.id,
    writes: cluster.acknowledged,
    api,
    altered: staged.snapshot.altered,
  };
  machine.staged = undefined;
}

function shrink(datacenter: Datacenter, machine: Machine, operation: 'compact' | 'defragment'): void {
  const { now } = datacenter.clock;
  requireEtcdctl(machine, now);
  const cluster = datacenter.clusters.find(({ connected }) => connected.has(machine));
  const [member, process] = [cluster?.connected.get(machine), machine.units.etcd?.process];
  if (!cluster || !member || !process) throw failed(machine, 'etcdctl: context deadline exceeded');
  if (operation === 'compact') cluster.hasOldRevisions = false;
  if (operation === 'defragment') {
    member.isFull &&= cluster.hasOldRevisions;
    // It serves nobody meanwhile.
    machine.busyUntil = now + DEFRAGMENT_MS;
    changeUnit(machine, 'etcd', { process: { ...process, readyAt: machine.busyUntil } });
  }
}
