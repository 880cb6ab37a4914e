import type { Writable } from 'node:stream';
import type { Artifact } from '../artifacts/cache.ts';
import type { FoundKeyFiles, Installation } from '../cluster/adoption.ts';
import type { S3Object } from '../cluster/daemon/backup.ts';
import type { Disk } from '../cluster/disks.ts';
import type { ClusterKeys } from '../cluster/keys.ts';
import type { HostState, NetworkPath } from '../cluster/observed.ts';
import type { PackageManager } from '../cluster/packages.ts';
import type { HostRecord } from '../cluster/record.ts';
import type { BrickHealth, StorageOperation } from '../cluster/storage.ts';
import type { UnitName } from '../cluster/units.ts';
import type { CleanHost, ConfigureHost, Tolerance } from '../plan/core/step.ts';
import type { DesiredFile, DesiredImage } from '../render/desired.ts';
import type { SshTarget } from '../ssh/target.ts';

export interface HostTarget {
  name: string;
  ip: string;
  apiPort: number;
  disks?: Disk[];
  ssh: SshTarget;
  /** For a host that joined by script: the control-plane hosts through which to look for it, in order. */
  via?: () => HostTarget[];
}

export interface HostReport {
  state: HostState;
  keys?: ClusterKeys;
  /** From the API server's own configuration, which may be their last copy. */
  encryptionKeys?: ClusterKeys['encryption'];
}

export interface LockHolder {
  runId: string;
  operator: string;
  command: string;
  since: string;
  /** A host's daemon, which gives the lock up by itself. */
  automatic?: true;
}

export interface Lease {
  isHeld(): boolean;
  release(): Promise<void>;
  /** It keeps no process running, and taking it again would shut out whoever has taken it since. */
  isTakeOver?: true;
}

export interface FileToWrite {
  file: DesiredFile;
  /** Empty for a link. */
  text: string;
  expires?: number;
}

export interface ArtifactToPush {
  file: DesiredFile;
  artifact: Artifact;
}

export interface UnitReading {
  healthy: boolean;
  /** How often systemd has restarted it. */
  restarts: number;
}

/** A bundle's repository, or else the host's own through these proxy variables. */
export type PackageSource = { repository: Artifact } | { variables: Record<string, string> };

export interface Payload {
  size: number;
  sha256: string;
  read(): AsyncIterable<Buffer>;
}

/** Its name is the host's own text. */
export interface BackupFile {
  folder: string;
  name: string;
  size: number;
  encrypted: boolean;
}

export interface EtcdRestore {
  source: string;
  token: string;
  revisionBump: number;
}

/** What garboard can do on one host. Every change needs the lock, and does nothing once another run has it. */
export interface Host {
  /** `thorough` also asks the API with the host's credentials, and the cluster's DNS for a name. */
  inspect(thorough?: boolean): Promise<HostReport>;
  /** Returns early once the unit is healthy. */
  watchUnit(unit: UnitName, seconds: number): Promise<UnitReading>;
  /** Whether its system has installed something that only a reboot puts to use. */
  needsReboot(): Promise<boolean>;
  unitLog(unit: UnitName): Promise<string>;
  canReach(ip: string, port: number): Promise<boolean>;
  /** Whether each port is reachable, even if nothing listens on it. */
  tryPaths(paths: Omit<NetworkPath, 'isOpen'>[]): Promise<NetworkPath[]>;
  readHistory(): Promise<string>;
  /** What its daemon did by itself, in the same format. */
  readUpkeepHistory(): Promise<string>;
  /** A line for each credential that was issued. */
  readCredentials(): Promise<string>;
  /** The one change that needs no lock. Lines that it does not name stay. */
  updateCredentials(add: string[], drop: string[]): Promise<void>;
  /** On a host of the volume's pool. */
  brickHealth(volume: string): Promise<BrickHealth[]>;
  /** Logs and system state, as `diagnose.sh` prints them. */
  gather(): Promise<string>;
  /** On a control-plane host. It ends the sink. */
  makeBackup(sink: Writable): Promise<void>;
  /** It needs nothing of garboard's on the host. */
  listBackups(folders: string[]): Promise<BackupFile[]>;
  readFile(folder: string, name: string): AsyncIterable<Buffer>;
  /** On a control-plane host, with its own credentials, proxy and CAs. */
  listS3Backups(stem: string): Promise<S3Object[]>;
  readS3Backup(name: string): AsyncIterable<Buffer>;
  /** What kubeadm runs here. */
  readInstallation(): Promise<{ installation: Installation; keys: FoundKeyFiles }>;
  /** On a control-plane host of kubeadm's: the API's answer to a GET. */
  readFromApi(path: string): Promise<string>;

  /** The next call logs in anew. */
  reconnect(): Promise<void>;

  /** Returns the other holder if the lock is taken. */
  lock(holder: LockHolder): Promise<Lease | { heldBy: Partial<LockHolder> }>;

  /** `keys` are written first. Null removes them. */
  writeRecord(record: HostRecord, keys?: ClusterKeys | null): Promise<void>;
  writeHistory(text: string): Promise<void>;
  installPackages(manager: PackageManager, names: string[], from: PackageSource): Promise<void>;
  tuneKernel(gaps: string[]): Promise<void>;
  mountDisk(disk: Disk, formats: boolean): Promise<void>;
  writeFiles(files: FileToWrite[], readers: UnitName[]): Promise<void>;
  /** Sends only what the host lacks. */
  pushArtifacts(
    artifacts: ArtifactToPush[],
    readers: UnitName[],
    onBytes: (sent: number, total: number) => void,
  ): Promise<void>;
  loadImages(images: DesiredImage[]): Promise<void>;
  /** Returns the names of the images in it. */
  importArchive(archive: Payload, onBytes: (sent: number) => void): Promise<string[]>;
  runUnit(unit: UnitName, verb: 'start' | 'restart' | 'reload', digest: string): Promise<void>;
  keepInputs(unit: UnitName, digest: string, paths: string[]): Promise<void>;
  rollBack(unit: UnitName): Promise<void>;
  stopUnits(units: UnitName[], abruptly?: boolean): Promise<void>;
  /** Stops a unit that stays enabled, or starts it again. */
  pauseUnit(unit: UnitName, paused: boolean): Promise<void>;
  /** Null removes the file. */
  setEtcdBootstrap(text: string | null): Promise<void>;
  setAsideEtcdData(): Promise<void>;
  saveSnapshot(label: string): Promise<void>;
  /** On a control-plane host, which keeps the last few. It is encrypted to the site's recipients. */
  saveSafetyBackup(name: string): Promise<void>;
  readSafetyBackup(name: string): Promise<Payload>;
  storeSafetyBackup(name: string, backup: Payload): Promise<void>;
  /** Makes one backup as the schedule would, but expires none. Notes the target if that works, or fails as tolerated. */
  tryBackup(target: string, tolerates?: Tolerance): Promise<void>;
  /** Checks this host's scheduled backups, and makes one if none is good. */
  ensureBackup(): Promise<void>;
  /** Stops the schedule, and deletes what this host made for that cluster in the default folder. */
  deleteDefaultBackups(uid: string): Promise<void>;
  stageSnapshot(snapshot: Payload, onBytes: (sent: number) => void): Promise<void>;
  /** Stages a snapshot of all that this host's stopped member has, and leaves its data as it is. */
  salvageEtcd(): Promise<void>;
  /** Turns the staged snapshot into the data of a one-member cluster. */
  restoreEtcd(restore: EtcdRestore): Promise<void>;
  compactEtcd(): Promise<void>;
  defragmentEtcd(): Promise<void>;
  /** Commits entries that change no key. Returns the index that the member has applied, and that of its last Raft snapshot. */
  padRaftLog(entries: number): Promise<{ applied: number; snapshot: number }>;
  changeStorage(operation: StorageOperation): Promise<void>;
  /** If any of it fails, the host is left as it was. `files` are those of the action's changes. */
  configure(action: ConfigureHost, files: FileToWrite[]): Promise<void>;
  /** Returns the end of what the operator's command printed. After `seconds`, it is killed. */
  runCommand(command: string, seconds?: number): Promise<string>;
  /** Returns a moment before the host goes down. */
  reboot(): Promise<void>;
  /** Accepts connections on a port for a short while. Null stops that. */
  listen(port: number | null): Promise<void>;
  prune(units: UnitName[], paths: string[]): Promise<void>;
  clean(what: CleanHost): Promise<void>;

  /** Writes down what the way back needs, and holds the distribution's packages. */
  notePredecessors(): Promise<void>;
  /** Returns once garboard's unit can start in its place. */
  retirePredecessor(unit: UnitName): Promise<void>;
  /** Stops garboard's unit, puts back what its own files replaced, and starts the predecessor without waiting for it. */
  restorePredecessor(unit: UnitName, paths: string[]): Promise<void>;
  /** Takes garboard off a host whose predecessors are all back. */
  leaveToPredecessors(): Promise<void>;
  /** Deletes what was kept for the way back, and kubeadm's own files. */
  forgetPredecessors(): Promise<void>;
}
