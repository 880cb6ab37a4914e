import { KUBERNETES, STORAGE } from '../../cluster/paths.ts';
import { LOCAL_CLASS, STORAGE_LABEL } from '../../cluster/storage.ts';
import type { Component } from '../../render/component.ts';
import type { ClusterSpec, Part } from '../../render/desired.ts';
import { textFile } from '../../render/files.ts';
import { environment, noProxy, scriptPath, unitFile } from '../../render/unit-file.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { imageName } from '../../versions/software.ts';
import volumesScript from './volumes.sh?raw';

export const localVolumes: Component = {
  docs: { hosts: 'control-plane hosts, with `storage.local`', job: 'makes [node-local volumes](storage.md)' },
  runsOn: (host, site) => isControlPlane(host) && Boolean(site.storage?.local),
  files: renderLocalProvider,
  unit: {
    name: 'garboard-volumes',
    rollout: 'serial',
    after: ['api'],
    probe: () => ({ kind: 'file', path: '/run/garboard-volumes' }),
  },
};

function renderLocalProvider({ versions }: ClusterSpec): Part {
  const script = textFile(scriptPath('garboard-volumes'), volumesScript, 0o755);
  const settings = {
    CLASS: LOCAL_CLASS,
    FOLDER: `${STORAGE}/local`,
    IMAGE: imageName('busybox', versions.busybox),
    LABEL: STORAGE_LABEL,
    KUBECONFIG: `${KUBERNETES}/admin.conf`,
    KUBECACHEDIR: '/run/garboard-volumes/cache',
  };
  const unit = unitFile('garboard-volumes', {
    description: 'Gives claims of the node-local class their volumes',
    command: ['/bin/bash', script.path],
    after: ['kube-apiserver'],
    service: ['RuntimeDirectory=garboard-volumes', ...environment(settings)],
  });
  return { inputs: [unit, script], extras: [noProxy('garboard-volumes')] };
}
