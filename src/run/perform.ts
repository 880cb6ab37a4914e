import type { Action } from '../plan/core/step.ts';
import { awaitAddon, installAddon, removeAddon, repairAddon } from './addon-actions.ts';
import {
  applyObjects,
  awaitDns,
  awaitNode,
  createNode,
  deleteObject,
  rewriteSecrets,
  setLabelsAndTaints,
} from './api-actions.ts';
import { copyBackups, saveSafetyBackup, saveSnapshot, tryBackup } from './backup-actions.ts';
import type { StepContext } from './context.ts';
import { deleteNode, drainNode } from './drain-actions.ts';
import {
  addLearner,
  awaitPrecondition,
  awaitQuorum,
  checkPeers,
  clearAlarm,
  handOverLeadership,
  promoteLearner,
  removeMember,
} from './etcd-actions.ts';
import { importArchive, pushArtifacts, stageSnapshot, writeFiles } from './file-actions.ts';
import { awaitHealth } from './health-wait.ts';
import { installPackages, reboot, runCommand, salvage } from './host-actions.ts';
import { awaitRootCa, renewDns, restartPods } from './pod-actions.ts';
import { awaitHeal, awaitMounts } from './storage-actions.ts';
import { awaitUnit, runUnit } from './unit-actions.ts';

const OFF_HOST: Action['kind'][] = [
  'add-learner',
  'promote-learner',
  'remove-member',
  'hand-over-leadership',
  'create-node',
  'mark-node',
  'drain-node',
  'delete-node',
  'await-node',
  'await-dns',
  'await-address',
  'clear-alarm',
];

/** The others concern a host but go through etcd or the API, so they also work when it is dead. */
export const runsOnHost = (action: Action): boolean => !OFF_HOST.includes(action.kind);

export async function perform(context: StepContext): Promise<void> {
  const { action } = context.step;
  const { host, world } = context;
  // A change to etcd checks before each of its attempts instead.
  if (runsOnHost(action)) await awaitPrecondition(context);
  switch (action.kind) {
    case 'write-record':
      return host().writeRecord(
        action.record,
        action.keys === 'write'
          ? context.keys(action.record.cluster?.keys.all)
          : action.keys === 'remove'
            ? null
            : undefined,
      );
    case 'archive-local-state':
      return world.localState.archive(action.uid);
    case 'install-packages':
      return installPackages(context, action);
    case 'tune-kernel':
      return host().tuneKernel(action.gaps);
    case 'mount-disk':
      return host().mountDisk(action.disk, action.formats);
    case 'import-archive':
      return importArchive(context);
    case 'await-address':
      return awaitUnit(context, 'garboard-vip');
    case 'push-artifacts':
      return pushArtifacts(context, action.changes, action.readers);
    case 'write-files':
      return writeFiles(context, action.changes, action.readers);
    case 'run-unit':
      return runUnit(context, action);
    case 'stop-units':
      return host().stopUnits(action.units, action.abruptly);
    case 'load-images':
      return host().loadImages(action.images);
    case 'write-etcd-bootstrap':
      return host().setEtcdBootstrap(action.text);
    case 'remove-etcd-bootstrap':
      return host().setEtcdBootstrap(null);
    case 'set-aside-etcd-data':
      return host().setAsideEtcdData();
    case 'snapshot':
      return saveSnapshot(context, action.label);
    case 'save-backup':
      return saveSafetyBackup(context, action.file);
    case 'copy-backups':
      return copyBackups(context, action.from, action.files);
    case 'try-backup':
      return tryBackup(context, action.target);
    case 'clear-alarm':
      return clearAlarm(context, action.alarm);
    case 'await-health':
      return awaitHealth(context);
    case 'stage-snapshot':
      return stageSnapshot(context);
    case 'salvage-etcd':
      return salvage(context);
    case 'restore-etcd':
      return host().restoreEtcd(action);
    case 'tend-etcd':
      return host().tendEtcd(action.chore);
    case 'tend-storage':
      return host().tendStorage(action);
    case 'await-heal':
      return awaitHeal(context, action.volume, action.spared);
    case 'await-mounts':
      return awaitMounts(context, action.volumes);
    case 'run-command':
      return runCommand(context, action.command);
    case 'reboot':
      return reboot(context);
    case 'restart-pods':
      return restartPods(context, action.consent);
    case 'await-root-ca':
      return awaitRootCa(context);
    case 'renew-dns':
      return renewDns(context, action.replicas);
    case 'rewrite-secrets':
      return rewriteSecrets(context);
    case 'delete-object':
      return deleteObject(context, action.ref);
    case 'prune':
      return host().prune(action.units, action.paths);
    case 'clean-host':
      return host().clean(action);
    case 'check-peers':
      return checkPeers(context, action.ip, action.peers);
    case 'add-learner':
      return addLearner(context, action.ip);
    case 'promote-learner':
      return promoteLearner(context, action.ip);
    case 'hand-over-leadership':
      return handOverLeadership(context, action.memberId, action.successorId);
    case 'remove-member':
      return removeMember(context, action.memberId);
    case 'await-etcd':
      return awaitQuorum(context);
    case 'apply-objects':
      return applyObjects(context, action.objects);
    case 'install-addon':
      return installAddon(context, action.name);
    case 'mend-addon':
      return repairAddon(context, action.name);
    case 'await-addon':
      return awaitAddon(context, action.name);
    case 'remove-addon':
      return removeAddon(context, action.name);
    case 'create-node':
      return createNode(context, action);
    case 'mark-node':
      return setLabelsAndTaints(context, action);
    case 'drain-node':
      return drainNode(context, action.consent);
    case 'delete-node':
      return deleteNode(context, action.consent);
    case 'await-node':
      return awaitNode(context, action.version);
    case 'await-dns':
      return awaitDns(context, action.replicas);
  }
}
