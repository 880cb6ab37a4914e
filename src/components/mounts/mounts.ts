import { osPackage } from '../../cluster/packages.ts';
import { CONFIG } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { textFile } from '../../render/files.ts';
import { undoScript } from '../../render/setup-unit.ts';
import { scriptPath, unitFile } from '../../render/unit-file.ts';
import { isNode } from '../../schema/roles.ts';
import { GLUSTERFS_CLIENT, SPARES_CHILDREN } from '../glusterfs/glusterfs.ts';
import mountsScript from './mounts.sh?raw';

export const MOUNTS_UNIT = 'garboard-mounts';

export const mounts: Component = {
  docs: {
    hosts: 'the Nodes of a site with storage hosts',
    job: 'keeps the GlusterFS volumes mounted. The kubelet mounts NFS volumes itself',
  },
  runsOn: isNode,
  files: renderMounts,
  unit: {
    name: MOUNTS_UNIT,
    rollout: 'node',
    probe: () => ({ kind: 'file', path: '/run/garboard-mounts' }),
    teardown: { afterStop: undoScript(MOUNTS_UNIT) },
  },
  needs: [{ package: osPackage('mount.nfs', 'nfs-common', 'nfs-utils'), forStorage: ['nfs'] }, GLUSTERFS_CLIENT],
};

function renderMounts(_cluster: ClusterSpec, { storage }: HostSpec): Part | undefined {
  if (!storage?.mounts) return undefined;
  const script = textFile(scriptPath(MOUNTS_UNIT), mountsScript, 0o755);
  const list = textFile(
    `${CONFIG}/mounts`,
    storage.mounts.map(({ name, servers }) => `${name} ${servers.join(' ')}\n`).join(''),
  );
  const unit = unitFile(MOUNTS_UNIT, {
    description: "Keeps the cluster's GlusterFS volumes mounted",
    command: ['/bin/bash', script.path, 'keep'],
    // At shutdown, pods should stop while they still have their volumes.
    unit: ['Before=containerd.service kubelet.service'],
    // It reads the list on every pass.
    service: ['RuntimeDirectory=garboard-mounts', 'RuntimeDirectoryPreserve=yes', 'ExecReload=true', SPARES_CHILDREN],
  });
  return { inputs: [unit, script, list], reloads: [list.path] };
}
