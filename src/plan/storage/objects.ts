import { type KubeObject, type ObjectRef, objectKey } from '../../cluster/observed.ts';
import type { Volume } from '../../cluster/record.ts';
import { LOCAL_CLASS } from '../../cluster/storage.ts';
import { renderLocalClass, renderPersistentVolume } from '../../render/persistent-volumes.ts';
import { isNfs } from '../../schema/roles.ts';
import { contains } from '../../util/compare.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepSpec } from '../core/round-builder.ts';
import { claimOn, isListed, isLost, isMade, persistentVolumeOf, volumesOf } from './volumes.ts';

/** The PersistentVolumes of the volumes that exist, and the node-local class. */
export function planStorageObjects(context: PlanContext, round: RoundBuilder): void {
  const { site, observed } = context;
  const liveClass = observed.api?.objects[`StorageClass/${LOCAL_CLASS}`];
  const wantedClass = site.storage?.local && renderLocalClass(site.storage.local);
  round.addInOrder([
    wantedClass
      ? !contains(liveClass, wantedClass) && applyStep(wantedClass)
      : liveClass && deleteStep(liveClass, ' (its volumes are kept)'),
    ...volumesOf(context).map((volume) => volumeStep(context, volume, round.warnings)),
  ]);
}

function volumeStep(context: PlanContext, volume: Volume, warnings: string[]): StepSpec | undefined {
  const { name, hosts } = volume;
  const live = persistentVolumeOf(context, name);
  const user = claimOn(live);
  const settings = isListed(context, name) ? context.site.storage?.volumes[name] : undefined;
  if (!settings) {
    if (user)
      warnings.push(`The volume ${name} was removed from the site file, but is kept while the claim ${user} uses it.`);
    return live && !user ? deleteStep(live, `, and leave its data on ${hosts.join(', ')}`) : undefined;
  }
  if (!isMade(volume) || isLost(context, volume) || live?.metadata.deletionTimestamp) return undefined;

  const server = volume.type === 'nfs' ? context.site.hosts.find(isNfs)?.ip : undefined;
  const { uid, namespace, name: claimName } = live?.spec.claimRef ?? {};
  const reserved = namespace && `${namespace}/${claimName}`;
  if (live && live.spec.nfs?.server !== server) {
    // To create it again after a claim has had it would offer that claim's data to anyone.
    if (!uid) return deleteStep(live, ', to create it again with the address of its host');
    warnings.push(
      `${objectKey(live)} points to the NFS server ${live.spec.nfs?.server}, which Kubernetes cannot change. Delete it and its claim, and apply again.`,
    );
    return undefined;
  }
  if (uid && settings.claim && settings.claim !== reserved)
    warnings.push(
      `${objectKey(live as KubeObject)} stays bound to the claim ${reserved}. To give it to ${settings.claim}, delete it, and apply again.`,
    );
  const claim = uid ? reserved : settings.claim;
  const wanted = renderPersistentVolume(name, { ...settings, claim }, { nfsServer: server, claimUid: uid });
  return contains(live, wanted) && claim === reserved ? undefined : applyStep(wanted);
}

const applyStep = (object: KubeObject): StepSpec => ({
  verb: `objects:${object.metadata.name}`,
  host: null,
  summary: `apply ${objectKey(object)}`,
  action: { kind: 'apply-objects', objects: [object] },
});

const deleteStep = ({ apiVersion, kind, metadata: { name } }: ObjectRef, note: string): StepSpec => ({
  verb: `delete-object:${name}`,
  host: null,
  summary: `delete ${kind}/${name}${note}`,
  action: { kind: 'delete-object', ref: { apiVersion, kind, metadata: { name } } },
});
