import { VIRTUAL_ADDRESS_UNIT } from '../components/index.ts';
import { runsOnHost } from '../plan/actions.ts';
import type { Action, ActionOf } from '../plan/core/step.ts';
import { awaitAddon, installAddon, removeAddon, repairAddon } from './addon-actions.ts';
import { awaitPredecessor, labelForDaemonSet, patchDaemonSet, restorePredecessor } from './adoption-actions.ts';
import {
  applyObjects,
  awaitDns,
  awaitNode,
  createNode,
  deleteObject,
  rewriteSecrets,
  setLabelsAndTaints,
} from './api-actions.ts';
import { copyBackups, ensureBackup, saveSafetyBackup, saveSnapshot, tryBackup } from './backup-actions.ts';
import type { StepContext } from './context.ts';
import { deleteNode, drainNode } from './drain-actions.ts';
import {
  addLearner,
  awaitPrecondition,
  awaitQuorum,
  checkPeers,
  clearAlarm,
  forceRaftSnapshot,
  handOverLeadership,
  promoteLearner,
  removeMember,
} from './etcd-actions.ts';
import { importArchive, pushArtifacts, stageSnapshot, writeFiles } from './file-actions.ts';
import { awaitHealth } from './health-wait.ts';
import { configureHost, installPackages, reboot, runCommand, runHooks, salvage } from './host-actions.ts';
import { awaitRootCa, keepingPodsReady, renewDns, restartPods } from './pod-actions.ts';
import { awaitHeal, awaitMounts } from './storage-actions.ts';
import { awaitUnit, runUnit } from './unit-actions.ts';

type Performer<Kind extends Action['kind']> = (context: StepContext, action: ActionOf<Kind>) => Promise<void>;

const PERFORMERS: { [Kind in Action['kind']]: Performer<Kind> } = {
  'write-record': writeRecord,
  'archive-local-state': ({ world }, { uid }) => world.localState.archive(uid),
  'install-packages': installPackages,
  'tune-kernel': ({ host }, { gaps }) => host().tuneKernel(gaps),
  'configure-host': configureHost,
  'run-hooks': runHooks,
  'mount-disk': ({ host }, { disk, formats }) => host().mountDisk(disk, formats),
  'import-archive': importArchive,
  'await-address': (context) => awaitUnit(context, VIRTUAL_ADDRESS_UNIT),
  'push-artifacts': (context, { changes, readers }) => pushArtifacts(context, changes, readers),
  'write-files': (context, { changes, readers }) => writeFiles(context, changes, readers),
  'run-unit': runUnit,
  'stop-units': ({ host }, { units, abruptly }) => host().stopUnits(units, abruptly),
  'load-images': ({ host }, { images }) => host().loadImages(images),
  'write-etcd-bootstrap': ({ host }, { text }) => host().setEtcdBootstrap(text),
  'remove-etcd-bootstrap': ({ host }) => host().setEtcdBootstrap(null),
  'set-aside-etcd-data': ({ host }) => host().setAsideEtcdData(),
  snapshot: (context, { label }) => saveSnapshot(context, label),
  'save-backup': (context, { file }) => saveSafetyBackup(context, file),
  'copy-backups': (context, { from, files }) => copyBackups(context, from, files),
  'try-backup': (context, { target, tolerates }) => tryBackup(context, target, tolerates),
  'ensure-backup': ensureBackup,
  'delete-backups': ({ host }, { uid }) => host().deleteDefaultBackups(uid),
  'clear-alarm': (context, { alarm }) => clearAlarm(context, alarm),
  'await-health': awaitHealth,
  'stage-snapshot': stageSnapshot,
  'salvage-etcd': salvage,
  'restore-etcd': ({ host }, action) => host().restoreEtcd(action),
  'compact-etcd': ({ host }) => host().compactEtcd(),
  'defragment-etcd': ({ host }) => host().defragmentEtcd(),
  'force-raft-snapshot': forceRaftSnapshot,
  'change-storage': ({ host }, action) => host().changeStorage(action),
  'await-heal': (context, { volume, spared }) => awaitHeal(context, volume, spared),
  'await-mounts': (context, { volumes }) => awaitMounts(context, volumes),
  'run-command': (context, { command }) => runCommand(context, command),
  reboot: reboot,
  'restart-pods': restartPods,
  'await-root-ca': awaitRootCa,
  'renew-dns': (context, { replicas }) => renewDns(context, replicas),
  'rewrite-secrets': rewriteSecrets,
  'delete-object': (context, { ref }) => deleteObject(context, ref),
  prune: ({ host }, { units, paths }) => host().prune(units, paths),
  'clean-host': ({ host }, action) => host().clean(action),
  'check-peers': (context, { ip, peers }) => checkPeers(context, ip, peers),
  'add-learner': (context, { ip }) => addLearner(context, ip),
  'promote-learner': (context, { ip }) => promoteLearner(context, ip),
  'hand-over-leadership': (context, { memberId, successorId }) => handOverLeadership(context, memberId, successorId),
  'remove-member': (context, { memberId }) => removeMember(context, memberId),
  'await-etcd': awaitQuorum,
  'apply-objects': (context, { objects }) => applyObjects(context, objects),
  'install-addon': (context, { name }) => installAddon(context, name),
  'repair-addon': (context, { name }) => repairAddon(context, name),
  'await-addon': (context, { name }) => awaitAddon(context, name),
  'remove-addon': (context, { name }) => removeAddon(context, name),
  'create-node': createNode,
  'label-node': setLabelsAndTaints,
  'drain-node': (context, { consent }) => drainNode(context, consent),
  'delete-node': (context, { consent }) => deleteNode(context, consent),
  'await-node': (context, { version }) => awaitNode(context, version),
  'await-dns': (context, { replicas }) => awaitDns(context, replicas),
  'note-predecessors': ({ host }) => host().notePredecessors(),
  'restore-predecessor': (context, action) =>
    keepingPodsReady(context, action.unit, () =>
      restorePredecessor(context, action, action.paths).then(() => awaitPredecessor(context, action)),
    ),
  'await-predecessor': awaitPredecessor,
  'leave-to-predecessors': ({ host }) => host().leaveToPredecessors(),
  'forget-predecessors': ({ host }) => host().forgetPredecessors(),
  'label-for-daemon-set': (context, { isSelected }) => labelForDaemonSet(context, isSelected),
  'patch-daemon-set': (context, { patch }) => patchDaemonSet(context, patch),
};

const performerOf = <Kind extends Action['kind']>(action: ActionOf<Kind>): Performer<Kind> =>
  PERFORMERS[action.kind as Kind];

export async function perform(context: StepContext): Promise<void> {
  const { action } = context.step;
  // A change to etcd checks before each of its attempts instead.
  if (runsOnHost(action)) await awaitPrecondition(context);
  await performerOf(action)(context, action);
}

function writeRecord(context: StepContext, { record, keys }: ActionOf<'write-record'>): Promise<void> {
  if (keys === 'write') return context.host().writeRecord(record, context.keys(record.cluster?.keys.all));
  return context.host().writeRecord(record, keys === 'remove' ? null : undefined);
}
