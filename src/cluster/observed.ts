import type { Architecture, BundledVersions, Versions } from '../versions/software.ts';
import type { AddonsState } from './addons.ts';
import type { ForeignCluster, Predecessors } from './adoption.ts';
import type { NetworkReport } from './daemon/network-daemon.ts';
import type { Disk } from './disks.ts';
import type { AppliedSettings } from './host-settings.ts';
import type { Taint } from './node-layers.ts';
import type { PackageManager } from './packages.ts';
import type { PodState } from './pods.ts';
import type { UnreadableRecord } from './read-record.ts';
import type { ClusterRecord, HostRecord } from './record.ts';
import type { Served } from './served.ts';
import type { StorageState } from './storage.ts';
import type { UnitName } from './units.ts';

/** What the hosts, etcd and the API said at one moment. It holds no secret. */
export interface Observed {
  now: number;
  /** The reachable hosts, by name: those in the site file, and those that only the record lists. */
  hosts: Record<string, HostState>;
  unreachable: Record<string, UnreachableHost>;
  /** Hosts that are to join by script, and have not yet. They are neither of the above. */
  awaited?: string[];
  /** For a host whose address changed: what answers at its former address. */
  formerAddresses: Record<string, HostState>;
  /** Those of them at whose former address nothing answers. */
  unreachableAtFormerAddress?: string[];
  cluster?: KnownCluster;
  /** Present while kubeadm runs the cluster and no host has a record. `cluster` is then as an adoption would record it. */
  foreign?: ForeignCluster;
  /** The cluster that local state holds under this site's name. */
  rememberedUid?: string;
  /** Whether the keys that the record names were found, on a host or in local state. */
  hasKeys: boolean;
  lockedVersions: Partial<Versions>;
  bundled?: BundledVersions;
  /** The version of Node.js that the artifacts have for hosts. By default, the pinned one. */
  nodejs?: string;
  /** The same for crictl, if they have it. */
  crictl?: string;
  /** The version of Helm that the lock file or the bundle has. */
  helm?: string;
  /** Present only when a quorum answered. */
  etcd?: EtcdState;
  api?: ApiState;
  /** Read only where the site or the record names any. */
  addons?: AddonsState;
  /** Why `etcd` or `api` is absent, where it was asked. */
  errors: { etcd?: string; api?: string; addons?: string };
}

export interface UnreachableHost {
  reason: string;
  hostKeyChanged: boolean;
  /** Its sshd is reachable, and refused the login. */
  refusedLogin?: boolean;
}

export interface KnownCluster {
  uid: string;
  name: string;
  /** The newest one. Absent when only workers know of the cluster. */
  record?: ClusterRecord;
  /** No host has a readable record, so this one was put together from what the hosts run. */
  isRebuilt?: true;
}

export interface HostState {
  facts: HostFacts;
  record?: HostRecord;
  /** There is a record, and it cannot be read. Such a host is never a blank one. */
  unreadableRecord?: UnreadableRecord;
  keysDigest?: string;
  /** Digests of the CA certificates here, by which a host that lost its record is known. */
  trustedAuthorities: string[];
  /** What the API server's files here name: its encryption keys, of which the first encrypts, and the digests of its token keys. */
  keysInUse?: { encryption: string[]; serviceAccounts: string[] };
  /** Where the list of garboard's files is lost: the text or link target of those that tell what runs, by path. */
  unlistedFiles?: Record<string, string>;
  /** The files that garboard owns here, by path. */
  files: Record<string, FileState>;
  /** Paths that an install would need, and that something already holds. */
  occupied: string[];
  /** During an adoption, a predecessor counts as its unit. */
  units: Partial<Record<UnitName, UnitState>>;
  predecessors?: Predecessors;
  /** Of all the tools that some component needs on some host. */
  missingTools: string[];
  /** Modules that are not loaded, and sysctls and SELinux switches that are off. */
  kernelGaps: string[];
  /** From which the built-in network gives pods their addresses here. */
  podRanges?: string[];
  /** The site's own settings, as they were last applied. */
  settings?: AppliedSettings;
  /** Each sysctl and module of those that is no longer so. */
  settingsDrift?: string[];
  /** What its daemon has just measured. */
  network?: NetworkReport;
  /** What its daemon has been unable to do for a while, such as to renew a certificate. */
  upkeepFaults?: string[];
  /** Pinned images. Absent while containerd is unreachable. */
  images?: string[];
  etcdData?: EtcdData;
  hasEtcdBootstrap: boolean;
  /** Changes whenever etcd starts here. */
  etcdInvocation?: string;
  /** Present while etcd keeps exiting because of its data. */
  etcdDamage?: EtcdDamage;
  /** What the API said to each kubeconfig here, by path. Only a thorough inspection asks. */
  credentials?: Record<string, CredentialVerdict>;
  /** Whether the cluster's DNS address answered a query from here. Only a thorough inspection of a Node asks. */
  resolvesNames?: boolean;
  /** A snapshot that waits here to be restored. */
  staged?: StagedSnapshot;
  /** What scheduled backups last reported. `noRoom`: the error is a lack of space. `remote`: the folder is on a file server. */
  backup?: { lastGood?: number; error?: string; noRoom?: boolean; remote?: boolean };
  /** The names of the scheduled backups in the default folder, whichever cluster or host made them. */
  defaultBackups?: string[];
  /** The digest of the backup target to which this host last wrote a trial backup. */
  triedBackupTarget?: string;
  /** The names of the files, which sort by age. */
  safetyBackups?: string[];
  /** A file system from fstab that should hold etcd's data and is not mounted. */
  missingEtcdMount?: string;
  /** The disks that the site file gives it. */
  disks?: Partial<Record<Disk['use'], DiskState>>;
  storage?: StorageState;
  /** The paths of the node-local volumes that are here. */
  localVolumeFolders?: string[];
  survey?: Survey;
  /** Tried only from a host that has yet to join. */
  paths?: NetworkPath[];
}

export type CredentialVerdict = 'accepted' | 'rejected' | 'unanswered';

export interface DiskState {
  /** `ours`: garboard formatted it. `busy`: it is mounted, or a part of another device. */
  device: 'missing' | 'blank' | 'ours' | 'used' | 'busy';
  /** `taken`: by another file system. */
  folder: 'empty' | 'used' | 'mounted' | 'taken';
  /** What blkid finds on it. */
  holds?: string;
}

/** What only the preflight reads. Sizes are in bytes. */
export interface Survey {
  cpus: number;
  memory: number;
  /** By mount point, for those that garboard would write to. */
  freeSpace: Record<string, number>;
  hasSwap: boolean;
  /** Of cgroups. */
  controllers: string[];
  enforcesSelinux: boolean;
  listening: { protocol: 'tcp' | 'udp'; address: string; port: number }[];
  /** Paths that another installer has left. */
  leftovers: string[];
  /** Those of the kubelet's and containerd's folders that are not empty. */
  usedFolders: string[];
  /** Seconds by which its clock is ahead of this machine's. */
  clockOffset: number;
  /** By folder, for those that garboard writes to. Empty on a host of the cluster. */
  mounts: Record<string, { type: string; options: string[] }>;
  routes: HostRoute[];
  /** By interface. */
  mtus: Record<string, number>;
  nameservers: string[];
  /** By sysctl, the values of those limits that cannot be set here, as in a container. */
  fixedLimits?: Record<string, number>;
}

export interface HostRoute {
  range: string;
  device: string;
  hasGateway: boolean;
}

export interface NetworkPath {
  name: string;
  ip: string;
  port: number;
  isOpen: boolean;
}

/** Made from a survivor's own data, rather than sent from a backup. */
export const SALVAGE = 'salvage';

export interface StagedSnapshot {
  /** Its digest, or `SALVAGE`. */
  source: string;
  revision: number;
  /** For a salvaged one: the Raft term of the last entry in the member's log. */
  term?: number;
}

export interface HostFacts {
  machineId: string;
  bootId: string;
  /** Absent on a processor that garboard has no binaries for. */
  arch?: Architecture;
  kernel: string;
  /** Such as debian-13. */
  system?: string;
  hasSystemd: boolean;
  packageManager?: PackageManager;
  cgroupV2: boolean;
  inContainer: boolean;
  /** The resolver file that names real upstream servers, rather than a local stub. */
  resolvConf: string;
  hasNameserver: boolean;
  addresses: string[];
  hasFirewalld?: boolean;
  hasAppArmor?: boolean;
  /** Programs of the system that would get in the cluster's way. */
  managers?: ('ufw' | 'needrestart' | 'NetworkManager')[];
  /** Such as 2.36. */
  glibc?: string;
  /** Only root may enter a folder above etcd's. */
  hasClosedEtcdPath?: true;
  /** Those on which the kernel takes the default route from router advertisements. Read only with an IPv6 pod range. */
  raInterfaces?: string[];
  /** As sshd has it, which behind NAT is not the port that was dialled. */
  sshPort?: number;
}

export interface FileState {
  /** The digest of what it was made from. */
  recipe: string;
  condition: 'intact' | 'edited' | 'deleted';
  /** What is in it now, for files that hold no secret. For a link, its target. */
  text?: string;
  /** For a certificate, in milliseconds since 1970. */
  expires?: number;
}

export interface UnitState {
  active: boolean;
  enabled: boolean;
  healthy: boolean;
  /** Its process takes connections, and answers no request. */
  hung?: boolean;
  /** Its certificate has been renewed, and until it restarts it shows the former one, which ends then. */
  shownUntil?: number;
  /** The digest of the inputs with which garboard last started it. Cleared before any of them is written. */
  startedWith?: string;
  healthyWith?: string;
}

/** Stands for both IDs of a log whose head is damaged. It matches no cluster. */
export const UNREADABLE = 'unreadable';

/** From the head of the write-ahead log, so it is known while etcd is down. IDs are in hex. */
export interface EtcdData {
  clusterId: string;
  memberId: string;
}

export interface EtcdDamage {
  /** `differs`: it can read its data, but a peer has another hash. That does not say which of them is wrong. */
  kind: 'unreadable' | 'differs';
  /** The line of its log that says so. */
  evidence: string;
}

export interface EtcdState {
  clusterId: string;
  leaderId: string;
  members: EtcdMember[];
  alarms: string[];
  revision: number;
  /** The size of the largest database among the members that were asked. */
  dbBytes: number;
  /** How much of it holds data. The rest is what a defragmentation frees. */
  usedBytes?: number;
  /** Why the test write failed. */
  writeError?: string;
  comparison?: Comparison;
}

/** The voters' data at one revision, by member ID. A voter that is down or unreachable is in neither map. */
export interface Comparison {
  /** Equal for members whose data is equal. */
  hashes: Record<string, string>;
  errors: Record<string, string>;
}

export interface EtcdMember {
  id: string;
  /** Empty until the member has started. */
  name: string;
  ip: string;
  isLearner: boolean;
}

export interface ApiState {
  nodes: Record<string, NodeState>;
  /** garboard's own objects as they are now, by `objectKey`. */
  objects: Record<string, KubeObject>;
  /** The NetworkPolicies, as `namespace/name`. Read only while garboard could enforce them, and does not. */
  policies?: string[];
  /** Whether someone else's disruption budget covers CoreDNS. */
  hasOtherDnsBudget?: boolean;
  /** Read only where the join service runs. */
  served?: Served;
  /** Deprecated APIs that clients have asked for. Read only when the site file names another minor. */
  deprecatedApis?: DeprecatedApi[];
  /** The pods that an eviction would cost something. Read only from Nodes that the command may evict from. */
  podsWithData?: PodState[];
}

export interface DeprecatedApi {
  name: string;
  /** A minor, such as 1.35. */
  removedIn: string;
}

export interface NodeState {
  ready: boolean;
  /** Why it is not ready. */
  reason?: string;
  /** Those of its conditions, such as `DiskPressure`, under which the kubelet evicts pods. */
  pressures?: string[];
  kubeletVersion: string;
  podRanges?: string[];
  labels: Record<string, string>;
  taints?: Taint[];
  taintKeys: string[];
  /** The labels and taints that came from the site file. */
  owned?: string[];
  cordonedBy?: 'garboard' | 'operator';
  /** garboard has finished a drain, and the Node has been cordoned since. */
  drained?: boolean;
  /** It has the notes of a drain, which would mislead if it was uncordoned by hand and is cordoned again. */
  hasDrainNotes?: boolean;
}

export interface ObjectRef {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
}

export interface KubeObject extends ObjectRef {
  metadata: ObjectRef['metadata'] & Record<string, unknown>;
  [field: string]: unknown;
}

export const objectKey = ({ kind, metadata }: ObjectRef): string => `${kind}/${metadata.name}`;
