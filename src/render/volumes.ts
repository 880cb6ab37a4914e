import type { KubeObject } from '../cluster/observed.ts';
import { KUBERNETES, MOUNTS, STORAGE } from '../cluster/paths.ts';
import { LOCAL_CLASS, STORAGE_LABEL } from '../cluster/storage.ts';
import { scriptPath } from '../cluster/units.ts';
import type { Site } from '../schema/site.ts';
import { imageName } from '../versions/software.ts';
import type { ClusterSpec, Part } from './desired.ts';
import { textFile } from './files.ts';
import volumesScript from './scripts/volumes.sh?raw';
import { environment, noProxy, unitFile } from './unit-file.ts';

type Storage = NonNullable<Site['storage']>;

export const persistentVolumeName = (volume: string): string => `garboard-${volume}`;

/** As the API spells it, so that the object reads back the same. */
function quantityOf(bytes: number): string {
  const mebibytes = Math.ceil(bytes / 2 ** 20);
  const power = [3, 2, 1].find((each) => mebibytes % 1024 ** each === 0) ?? 0;
  return `${mebibytes / 1024 ** power}${'MGTP'[power]}i`;
}

export function renderPersistentVolume(
  name: string,
  { type, size, claim }: Storage['volumes'][string],
  { nfsServer, claimUid }: { nfsServer?: string; claimUid?: string } = {},
): KubeObject {
  const [namespace, claimName] = claim?.split('/') ?? [];
  const everyNode = { matchExpressions: [{ key: 'kubernetes.io/os', operator: 'In', values: ['linux'] }] };
  const source =
    type === 'nfs'
      ? { nfs: { server: nfsServer, path: `/${name}` }, mountOptions: ['nfsvers=4.1', 'hard'] }
      : { local: { path: `${MOUNTS}/${name}/data` }, nodeAffinity: { required: { nodeSelectorTerms: [everyNode] } } };
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: persistentVolumeName(name), labels: { [STORAGE_LABEL]: type } },
    spec: {
      storageClassName: type,
      capacity: { storage: quantityOf(size) },
      accessModes: ['ReadWriteMany', 'ReadWriteOnce', 'ReadOnlyMany'],
      persistentVolumeReclaimPolicy: 'Retain',
      ...(claim && { claimRef: { namespace, name: claimName, uid: claimUid } }),
      ...source,
    },
  };
}

export const renderLocalClass = (local: NonNullable<Storage['local']>): KubeObject => ({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: {
    name: LOCAL_CLASS,
    labels: { [STORAGE_LABEL]: LOCAL_CLASS },
    annotations: { 'storageclass.kubernetes.io/is-default-class': String(local.default) },
  },
  provisioner: `garboard/${LOCAL_CLASS}`,
  reclaimPolicy: 'Retain',
  volumeBindingMode: 'WaitForFirstConsumer',
});

export function renderLocalProvider({ storage, versions }: ClusterSpec): Part | undefined {
  if (!storage?.local) return undefined;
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
  return { unit: 'garboard-volumes', inputs: [unit, script], extras: [noProxy('garboard-volumes')] };
}
