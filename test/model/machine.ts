import type { ClusterKeys } from '../../src/cluster/keys.ts';
import type { DeprecatedApi, EtcdData, HostState } from '../../src/cluster/observed.ts';
import type { UnreadableRecord } from '../../src/cluster/read-record.ts';
import type { HostRecord } from '../../src/cluster/record.ts';
import type { UnitName } from '../../src/cluster/units.ts';
import { GarboardError } from '../../src/errors/error.ts';
import type { LockHolder } from '../../src/host/host.ts';
import type { SavedBackup, ScheduledBackup, Snapshot } from './backups.ts';
import type { Files } from './key-files.ts';
import type { ApiData } from './kubernetes.ts';
import type { Kubeadm } from './predecessors.ts';
import type { Disk } from './storage.ts';
import { accepts, PATHS } from './tls.ts';
import { readUnit, type UnitText } from './unit-text.ts';

const START_MS: Partial<Record<UnitName, number>> = { etcd: 1000, 'kube-apiserver': 1000 };

/** As etcd 3.5 prints them. */
export const PANICS = {
  damaged: 'panic: freepages: failed to get all reachable pages',
  stale: 'panic: tocommit(2841) is out of range [lastIndex(1906)]. Was the raft log corrupted, truncated, or lost?',
  differs: '{"level":"fatal","msg":"discovery failed","error":"a001 found data inconsistency with peers"}',
};

export interface Process extends UnitText {
  startedAt: number;
  readyAt: number;
  /** Why it exits each time that systemd starts it. */
  fault?: string;
  /** It runs, and does nothing. */
  hung?: boolean;
  /** The Node that a kubelet has registered, which it does only once. */
  hasRegistered?: boolean;
  /** The API servers in the configuration that a load balancer has loaded. */
  backends: string[];
  /** Those to whom a keepalived advertises. */
  peers?: string[];
  /** The files as they were at its start. */
  loaded: Files;
  version?: string;
  deprecatedApis?: DeprecatedApi[];
}

export interface Unit {
  enabled: boolean;
  process?: Process;
  started?: string;
  /** The version that last got past its start. */
  ran?: string;
  kept?: { digest: string; files: Files };
}

export interface MemberData extends EtcdData {
  /** Its revision: how many of the cluster's writes it has. */
  writes: number;
  /** What it held when it last lost touch with a leader. */
  api?: ApiData;
  /** It has not run since a snapshot was salvaged from it. */
  salvaged?: boolean;
  /** etcd cannot open it. */
  damaged?: boolean;
  /** It has lost entries that it had confirmed to this leader, who then makes it panic. */
  staleUnder?: string;
  /** It holds other values than were written. Equal texts stand for equal values. */
  altered?: string;
}

/** Fields are replaced and never changed in place, so that a shallow copy is a snapshot. */
export interface Machine {
  label: string;
  ip: string;
  otherIp?: string;
  machineId: string;
  bootId: string;
  powered: boolean;
  cutFromPeers: boolean;
  cutFromOperator: boolean;
  peerPortBlocked: boolean;
  hostKeyChanged: boolean;
  refusesLogin: boolean;
  listening: boolean;
  lock?: LockHolder;
  /** A command may outlive its run, and the next run's lock waits for it. */
  busyUntil: number;
  record?: HostRecord;
  unreadableRecord?: UnreadableRecord;
  keys?: ClusterKeys;
  history: string;
  credentials: string[];
  /** The ledger, with the condition of each file. */
  files: Files;
  /** Other people's, on a host that has a record. */
  foreignFiles: string[];
  kubeadm?: Kubeadm;
  units: Partial<Record<UnitName, Unit>>;
  missingTools: string[];
  kernelGaps: string[];
  disks?: HostState['disks'];
  storage?: Disk;
  /** Below the kubelet's threshold for evictions. */
  isShortOfDisk?: boolean;
  survey?: HostState['survey'];
  images: string[];
  bootstrap?: string;
  data?: MemberData;
  aside: MemberData[];
  snapshots: string[];
  backups: SavedBackup[];
  /** What the schedule has made, in whichever folder. */
  scheduledBackups: ScheduledBackup[];
  backupStatus?: HostState['backup'];
  triedBackupTarget?: string;
  /** Why its scheduled backups fail. */
  backupFault?: string;
  lacksBackupRoom?: boolean;
  podRanges?: string[];
  settings?: HostState['settings'];
  staged?: { source: string; snapshot: Snapshot };
  /** The operator's commands that ran here. */
  commands: string[];
  /** When it goes down, or went down, for a reboot. */
  rebootsAt?: number;
  needsReboot?: boolean;
}

export function blankMachine(label: string, ip: string, machineId: string): Machine {
  return {
    label,
    ip,
    otherIp: undefined,
    machineId,
    bootId: `boot-${machineId}`,
    powered: true,
    cutFromPeers: false,
    cutFromOperator: false,
    peerPortBlocked: false,
    hostKeyChanged: false,
    refusesLogin: false,
    listening: false,
    lock: undefined,
    busyUntil: 0,
    record: undefined,
    unreadableRecord: undefined,
    keys: undefined,
    history: '',
    credentials: [],
    files: {},
    foreignFiles: [],
    kubeadm: undefined,
    units: {},
    missingTools: ['haproxy', 'jq'],
    kernelGaps: ['br_netfilter'],
    disks: undefined,
    storage: undefined,
    survey: undefined,
    images: [],
    bootstrap: undefined,
    data: undefined,
    aside: [],
    snapshots: [],
    backups: [],
    scheduledBackups: [],
    backupStatus: undefined,
    triedBackupTarget: undefined,
    backupFault: undefined,
    lacksBackupRoom: undefined,
    podRanges: undefined,
    staged: undefined,
    commands: [],
    rebootsAt: undefined,
    needsReboot: undefined,
  };
}

export const unitPath = (unit: string): string => `/etc/systemd/system/${unit}.service`;
export const manifestPath = (unit: string): string => `/etc/kubernetes/manifests/${unit}.yaml`;
export const unitsOf = (machine: Machine) => Object.entries(machine.units) as [UnitName, Unit][];
export const answers = (machine: Machine): boolean => machine.powered && !machine.cutFromOperator;
export const linked = (a: Machine, b: Machine): boolean =>
  a.powered && b.powered && (a === b || !(a.cutFromPeers || b.cutFromPeers));

export const failed = (machine: Machine, evidence: string): GarboardError =>
  new GarboardError('command-failed', `a command on ${machine.label} exited with 1`, { evidence });

export function changeUnit(machine: Machine, name: UnitName, change: Partial<Unit>): void {
  const { enabled = false, process, started, ran, kept } = machine.units[name] ?? {};
  // Units of one shape are much quicker to read.
  machine.units = Object.assign({}, machine.units, { [name]: { enabled, process, started, ran, kept, ...change } });
}

export function changeData(machine: Machine, change: Partial<MemberData>): void {
  const { data } = machine;
  if (!data) return;
  const { writes = data.writes, api = data.api, salvaged = data.salvaged } = change;
  const { clusterId, memberId, damaged, staleUnder, altered } = data;
  machine.data = { clusterId, memberId, writes, api, salvaged, damaged, staleUnder, altered };
}

/** The process, if it is past its start and does not exit. */
export function running(machine: Machine, name: UnitName, now: number): Process | undefined {
  const process = machine.units[name]?.process;
  return process && !process.fault && !process.hung && process.readyAt <= now ? process : undefined;
}

/** False for a link whose target is gone, too. */
export function exists(files: Files, path: string): boolean {
  const file = files[path];
  if (!file || file.condition === 'deleted') return false;
  return !file.text?.startsWith('/opt/') || exists(files, file.text);
}

/** A process keeps the settings, keys and version that it was started with, whatever happens to the files. */
export function spawn(machine: Machine, name: UnitName, now: number): Process {
  const { files } = machine;
  const text = readUnit(((machine.kubeadm && files[manifestPath(name)]) ?? files[unitPath(name)])?.text ?? '');
  const missing = text.reads.find((path) => !exists(files, path));
  const cannotSign = name === 'kube-controller-manager' && !accepts(files[PATHS.signer], files[PATHS.caKey]);
  const fault =
    text.badFlag ??
    (missing && `open ${missing}: no such file`) ??
    (name === 'etcd' && machine.data?.damaged ? PANICS.damaged : undefined) ??
    (cannotSign ? 'open the signer: private key does not match public key' : undefined) ??
    (text.binds && text.binds !== machine.ip ? `cannot bind ${text.binds}` : undefined);
  const backends = name === 'garboard-haproxy' ? backendsOf(machine) : [];
  const peers = name === 'garboard-vip' ? peersOf(machine) : undefined;
  const version = files[text.program ?? '']?.text?.split('/')[4];
  return {
    startedAt: now,
    readyAt: now + (START_MS[name] ?? 0),
    fault,
    backends,
    peers,
    loaded: files,
    version,
    ...text,
  };
}

export const peersOf = ({ files }: Machine): string[] =>
  /unicast_peer \{([^}]*)/.exec(files['/etc/garboard/keepalived.conf']?.text ?? '')?.[1].match(/\S+/g) ?? [];

export function startUnit(machine: Machine, name: UnitName, now: number, change?: Partial<Unit>): void {
  const process = spawn(machine, name, now);
  changeUnit(machine, name, { process, ran: process.fault ? machine.units[name]?.ran : process.version, ...change });
  if (name === 'etcd' && machine.data?.salvaged) changeData(machine, { salvaged: false });
}

export function backendsOf(machine: Machine): string[] {
  const config = machine.files['/etc/garboard/haproxy.cfg']?.text ?? '';
  return [...new Set(config.match(/(?<=^ {2}server \S+ )\d+\.\d+\.\d+\.\d+/gm))];
}

export function stopUnits(machine: Machine, names: UnitName[]): void {
  for (const name of names) if (machine.units[name]) changeUnit(machine, name, { enabled: false, process: undefined });
}
