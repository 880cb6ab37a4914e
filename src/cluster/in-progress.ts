import type { Versions } from '../versions/software.ts';
import type { AdoptionPhase } from './adoption.ts';
import { rotateCommand } from './key-changes.ts';
import { type Observed, SALVAGE } from './observed.ts';
import type { ClusterRecord } from './record.ts';

// What a run has begun is in the record, so any machine can finish it. Only the command that moves an operation from
// phase to phase reads and writes its field there. All other code asks here.

export const RESET_COMMAND = 'garboard reset --allow destroy-cluster';

export type OperationKind = 'reset' | 'bootstrap' | 'restore' | 'upgrade' | 'rotation' | 'maintenance';

export interface Operation {
  kind: OperationKind;
  /** For messages, as the subject of a sentence. */
  what: string;
  /** Finishes it. */
  command: string;
}

/** The unfinished operations beside which each kind of work must not begin. */
const CONFLICTS = {
  'any change': ['reset'],
  upgrade: ['restore', 'rotation'],
  rotation: ['restore', 'upgrade', 'rotation'],
  maintenance: ['restore', 'upgrade'],
  // Work in phases counts on knowing every host that has joined.
  'join by script': ['reset', 'bootstrap', 'restore', 'upgrade', 'rotation'],
} as const satisfies Record<string, readonly OperationKind[]>;

type ClusterAndHosts = Pick<Observed, 'cluster' | 'hosts'>;

export function conflictWith(work: keyof typeof CONFLICTS, observed: ClusterAndHosts): Operation | undefined {
  const kinds: readonly OperationKind[] = CONFLICTS[work];
  return unfinishedOperations(observed).find(({ kind }) => kinds.includes(kind));
}

export function unfinishedOperations({ cluster, hosts }: ClusterAndHosts): Operation[] {
  const record = cluster?.record;
  const { upgrade, rotation, maintenance } = record ?? {};
  const restore = restoreIn(record);
  const isResetting = Object.values(hosts).some(
    (state) => state.record?.resetting && state.record.uid === cluster?.uid,
  );
  const operations: (Operation | false | undefined)[] = [
    isResetting && { kind: 'reset', what: 'a reset', command: RESET_COMMAND },
    record && isBootstrap(record) && { kind: 'bootstrap', what: 'the bootstrap', command: 'garboard apply' },
    restore && {
      kind: 'restore',
      what: restore.source === SALVAGE ? 'a recovery' : 'a restore',
      command: restore.hasData
        ? 'garboard apply'
        : restore.source === SALVAGE
          ? 'garboard recover'
          : 'garboard restore FILE',
    },
    upgrade && {
      kind: 'upgrade',
      what: `the upgrade from Kubernetes ${upgrade.from.kubernetes}`,
      command: 'garboard apply',
    },
    rotation && {
      kind: 'rotation',
      what: `the rotation of the ${rotation.what}`,
      command: rotateCommand(rotation.what),
    },
    maintenance?.pending[0] !== undefined && {
      kind: 'maintenance',
      what: `the maintenance of ${maintenance.pending.join(', ')}`,
      command: 'garboard maintain, with the same hosts and flags',
    },
  ];
  return operations.filter((operation) => typeof operation === 'object');
}

/** From before the first record until etcd has its first quorum. */
export const isBootstrap = (record: ClusterRecord | undefined): boolean =>
  !record || record.operation?.kind === 'founding';

export const bootstrapTokenIn = (record: ClusterRecord | undefined): string | undefined => record?.operation?.token;

export interface Restore {
  token: string;
  /** The snapshot's digest, or `SALVAGE`. */
  source: string;
  revisionBump: number;
  /** Once etcd has its data, `apply` can do the rest. */
  hasData: boolean;
}

export function restoreIn(record: ClusterRecord | undefined): Restore | undefined {
  if (record?.operation?.kind !== 'restoring') return undefined;
  return { ...record.operation, hasData: record.etcdClusterId !== undefined };
}

/** The versions that some hosts may still run. */
export const upgradingFrom = (record: ClusterRecord | undefined): Versions | undefined => record?.upgrade?.from;

export const adoptionIn = (record: ClusterRecord | undefined): AdoptionPhase | undefined => record?.adoption;

export const rotationIn = (record: ClusterRecord | undefined): ClusterRecord['rotation'] => record?.rotation;

/** Differs between any two phases of an operation. */
export const progressOf = (record: ClusterRecord | undefined): unknown[] => [
  record?.upgrade,
  record?.rotation,
  record?.maintenance,
  record?.behind,
  record?.adoption,
];

/** While one of these is unfinished, the cluster is not healthy. */
export const DEGRADING: readonly OperationKind[] = ['reset', 'bootstrap', 'restore'];
