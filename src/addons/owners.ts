import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../cluster/observed.ts';
import type { AnyObjects } from '../kube/any-objects.ts';
import { contains } from '../util/compare.ts';
import { once } from '../util/once.ts';
import { isStatefulSet, RETAIN_CLAIMS } from './objects.ts';

interface Owner {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

const MAX_CONTROLLER_POLLS = 50;
const PAUSE_MS = 200;

const ownersOf = ({ metadata }: KubeObject): Owner[] => (metadata.ownerReferences as Owner[] | undefined) ?? [];

/**
 * Kubernetes deletes what an object owns along with it. Returns a function that takes claims, volumes, namespaces and CRDs
 * out of that, before the object is deleted. It reads each collection and each owner once.
 */
export function disowner(api: AnyObjects): (toDelete: KubeObject) => Promise<void> {
  const lists = new Map<string, Promise<KubeObject[]>>();
  const owners = new Map<string, Promise<KubeObject | undefined>>();

  const list = (apiVersion: string, kind: string, path: string): Promise<KubeObject[]> =>
    once(lists, path, async () =>
      (await api.list<KubeObject>(path, {})).map((each) => ({ ...each, apiVersion, kind })),
    );
  const read = ({ apiVersion, kind, name, uid }: Owner, namespace: string): Promise<KubeObject | undefined> =>
    once(owners, uid, () => api.get({ apiVersion, kind, metadata: { name } }, namespace));

  /** An object in a namespace can own only what is in the same one. */
  const candidatesFor = (namespace: string | undefined): Promise<KubeObject[]>[] =>
    namespace
      ? [list('v1', 'PersistentVolumeClaim', `/api/v1/namespaces/${namespace}/persistentvolumeclaims`)]
      : [
          list('v1', 'PersistentVolumeClaim', '/api/v1/persistentvolumeclaims'),
          list('v1', 'PersistentVolume', '/api/v1/persistentvolumes'),
          list('v1', 'Namespace', '/api/v1/namespaces'),
          list(
            'apiextensions.k8s.io/v1',
            'CustomResourceDefinition',
            '/apis/apiextensions.k8s.io/v1/customresourcedefinitions',
          ),
        ];

  async function leadsTo(uid: unknown, first: Owner, namespace: string): Promise<boolean> {
    const chain = new Map([[first.uid, first]]);
    for (const owner of chain.values()) {
      if (chain.has(String(uid))) return true;
      const object = await read(owner, namespace);
      for (const next of object ? ownersOf(object) : []) chain.set(next.uid, next);
    }
    return false;
  }

  return async (toDelete) => {
    await retainClaims(api, toDelete);
    for (const object of (await Promise.all(candidatesFor(toDelete.metadata.namespace))).flat()) {
      const { namespace = '' } = object.metadata;
      for (const owner of ownersOf(object)) {
        if (await isEphemeralVolume(object, owner)) continue;
        if (!(await leadsTo(toDelete.metadata.uid, owner, namespace))) continue;
        await retainClaims(api, await read(owner, namespace));
        await api.patch(object, namespace, { metadata: { ownerReferences: [{ $patch: 'delete', uid: owner.uid }] } });
      }
    }
  };

  /** Such a claim is a pod's scratch space, and one that stayed would keep the next pod of that name from starting. */
  async function isEphemeralVolume({ metadata }: KubeObject, owner: Owner): Promise<boolean> {
    const pod = owner.kind === 'Pod' ? await read(owner, metadata.namespace ?? '') : undefined;
    const { volumes = [] } = (pod?.spec ?? {}) as { volumes?: { name: string; ephemeral?: object }[] };
    return volumes.some(({ name, ephemeral }) => ephemeral && metadata.name === `${owner.name}-${name}`);
  }
}

/** Under the policy `Delete`, the controller would make the StatefulSet the owner of its claims again. */
async function retainClaims(api: AnyObjects, object: KubeObject | undefined): Promise<void> {
  if (!object || !isStatefulSet(object) || contains(object, RETAIN_CLAIMS)) return;
  await api.patch(object, '', RETAIN_CLAIMS);
  // A controller that does not see the change in this time is not running, and so adds no owner.
  for (let tries = 0; tries < MAX_CONTROLLER_POLLS; tries++) {
    const live = await api.get(object, '');
    if (!live || contains(live.status, { observedGeneration: live.metadata.generation })) return;
    await sleep(PAUSE_MS);
  }
}
