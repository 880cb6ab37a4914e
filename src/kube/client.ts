import pLimit from 'p-limit';
import type { DeprecatedApi, KubeObject, NodeState, ObjectRef } from '../cluster/observed.ts';
import type { PodState } from '../cluster/pods.ts';
import { SERVED, type Served } from '../cluster/served.ts';
import { STORAGE_LABEL } from '../cluster/storage.ts';
import { RUNTIME_CLASS_LABEL } from '../components/index.ts';
import { GarboardError } from '../errors/error.ts';
import { type LabelsAndTaints, withLabelsAndTaints } from '../render/node.ts';
import type { Tunnel } from '../ssh/tunnel.ts';
import { jsonOf } from '../util/json.ts';
import { type AnyObjects, anyObjects } from './any-objects.ts';
import { EXEC_PROTOCOLS, execResultOf } from './exec.ts';
import { type ApiNode, cordonPatch, labelsAndTaintsPatch, labelsPatch, nodeStateOf } from './nodes.ts';
import { type ApiPod, podStateOf } from './pods.ts';
import { servedEntryOf } from './served.ts';

export interface KubeClient {
  any: AnyObjects;
  nodes(): Promise<Record<string, NodeState>>;
  node(name: string): Promise<NodeState | undefined>;
  createNode(name: string, podRanges: string[], labelsAndTaints: LabelsAndTaints): Promise<void>;
  /** Also lifts a cordon that garboard set. Returns false if there is no such Node. */
  setLabelsAndTaints(name: string, labelsAndTaints: LabelsAndTaints): Promise<boolean>;
  /** Sets labels and takes off those that are null. `owned` is as in `LabelsAndTaints`. */
  labelNode(name: string, labels: LabelsAndTaints['labels'], owned: string[]): Promise<boolean>;
  /** What `serve` has left in the API. */
  served(): Promise<Served>;
  /** garboard's objects whose names come from the site file: PersistentVolumes, the StorageClass and RuntimeClasses. */
  labelled(): Promise<KubeObject[]>;
  disruptionBudgets(namespace: string): Promise<KubeObject[]>;
  /** As `namespace/name`. */
  networkPolicies(): Promise<string[]>;
  cordon(name: string, progress: 'draining' | 'drained'): Promise<void>;
  get(ref: ObjectRef): Promise<KubeObject | undefined>;
  apply(object: KubeObject): Promise<void>;
  /** A JSON merge patch. */
  patch(ref: ObjectRef, patch: object): Promise<void>;
  delete(ref: ObjectRef): Promise<void>;
  pods(selector: 'all' | { node: string } | { namespace: string; label?: string }): Promise<PodState[]>;
  /** Deletes the Node, and at once the pods that were bound to it. */
  deleteNode(name: string): Promise<void>;
  /** Returns why the pod may not go yet, if it may not. */
  evict(pod: PodState): Promise<string | undefined>;
  podLog(pod: PodState): Promise<string>;
  /** The standard output of a command that needs no input. */
  exec(pod: PodState, command: string[]): Promise<string>;
  /** Saves every Secret unchanged, which stores it under the key that encrypts now. */
  rewriteSecrets(): Promise<void>;
  /** A namespace whose pods would be given other CAs than these, if there is one. */
  staleRootCa(bundle: string): Promise<string | undefined>;
  /** Those that this API server was asked for since it started. */
  deprecatedApis(): Promise<DeprecatedApi[]>;
}

interface ApiStatus {
  message?: string;
  details?: { causes?: { message: string }[] };
}

const PAGE_SIZE = '500';
const NOT_FOUND = 404;
const TOO_MANY = 429;

export function kubeClient(tunnel: Tunnel): KubeClient {
  /** Undefined if there is no such object. */
  async function call(method: string, path: string, body?: object, contentType?: string): Promise<string | undefined> {
    const { status, text } = await tunnel.send(method, path, body, contentType);
    if (status < 300) return text;
    if (status === NOT_FOUND && method !== 'PATCH') return undefined;
    throw new GarboardError('api-refused', `${tunnel.label}: ${explain(status, text)}`);
  }

  async function get<Result>(path: string): Promise<Result | undefined> {
    const text = await call('GET', path);
    return text === undefined ? undefined : JSON.parse(text);
  }

  async function list<Item, State>(
    path: string,
    query: Record<string, string>,
    stateOf: (item: Item) => State,
  ): Promise<State[]> {
    const states: State[] = [];
    let next = '';
    do {
      const page = await get<{ items: Item[]; metadata: { continue?: string } }>(
        `${path}?${new URLSearchParams({ ...query, limit: PAGE_SIZE, continue: next }).toString()}`,
      );
      states.push(...(page?.items ?? []).map(stateOf));
      next = page?.metadata.continue ?? '';
    } while (next);
    return states;
  }

  async function patchNode(name: string, patchOf: (node: ApiNode) => object): Promise<boolean> {
    const node = await get<ApiNode>(`/api/v1/nodes/${name}`);
    if (node) await call('PATCH', `/api/v1/nodes/${name}`, patchOf(node), 'application/merge-patch+json');
    return node !== undefined;
  }

  const podsOn = (node: string): Promise<PodState[]> =>
    list('/api/v1/pods', { fieldSelector: `spec.nodeName=${node}` }, podStateOf);
  const podPath = ({ namespace, name }: PodState): string => `/api/v1/namespaces/${namespace}/pods/${name}`;

  return {
    any: anyObjects(call, (path, query) => list(path, query, (item: never) => item)),
    nodes: async () =>
      Object.fromEntries(
        await list('/api/v1/nodes', {}, (node: ApiNode) => [node.metadata.name, nodeStateOf(node)] as const),
      ),
    node: (name) => get<ApiNode>(`/api/v1/nodes/${name}`).then((node) => node && nodeStateOf(node)),
    async createNode(name, podCIDRs, labelsAndTaints) {
      const { labels, taints } = withLabelsAndTaints(undefined, labelsAndTaints);
      await call('POST', '/api/v1/nodes', {
        metadata: { name, labels },
        spec: { podCIDR: podCIDRs[0], podCIDRs, taints },
      });
    },
    setLabelsAndTaints: (name, labelsAndTaints) =>
      patchNode(name, (node) => labelsAndTaintsPatch(node, labelsAndTaints)),
    labelNode: (name, labels, owned) => patchNode(name, () => labelsPatch(labels, owned)),
    async served() {
      const path = `/api/v1/namespaces/${SERVED.namespace}/configmaps`;
      return Object.fromEntries((await list(path, { labelSelector: SERVED.label }, servedEntryOf)).flat());
    },
    async labelled() {
      const ours = (apiVersion: string, kind: string, labelSelector = STORAGE_LABEL): Promise<KubeObject[]> =>
        list(collectionOf({ apiVersion, kind }), { labelSelector }, (item: KubeObject) => ({
          ...item,
          apiVersion,
          kind,
        }));
      const lists = await Promise.all([
        ours('v1', 'PersistentVolume'),
        ours('storage.k8s.io/v1', 'StorageClass'),
        ours('node.k8s.io/v1', 'RuntimeClass', RUNTIME_CLASS_LABEL),
      ]);
      return lists.flat();
    },
    disruptionBudgets: (namespace) =>
      list(`/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`, {}, (item: KubeObject) => item),
    networkPolicies: () =>
      list(
        '/apis/networking.k8s.io/v1/networkpolicies',
        {},
        ({ metadata }: ObjectRef) => `${metadata.namespace}/${metadata.name}`,
      ),
    async cordon(name, progress) {
      await patchNode(name, (node) => cordonPatch(node, progress));
    },
    get: (ref) => get(pathOf(ref)),
    async apply(object) {
      await call('PATCH', `${pathOf(object)}?fieldManager=garboard&force=true`, object, 'application/apply-patch+yaml');
    },
    async patch(ref, patch) {
      await call('PATCH', pathOf(ref), patch, 'application/merge-patch+json');
    },
    async delete(ref) {
      await call('DELETE', pathOf(ref));
    },
    async deleteNode(name) {
      await call('DELETE', `/api/v1/nodes/${name}`);
      // Kubernetes would do this a minute later, and count them as running until then.
      for (const pod of await podsOn(name)) await call('DELETE', `${podPath(pod)}?gracePeriodSeconds=0`);
    },
    pods: (selector) =>
      selector === 'all'
        ? list('/api/v1/pods', {}, podStateOf)
        : 'node' in selector
          ? podsOn(selector.node)
          : list<ApiPod, PodState>(
              `/api/v1/namespaces/${selector.namespace}/pods`,
              { labelSelector: selector.label ?? '' },
              podStateOf,
            ),
    async evict(pod) {
      const eviction = {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name: pod.name, namespace: pod.namespace },
      };
      const { status, text } = await tunnel.send('POST', `${podPath(pod)}/eviction`, eviction);
      if (status < 300 || status === NOT_FOUND) return undefined;
      return (status === TOO_MANY && statusOf(text).details?.causes?.[0]?.message) || explain(status, text);
    },
    podLog: async (pod) => (await call('GET', `${podPath(pod)}/log?tailLines=1000`)) ?? '',
    async exec(pod, command) {
      const query = new URLSearchParams([
        ['stdout', 'true'],
        ...command.map((word): [string, string] => ['command', word]),
      ]);
      const { status, text, messages } = await tunnel.receive(
        `${podPath(pod)}/exec?${query.toString()}`,
        EXEC_PROTOCOLS,
      );
      const { stdout, error } = messages ? execResultOf(messages) : { stdout: '', error: explain(status, text) };
      if (error) throw new GarboardError('api-refused', `${tunnel.label}: ${error}`);
      return stdout;
    },
    async rewriteSecrets() {
      const secrets = await list('/api/v1/secrets', {}, ({ metadata: { name, namespace } }: ObjectRef) =>
        pathOf({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace } }),
      );
      // An empty patch cannot conflict with anyone's write.
      await pLimit(8).map(secrets, async (path) => {
        const { status, text } = await tunnel.send('PATCH', path, {}, 'application/merge-patch+json');
        if (status >= 300 && status !== NOT_FOUND)
          throw new GarboardError('api-refused', `${tunnel.label}: ${path}: ${explain(status, text)}`);
      });
    },
    async staleRootCa(bundle) {
      const stale = await list(
        '/api/v1/configmaps',
        { fieldSelector: 'metadata.name=kube-root-ca.crt' },
        ({ metadata, data }: ObjectRef & { data?: Record<string, string> }) =>
          data?.['ca.crt'] === bundle ? undefined : metadata.namespace,
      );
      return stale.find(Boolean);
    },
    async deprecatedApis() {
      const lines = ((await call('GET', '/metrics')) ?? '').match(/^apiserver_requested_deprecated_apis\{.*/gm) ?? [];
      return lines.flatMap((line) => {
        const label = (name: string): string => new RegExp(`[{,]${name}="([^"]*)"`).exec(line)?.[1] ?? '';
        const name = `${[label('group'), label('version')].filter(Boolean).join('/')} ${label('resource')}`;
        return label('removed_release') ? [{ name, removedIn: label('removed_release') }] : [];
      });
    },
  };
}

const pathOf = (ref: ObjectRef): string => `${collectionOf(ref, ref.metadata.namespace)}/${ref.metadata.name}`;

function collectionOf({ apiVersion, kind }: Omit<ObjectRef, 'metadata'>, namespace?: string): string {
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ''}/${plural}`;
}

const statusOf = (text: string): ApiStatus => jsonOf(text) ?? {};

/** Never empty, or a refused eviction would read as one that was granted. */
const explain = (status: number, text: string): string => statusOf(text).message || text.trim() || `HTTP ${status}`;
