import { type Observed, SALVAGE } from '../cluster/observed.ts';
import type { StorageOperation } from '../cluster/storage.ts';
import type { Action, ActionOf, Step } from './core/step.ts';
import { type Effect, UNKNOWN, without } from './effects/effect.ts';
import {
  addonChanged,
  dnsAvailable,
  nodeDeleted,
  nodeLabelled,
  objectDeleted,
  objectsApplied,
  onNode,
} from './effects/on-api.ts';
import {
  leadershipHandedOver,
  learnerAdded,
  learnerPromoted,
  memberRemoved,
  onEtcd,
  quorumReached,
} from './effects/on-etcd.ts';
import {
  changeUnits,
  diskMounted,
  etcdDataSetAside,
  filesWritten,
  hostCleaned,
  hostConfigured,
  onHost,
  recordWritten,
  STOPPED,
  unitRan,
} from './effects/on-host.ts';
import {
  daemonSetPatched,
  labelledForDaemonSet,
  leftToPredecessors,
  predecessorBack,
  predecessorsNoted,
} from './effects/on-predecessors.ts';
import { onStorage, withStorage } from './storage/effects.ts';

/** How a plan shows a step. A `wait` changes nothing, and `bookkeeping` only what is garboard's own. */
export type Impact = 'wait' | 'bookkeeping' | 'add' | 'change' | 'remove';

interface Declaration<Kind extends Action['kind']> {
  /** `cluster`: it goes through etcd or the API, so it also works when its host is dead, and needs no lock there. */
  runsOn: 'host' | 'cluster';
  /** All but waits and bookkeeping need approval. An `add` that replaces a file or an object shows as a `change`. */
  impact: Impact | ((action: ActionOf<Kind>) => Impact);
  /** What the forecast expects of it. */
  effect: Effect<Kind>;
}

/** For an action that changes nothing that a later round looks at. */
const unobserved = (): void => {};

const STORAGE_IMPACTS: Record<StorageOperation['operation'], Impact> = {
  'make-folder': 'add',
  probe: 'add',
  create: 'add',
  start: 'add',
  'add-copy': 'add',
  set: 'change',
  'drop-copy': 'remove',
  detach: 'remove',
  'forget-pool': 'remove',
};

const ACTIONS: { [Kind in Action['kind']]: Declaration<Kind> } = {
  // Records and backups
  'write-record': { runsOn: 'host', impact: 'bookkeeping', effect: recordWritten },
  'archive-local-state': {
    runsOn: 'cluster',
    impact: 'remove',
    effect: (_action, _name, next) => {
      next.rememberedUid = undefined;
    },
  },
  snapshot: { runsOn: 'host', impact: 'add', effect: unobserved },
  'save-backup': {
    runsOn: 'host',
    impact: 'add',
    effect: onHost(({ file }, { safetyBackups = [] }) => ({ safetyBackups: [...safetyBackups, file] })),
  },
  'copy-backups': {
    runsOn: 'host',
    impact: 'add',
    effect: onHost(({ files }, { safetyBackups = [] }) => ({ safetyBackups: [...safetyBackups, ...files] })),
  },
  'try-backup': {
    runsOn: 'host',
    impact: 'add',
    effect: onHost(({ target }, _state, _name, { now }) => ({ backup: { lastGood: now }, triedBackupTarget: target })),
  },
  'ensure-backup': { runsOn: 'host', impact: 'add', effect: unobserved },
  'delete-backups': {
    runsOn: 'host',
    impact: 'remove',
    effect: onHost(() => ({ defaultBackups: [], backup: undefined, triedBackupTarget: undefined })),
  },

  // Hosts
  'install-packages': {
    runsOn: 'host',
    impact: 'add',
    effect: onHost(({ packages }, { missingTools }) => ({
      missingTools: missingTools.filter((tool) => !packages.some((each) => each.tool === tool)),
    })),
  },
  'tune-kernel': { runsOn: 'host', impact: 'add', effect: onHost(() => ({ kernelGaps: [] })) },
  'configure-host': { runsOn: 'host', impact: 'change', effect: hostConfigured },
  'run-hooks': { runsOn: 'host', impact: 'change', effect: unobserved },
  'mount-disk': { runsOn: 'host', impact: 'change', effect: onHost(diskMounted) },
  'push-artifacts': { runsOn: 'host', impact: 'add', effect: filesWritten },
  'write-files': { runsOn: 'host', impact: 'add', effect: filesWritten },
  'run-unit': {
    runsOn: 'host',
    impact: ({ how, interrupts }) => (how === 'await' ? 'wait' : interrupts ? 'change' : 'add'),
    effect: onHost(unitRan),
  },
  'stop-units': {
    runsOn: 'host',
    impact: 'remove',
    effect: onHost(({ units }, state) => ({ units: changeUnits(state, units, STOPPED) })),
  },
  'load-images': {
    runsOn: 'host',
    impact: 'add',
    effect: onHost((action, { images = [] }) => ({ images: [...images, ...action.images.map(({ name }) => name)] })),
  },
  'import-archive': { runsOn: 'host', impact: 'add', effect: unobserved },
  'run-command': { runsOn: 'host', impact: 'change', effect: unobserved },
  reboot: { runsOn: 'host', impact: 'change', effect: unobserved },
  prune: {
    runsOn: 'host',
    impact: 'remove',
    effect: onHost(({ paths, units }, state) => ({
      files: without(state.files, paths),
      units: without(state.units, units),
    })),
  },
  'clean-host': { runsOn: 'host', impact: 'remove', effect: hostCleaned },

  // etcd
  'write-etcd-bootstrap': { runsOn: 'host', impact: 'add', effect: onHost(() => ({ hasEtcdBootstrap: true })) },
  'remove-etcd-bootstrap': {
    runsOn: 'host',
    impact: 'bookkeeping',
    effect: onHost(() => ({ hasEtcdBootstrap: false })),
  },
  'set-aside-etcd-data': { runsOn: 'host', impact: 'remove', effect: etcdDataSetAside },
  'check-peers': { runsOn: 'host', impact: 'add', effect: unobserved },
  'add-learner': { runsOn: 'cluster', impact: 'add', effect: learnerAdded },
  'promote-learner': { runsOn: 'cluster', impact: 'add', effect: learnerPromoted },
  'hand-over-leadership': { runsOn: 'cluster', impact: 'bookkeeping', effect: leadershipHandedOver },
  'remove-member': { runsOn: 'cluster', impact: 'remove', effect: memberRemoved },
  'clear-alarm': {
    runsOn: 'cluster',
    impact: 'change',
    effect: onEtcd(({ alarm }, { alarms }) => ({ alarms: alarms.filter((each) => each !== alarm) })),
  },
  'compact-etcd': { runsOn: 'host', impact: 'change', effect: unobserved },
  'defragment-etcd': { runsOn: 'host', impact: 'change', effect: unobserved },
  'force-raft-snapshot': { runsOn: 'host', impact: 'add', effect: unobserved },
  'stage-snapshot': {
    runsOn: 'host',
    impact: 'add',
    effect: onHost(({ source }) => ({ staged: { source, revision: 0, term: 0 } })),
  },
  'salvage-etcd': {
    runsOn: 'host',
    impact: 'add',
    effect: onHost(() => ({ staged: { source: SALVAGE, revision: 0, term: 0 } })),
  },
  'restore-etcd': {
    runsOn: 'host',
    impact: 'remove',
    effect: onHost(({ token }, _state, name) => ({
      staged: undefined,
      etcdData: { clusterId: `restored-${token}`, memberId: `${UNKNOWN}-${name}` },
    })),
  },
  'await-etcd': { runsOn: 'cluster', impact: 'wait', effect: quorumReached },

  // The API
  'apply-objects': { runsOn: 'cluster', impact: 'add', effect: objectsApplied },
  'delete-object': { runsOn: 'cluster', impact: 'remove', effect: objectDeleted },
  'create-node': { runsOn: 'cluster', impact: 'add', effect: unobserved },
  'label-node': { runsOn: 'cluster', impact: 'add', effect: nodeLabelled },
  'drain-node': {
    runsOn: 'cluster',
    impact: 'remove',
    effect: onNode((_action, node) => ({ cordonedBy: node?.cordonedBy ?? 'garboard', drained: true })),
  },
  'delete-node': { runsOn: 'cluster', impact: 'remove', effect: nodeDeleted },
  'restart-pods': { runsOn: 'cluster', impact: 'change', effect: unobserved },
  'rewrite-secrets': { runsOn: 'cluster', impact: 'change', effect: unobserved },
  'renew-dns': { runsOn: 'cluster', impact: 'change', effect: dnsAvailable },
  'await-dns': { runsOn: 'cluster', impact: 'wait', effect: dnsAvailable },
  'await-node': { runsOn: 'cluster', impact: 'wait', effect: onNode(() => ({ ready: true })) },
  'await-root-ca': { runsOn: 'cluster', impact: 'wait', effect: unobserved },
  'await-address': { runsOn: 'cluster', impact: 'wait', effect: unobserved },
  'await-health': { runsOn: 'cluster', impact: 'wait', effect: unobserved },

  // Adoption
  'note-predecessors': { runsOn: 'host', impact: 'add', effect: predecessorsNoted },
  'restore-predecessor': { runsOn: 'host', impact: 'change', effect: predecessorBack },
  'await-predecessor': { runsOn: 'host', impact: 'wait', effect: predecessorBack },
  'leave-to-predecessors': { runsOn: 'host', impact: 'remove', effect: leftToPredecessors },
  'forget-predecessors': { runsOn: 'host', impact: 'remove', effect: onHost(() => ({ predecessors: undefined })) },
  'label-for-daemon-set': { runsOn: 'cluster', impact: 'change', effect: labelledForDaemonSet },
  'patch-daemon-set': { runsOn: 'cluster', impact: 'change', effect: daemonSetPatched },

  // Add-ons and storage
  'install-addon': { runsOn: 'cluster', impact: 'add', effect: addonChanged },
  'repair-addon': { runsOn: 'cluster', impact: 'add', effect: addonChanged },
  'remove-addon': { runsOn: 'cluster', impact: 'remove', effect: addonChanged },
  'await-addon': { runsOn: 'cluster', impact: 'wait', effect: addonChanged },
  'change-storage': {
    runsOn: 'host',
    impact: ({ operation }) => STORAGE_IMPACTS[operation],
    effect: (action, name, { hosts }) => onStorage(action, name, hosts),
  },
  'await-heal': { runsOn: 'host', impact: 'wait', effect: unobserved },
  'await-mounts': {
    runsOn: 'host',
    impact: 'wait',
    effect: onHost(({ volumes }, state) => ({
      storage: withStorage(state, { mounts: [...(state.storage?.mounts ?? []), ...volumes] }),
    })),
  },
};

const declarationOf = <Kind extends Action['kind']>(action: ActionOf<Kind>): Declaration<Kind> =>
  ACTIONS[action.kind as Kind];

export const runsOnHost = (action: Action): boolean => declarationOf(action).runsOn === 'host';

export const applyEffect = (action: Action, name: string, next: Observed): void =>
  declarationOf(action).effect(action, name, next);

export function impactOf({ action }: Step): Impact {
  const { impact } = declarationOf(action);
  return typeof impact === 'function' ? impact(action) : impact;
}

export const isWait = (step: Step): boolean => impactOf(step) === 'wait';

/** Waits and bookkeeping may be added to a run without asking again. */
export const needsApproval = (step: Step): boolean =>
  step.allow.length > 0 || !['wait', 'bookkeeping'].includes(impactOf(step));
