import { layersOf } from '../cluster/node-layers.ts';
import { MANIFESTS } from '../cluster/paths.ts';
import type { UnitName } from '../cluster/units.ts';
import type { ClusterSpec, DesiredFile, HostSpec } from './desired.ts';
import { dropIn, NO_PROXY, unitPath } from './unit-file.ts';

const manifestOf = (name: UnitName): string => `${MANIFESTS}/${name}.manifest`;

export const removeManifest = (name: UnitName): string => `rm -f ${manifestOf(name)}`;

/**
 * kube-bench seeks a component's definition among kubeadm's manifests. A hard link shows it the unit file itself, with
 * its real mode and owner. A kubelet that reads that folder would complain of it every few seconds.
 */
export function controlPlaneDropIn(name: UnitName, cluster: ClusterSpec, host: HostSpec): DesiredFile {
  const kubelet = [cluster.components.kubelet.args, layersOf(cluster, host).map(({ edits }) => edits)];
  const command =
    cluster.isAdopting || JSON.stringify(kubelet).includes(MANIFESTS)
      ? removeManifest(name)
      : `mkdir -p ${MANIFESTS} && ln -f ${unitPath(name)} ${manifestOf(name)}`;
  return dropIn(name, ['[Service]', NO_PROXY, `ExecStartPre=-+/bin/sh -c "${command}"`]);
}
