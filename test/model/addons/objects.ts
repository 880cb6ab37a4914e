import { type KubeObject, objectKey } from '../../../src/cluster/observed.ts';
import type { AnyObjects } from '../../../src/kube/any-objects.ts';
import { merged } from '../../../src/util/json.ts';
import type { ApiAccess } from '../clients.ts';
import type { ApiData } from '../kubernetes.ts';
import { releaseSecrets } from './revisions.ts';

/** No pod with this image is ever ready. */
export const BAD_IMAGE = 'no-such-image';

const CLUSTER_SCOPED = /^(Cluster|Namespace$|CustomResourceDefinition$|PersistentVolume$)|Class$/;

export const keyOf = (object: KubeObject, namespace: string): string =>
  CLUSTER_SCOPED.test(object.kind)
    ? objectKey(object)
    : `${object.kind}/${object.metadata.namespace || namespace}/${object.metadata.name}`;

export const isWorkload = ({ kind }: KubeObject): boolean => ['Deployment', 'DaemonSet', 'StatefulSet'].includes(kind);

/** With no object, deletes the one that is there. */
export function setObject(api: ApiData, key: string, object?: KubeObject): void {
  const { [key]: _former, ...others } = api.objects;
  api.objects = object ? { ...others, [key]: object } : others;
}

/** A workload's pods are ready at once, as long as any Node is. */
export const podsAreReady = (api: ApiData, key: string): boolean =>
  Object.values(api.nodes).some(({ ready }) => ready) &&
  !api.crashing?.includes(key) &&
  !JSON.stringify(api.objects[key].spec).includes(BAD_IMAGE);

function withStatus(api: ApiData, key: string): KubeObject | undefined {
  const object = api.objects[key];
  if (object?.kind === 'CustomResourceDefinition')
    return { ...object, status: { conditions: [{ type: 'Established', status: 'True' }] } };
  if (!object || !isWorkload(object)) return object;
  const { replicas = 1 } = object.spec as { replicas?: number };
  const ready = podsAreReady(api, key) ? replicas : 0;
  const status = { availableReplicas: ready, readyReplicas: ready, numberReady: ready };
  return { ...object, status: { ...status, desiredNumberScheduled: replicas } };
}

/** It has no field managers, and the add-ons' workloads have no Pods or Events. */
export function modelObjects({ read, change }: ApiAccess): AnyObjects {
  const write = (verb: string, key: string, fields: object) =>
    change(`${verb} ${key}`, (api) => {
      setObject(api, key, merged(api.objects[key], fields) as KubeObject);
      return api.objects[key];
    });
  return {
    get: (object, namespace) => read((api) => withStatus(api, keyOf(object, namespace))),
    apply: (object, namespace, how) =>
      how === 'really'
        ? write('apply', keyOf(object, namespace), object)
        : read((api) => merged(api.objects[keyOf(object, namespace)], object) as KubeObject),
    async patch(object, namespace, patch) {
      await write('patch', keyOf(object, namespace), patch);
    },
    list: <Item>(path: string, { labelSelector }: Record<string, string>) =>
      read((api) => {
        const [, namespace, resource] = /^\/api\/v1(?:\/namespaces\/([^/]+))?\/(\w+)$/.exec(path) ?? [];
        if (resource === 'secrets') return releaseSecrets(api, namespace, labelSelector) as Item[];
        if (resource === 'pods' || resource === 'events') return [];
        throw new Error(`the model cannot list ${path}`);
      }),
    text: (path) =>
      read(() => {
        if (path === '/version') return '{}';
        if (path === '/readyz') return 'ok';
        throw new Error(`the model cannot read ${path}`);
      }),
  };
}
