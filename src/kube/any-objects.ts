import type { KubeObject } from '../cluster/observed.ts';
import { GarboardError } from '../errors/error.ts';
import { once } from '../util/once.ts';

/** For objects of any kind, whose paths only the API server knows. `namespace` is for those that name none. */
export interface AnyObjects {
  /** Undefined if there is no such object, or no such kind. */
  get(object: KubeObject, namespace: string): Promise<KubeObject | undefined>;
  /** Returns the object as it is afterwards, or as it would be. */
  apply(object: KubeObject, namespace: string, how: 'really' | 'dry-run'): Promise<KubeObject>;
  /** A strategic merge patch, which only the built-in kinds take. */
  patch(object: KubeObject, namespace: string, patch: object, subresource?: string): Promise<void>;
  list<Item>(path: string, query: Record<string, string>): Promise<Item[]>;
  text(path: string): Promise<string | undefined>;
}

interface Resource {
  name: string;
  kind: string;
  namespaced: boolean;
}

type Call = (method: string, path: string, body?: object, contentType?: string) => Promise<string | undefined>;

export function anyObjects(call: Call, list: AnyObjects['list']): AnyObjects {
  const groups = new Map<string, Promise<Resource[]>>();

  async function pathOf({ apiVersion, kind, metadata }: KubeObject, namespace: string): Promise<string | undefined> {
    const group = `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}`;
    const read = async (): Promise<Resource[]> => JSON.parse((await call('GET', group)) ?? '{}').resources ?? [];
    const find = async (): Promise<Resource | undefined> =>
      (await once(groups, group, read)).find((each) => each.kind === kind && !each.name.includes('/'));
    let resource = await find();
    if (!resource) {
      // A CRD may have added the kind since the group was read.
      groups.delete(group);
      resource = await find();
    }
    const within = resource?.namespaced ? `/namespaces/${encodeURIComponent(metadata.namespace || namespace)}` : '';
    return resource && `${group}${within}/${resource.name}/${encodeURIComponent(metadata.name)}`;
  }

  async function requirePath(object: KubeObject, namespace: string): Promise<string> {
    const path = await pathOf(object, namespace);
    if (path) return path;
    throw new GarboardError(
      'api-refused',
      `the API server does not serve the kind ${object.kind} in ${object.apiVersion}`,
    );
  }

  return {
    async get(object, namespace) {
      const path = await pathOf(object, namespace);
      const text = path && (await call('GET', path));
      return text ? JSON.parse(text) : undefined;
    },
    async apply(object, namespace, how) {
      const path = await requirePath(object, namespace);
      const query = `fieldManager=garboard&force=true${how === 'dry-run' ? '&dryRun=All' : ''}`;
      return JSON.parse((await call('PATCH', `${path}?${query}`, object, 'application/apply-patch+yaml')) ?? '');
    },
    async patch(object, namespace, patch, subresource) {
      const path = [await requirePath(object, namespace), subresource].filter(Boolean).join('/');
      await call('PATCH', path, patch, 'application/strategic-merge-patch+json');
    },
    list,
    text: (path) => call('GET', path),
  };
}
