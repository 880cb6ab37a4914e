import type { ObjectChange } from '../../cluster/addons.ts';
import type { PredecessorForm } from '../../cluster/adoption.ts';
import type { Disk } from '../../cluster/disks.ts';
import type { AppliedSettings, Hook } from '../../cluster/host-settings.ts';
import type { KubeObject, ObjectRef } from '../../cluster/observed.ts';
import type { OsPackage, PackageManager } from '../../cluster/packages.ts';
import type { RestartScope } from '../../cluster/pods.ts';
import type { HostRecord } from '../../cluster/record.ts';
import type { StorageOperation } from '../../cluster/storage.ts';
import type { UnitName } from '../../cluster/units.ts';
import type { ErrorCode } from '../../errors/codes.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import type { DesiredFile, DesiredImage } from '../../render/desired.ts';
import type { LabelsAndTaints } from '../../render/node.ts';
import type { Architecture } from '../../versions/software.ts';
import type { PodConsent } from './pod-data.ts';

export interface Step {
  id: string;
  /** Null for a step on the cluster as a whole. */
  host: string | null;
  summary: string;
  /** Ids of the steps that must succeed first. */
  needs: string[];
  /** Waivers without which the step is refused. */
  allow: string[];
  action: Action;
  /** Checked against a fresh observation just before the step runs. */
  check?: Precondition;
}

export type Precondition =
  | { kind: 'can-stop-member'; host: string }
  | { kind: 'can-stop-api-server'; host: string }
  | { kind: 'can-remove-member'; memberId: string }
  | { kind: 'can-add-member' };

export interface FileChange {
  file: DesiredFile;
  /** `edited` and `deleted` are drift: someone changed the host by hand. */
  reason: 'new' | 'changed' | 'edited' | 'deleted' | 'expiring' | 'expired';
  /** What is there now, if it is no secret. */
  before?: string;
}

export interface RunUnit {
  kind: 'run-unit';
  unit: UnitName;
  how: 'start' | 'restart' | 'reload' | 'await';
  /** Whether it is running now, so that the step interrupts it. */
  interrupts: boolean;
  /** Written just before, so that a bad change reaches one host only. */
  changes: FileChange[];
  digest: string;
  /** Copied once the unit is healthy. Absent if the step does not wait for that. */
  keep?: string[];
  /** Whether there is a copy of other inputs to go back to. */
  canRollBack: boolean;
  /** A unit that depends on this one, and is stopped gracefully for the time of the restart. */
  pauses?: UnitName;
  /** It takes the place of a predecessor, which is what it goes back to. */
  replaces?: PredecessorForm;
}

export interface CleanHost {
  kind: 'clean-host';
  etcdData: 'delete' | 'set-aside' | 'leave';
  /** Safety backups hold the cluster's keys. `kept-data` is those, and all else that is otherwise kept. */
  deletes: 'nothing' | 'safety-backups' | 'kept-data';
}

export interface InstallPackages {
  kind: 'install-packages';
  manager: PackageManager;
  packages: OsPackage[];
  /** These choose among a bundle's repositories. */
  system: string;
  arch: Architecture;
}

/** The site's own settings of a host, all or none. */
export interface ConfigureHost {
  kind: 'configure-host';
  changes: FileChange[];
  dropped: Record<'files' | 'sysctls' | 'modules', string[]>;
  applied: AppliedSettings;
  /** `starts`: also if it does not run. */
  restarts: { unit: string; starts: boolean }[];
}

/** What a backup may end in without failing its step. The host records it all the same. */
export type Tolerance = 'no-room' | 'failure';

/** `plan/actions.ts` declares each kind, and `run/perform.ts` does it. */
export type Action =
  | { kind: 'write-record'; record: HostRecord; keys: 'write' | 'leave' | 'remove' }
  | { kind: 'archive-local-state'; uid: string }
  | InstallPackages
  | ConfigureHost
  | { kind: 'run-hooks'; hook: Hook; commands: string[]; seconds?: number }
  | { kind: 'tune-kernel'; gaps: string[] }
  | { kind: 'mount-disk'; disk: Disk; formats: boolean }
  | { kind: 'push-artifacts' | 'write-files'; changes: FileChange[]; readers: UnitName[] }
  | RunUnit
  /** `abruptly`: their work is void, and one that has lost its etcd would wait a minute for it. */
  | { kind: 'stop-units'; units: UnitName[]; abruptly?: boolean }
  | { kind: 'load-images'; images: DesiredImage[] }
  /** The operator's own archive, which the run holds. */
  | { kind: 'import-archive' }
  | { kind: 'write-etcd-bootstrap'; text: string }
  | { kind: 'remove-etcd-bootstrap' }
  | { kind: 'set-aside-etcd-data' }
  | { kind: 'check-peers'; ip: string; peers: { name: string; ip: string }[] }
  | { kind: 'add-learner' | 'promote-learner'; ip: string }
  | { kind: 'snapshot'; label: string }
  | { kind: 'save-backup'; file: string }
  | { kind: 'copy-backups'; from: string; files: string[] }
  | { kind: 'try-backup'; target: string; tolerates?: Tolerance }
  | { kind: 'ensure-backup' }
  | { kind: 'delete-backups'; uid: string }
  | { kind: 'clear-alarm'; alarm: string }
  | { kind: 'stage-snapshot'; source: string }
  | { kind: 'salvage-etcd' }
  | { kind: 'restore-etcd'; source: string; token: string; revisionBump: number }
  | { kind: 'compact-etcd' | 'defragment-etcd' | 'force-raft-snapshot' }
  | ({ kind: 'change-storage' } & StorageOperation)
  /** `spared` is the address of a brick that is about to go, or to stop. */
  | { kind: 'await-heal'; volume: string; spared?: string }
  | { kind: 'await-mounts'; volumes: string[] }
  | { kind: 'run-command'; command: string }
  | { kind: 'reboot'; ifNeeded?: true }
  | { kind: 'drain-node'; consent: PodConsent }
  | ({ kind: 'restart-pods'; consent: PodConsent } & RestartScope)
  | { kind: 'rewrite-secrets' }
  | { kind: 'delete-object'; ref: ObjectRef }
  | { kind: 'hand-over-leadership'; memberId: string; successorId: string }
  | { kind: 'remove-member'; memberId: string }
  | { kind: 'apply-objects'; objects: KubeObject[]; diff?: ObjectChange[] }
  /** The runner finds the add-on by its name, since its values may be secret. */
  | { kind: 'install-addon'; name: string; namespace: string; objects: ObjectChange[] }
  | { kind: 'repair-addon'; name: string; objects: ObjectChange[] }
  | { kind: 'await-addon' | 'remove-addon'; name: string }
  | { kind: 'create-node'; podRanges: string[]; labelsAndTaints: LabelsAndTaints }
  /** These two have `consent` where they delete pods. */
  | { kind: 'label-node'; labelsAndTaints: LabelsAndTaints; consent?: PodConsent }
  | { kind: 'delete-node'; consent?: PodConsent }
  | { kind: 'await-etcd' | 'await-root-ca' | 'await-address' | 'await-health' }
  | { kind: 'await-node'; version?: string }
  | { kind: 'await-dns' | 'renew-dns'; replicas: number }
  | { kind: 'prune'; units: UnitName[]; paths: string[] }
  | CleanHost
  | { kind: 'note-predecessors' | 'leave-to-predecessors' | 'forget-predecessors' }
  /** `paths` are the files of garboard's unit. */
  | { kind: 'restore-predecessor'; unit: UnitName; form: PredecessorForm; paths: string[] }
  | { kind: 'await-predecessor'; unit: UnitName; form: PredecessorForm }
  | { kind: 'label-for-daemon-set'; isSelected: boolean }
  | { kind: 'patch-daemon-set'; patch: object };

export type ActionOf<Kind extends Action['kind']> = Action & { kind: Kind };

export interface Refusal extends Diagnostic {
  code: ErrorCode;
  /** The waiver that lifts it, if there is one. */
  allow?: string;
}

export interface Round {
  steps: Step[];
  refusals: Refusal[];
  warnings: string[];
  /** For a forecast: this round and many after it, for the price of a few. Nothing if each must be planned by itself. */
  series?: () => Round[] | undefined;
}

export function fileChangesOf({ action }: Step): FileChange[] {
  return 'changes' in action ? action.changes : [];
}

export function objectChangesOf({ action }: Step): ObjectChange[] {
  if (action.kind === 'apply-objects') return action.diff ?? [];
  return action.kind === 'install-addon' || action.kind === 'repair-addon' ? action.objects : [];
}

/** A warning that begins so also shows in the plan's impact. */
export const API_PAUSE = 'The API will pause';

/** A host that has left the site file has no desired state, so its unit is neither awaited nor rolled back. */
export const onDepartingHost = (unit: RunUnit['unit'], how: RunUnit['how'], changes: FileChange[]): RunUnit => ({
  kind: 'run-unit',
  unit,
  how,
  interrupts: false,
  changes,
  digest: 'departing',
  canRollBack: false,
});
