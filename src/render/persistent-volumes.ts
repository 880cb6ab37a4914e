import type { KubeObject } from '../cluster/observed.ts';
import { MOUNTS } from '../cluster/paths.ts';
import { LOCAL_CLASS, STORAGE_LABEL } from '../cluster/storage.ts';
import type { Site } from '../schema/site.ts';
import { MEBIBYTE } from '../util/bytes.ts';

type Storage = NonNullable<Site['storage']>;

export const persistentVolumeName = (volume: string): string => `garboard-${volume}`;

/** As the API spells it, so that the object reads back the same. */
function quantityOf(bytes: number): string {
  const mebibytes = Math.ceil(bytes / MEBIBYTE);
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
