import type { ClusterKeys } from '../../src/cluster/keys.ts';
import { objectKey } from '../../src/cluster/observed.ts';
import { STORAGE_LABEL } from '../../src/cluster/storage.ts';
import { RUNTIME_CLASS_LABEL } from '../../src/components/index.ts';
import { GarboardError } from '../../src/errors/error.ts';
import type { EtcdClient } from '../../src/etcd/client.ts';
import type { HostTarget } from '../../src/host/host.ts';
import type { KubeClient } from '../../src/kube/client.ts';
import { servedEntryOf } from '../../src/kube/served.ts';
import { withLabelsAndTaints } from '../../src/render/node.ts';
import { modelObjects } from './addons/objects.ts';
import type { EtcdCluster, Peer } from './etcd.ts';
import { digestOfText } from './fake-pki.ts';
import { readKeyFile } from './key-files.ts';
import { type ApiData, changeNode, DNS, dnsPods, withStatus } from './kubernetes.ts';
import type { Machine, Process } from './machine.ts';
import { deletePod, evictPod, podStateOf } from './pods.ts';
import { proxyPodsOf } from './predecessors.ts';
import type { Session } from './session.ts';
import { apiAdmits, etcdAdmits, ownEnd, PATHS } from './tls.ts';

const CORRUPT = 'etcdserver: corrupt cluster';
const BAD_CERTIFICATE = 'a certificate has expired or is not trusted';

export function modelEtcd(session: Session, target: HostTarget, keys: ClusterKeys): EtcdClient {
  const { datacenter } = session;
  const refused = (message: string) => new GarboardError('etcd-refused', `etcd on ${target.name}: ${message}`);
  function voterOn(machine: Machine): [EtcdCluster, Peer] {
    const cluster = datacenter.clusters.find(({ connected }) => connected.has(machine));
    const member = cluster?.connected.get(machine);
    if (!cluster || !member) throw new GarboardError('no-answer', `etcd on ${target.name} did not answer`);
    if (!etcdAdmits(machine, ownEnd(keys, 'etcd'), session.now()))
      throw new GarboardError('no-answer', `etcd on ${target.name}: ${BAD_CERTIFICATE}`);
    if (member.isLearner) throw refused('rpc not supported for learner');
    return [cluster, member];
  }
  const change = (call: string, work: (cluster: EtcdCluster, member: Peer) => string | undefined) =>
    session.change(target, `etcd ${call}`, (machine) => {
      const error = work(...voterOn(machine));
      if (error) throw refused(`etcdserver: ${error}`);
    });
  const { clock } = datacenter;
  return {
    state: () => session.read(target, (machine) => voterOn(machine)[0].state()),
    testWrite: () =>
      session.read(target, (machine) => {
        const [alarm] = voterOn(machine)[0].alarms;
        if (alarm) throw refused(alarm === 'NOSPACE' ? 'etcdserver: mvcc: database space exceeded' : CORRUPT);
      }),
    hashAt: () =>
      session.read(target, (machine) => {
        voterOn(machine);
        datacenter.hashesTaken++;
        return {
          hash: machine.data?.altered ? Number.parseInt(digestOfText(machine.data.altered).slice(0, 8), 16) : 0,
          compactedAt: 0,
        };
      }),
    clearAlarm: (alarm) =>
      change('disarm', (cluster) => {
        const variants = new Set([...cluster.connected.keys()].map(({ data }) => data?.altered));
        if (alarm === 'CORRUPT' && variants.size > 1) throw new Error('CORRUPT was cleared while the members differ');
        const hasRoom = [...cluster.connected].every(
          ([{ units }, { isFull }]) => !isFull || units.etcd?.process?.text.includes('--quota-backend-bytes'),
        );
        // A member that is still full raises the alarm again at the next write.
        if (alarm === 'CORRUPT' || hasRoom) cluster.alarms = cluster.alarms.filter((each) => each !== alarm);
        return undefined;
      }),
    addLearner: (ip) => change('add', (cluster) => cluster.addLearner(datacenter.newId(), ip, clock.now)),
    promote: (id) => change('promote', (cluster) => cluster.promote(id, clock.now)),
    remove: (id) => change('remove', (cluster) => cluster.remove(id, clock.now)),
    moveLeader: (id) => change('moveLeader', (cluster, member) => cluster.moveLeader(member, id)),
    secretNotUnder: (key) =>
      session.read(target, (machine) => {
        const { secrets } = voterOn(machine)[0].api;
        return Object.keys(secrets).find((path) => secrets[path] !== key);
      }),
  };
}

export interface ApiAccess {
  read: <Result>(work: (api: ApiData, server: Process) => Result) => Promise<Result>;
  change: <Result>(call: string, work: (api: ApiData, server: Process) => Result) => Promise<Result>;
  refused: (message: string) => GarboardError;
}

/** The way to one API server. */
export function apiAccess(session: Session, target: HostTarget, keys: ClusterKeys): ApiAccess {
  const { datacenter } = session;
  const refused = (message: string) => new GarboardError('api-refused', `the API server on ${target.name}: ${message}`);
  function serverOn(machine: Machine): [EtcdCluster, Process] {
    const [cluster, server] = [datacenter.apiServers.get(machine), machine.units['kube-apiserver']?.process];
    if (!cluster || !server) throw new GarboardError('no-answer', `the API server on ${target.name} did not answer`);
    if (apiAdmits(server, ownEnd(keys, 'cluster'), session.now())) return [cluster, server];
    throw new GarboardError('no-answer', `the API server on ${target.name}: ${BAD_CERTIFICATE}`);
  }
  const read = <Result>(work: (api: ApiData, server: Process) => Result) =>
    session.read(target, (machine) => {
      const [{ api }, server] = serverOn(machine);
      return work(api, server);
    });
  const change = <Result>(call: string, work: (api: ApiData, server: Process) => Result) =>
    session.change(target, `api ${call}`, (machine) => {
      const [{ api, alarms }, server] = serverOn(machine);
      if (alarms.includes('NOSPACE')) throw refused('etcdserver: mvcc: database space exceeded');
      if (alarms.includes('CORRUPT')) throw refused(CORRUPT);
      return work(api, server);
    });
  return { read, change, refused };
}

/** As the API stores a merge patch: null deletes, and a map that this empties goes too. */
function patched(object, patch) {
  if (typeof patch !== 'object' || patch === null) return patch;
  const entries = Object.entries({ ...object, ...patch }).map(([key, value]) => [
    key,
    key in patch ? patched(object?.[key], value) : value,
  ]);
  return Object.fromEntries(
    entries.filter(([key, value]) => value !== null && !(key === 'annotations' && Object.keys(value).length === 0)),
  );
}

export function modelKube(session: Session, target: HostTarget, keys: ClusterKeys): KubeClient {
  const access = apiAccess(session, target, keys);
  const { read, change, refused } = access;
  return {
    any: modelObjects(access),
    nodes: () => read(({ nodes }) => nodes),
    node: (name) => read(({ nodes }) => nodes[name]),
    createNode: (name, podRanges, labelsAndTaints) =>
      change('createNode', (api) =>
        changeNode(api, name, { ready: false, podRanges, ...withLabelsAndTaints(undefined, labelsAndTaints) }),
      ),
    setLabelsAndTaints: (name, labelsAndTaints) =>
      change('setLabelsAndTaints', (api) => {
        const node = api.nodes[name];
        if (!node) return false;
        changeNode(api, name, {
          ...withLabelsAndTaints(node, labelsAndTaints),
          cordonedBy: node.cordonedBy === 'operator' ? 'operator' : undefined,
          drained: false,
          hasDrainNotes: false,
        });
        return true;
      }),
    labelNode: (name, changes, owned) =>
      change('labelNode', (api) => {
        const labels = Object.entries({ ...api.nodes[name].labels, ...changes }).filter(([, value]) => value !== null);
        changeNode(api, name, { labels: Object.fromEntries(labels) as Record<string, string>, owned });
        return true;
      }),
    served: () => read(({ objects }) => Object.fromEntries(Object.values(objects).flatMap(servedEntryOf))),
    labelled: () =>
      read(({ objects }) =>
        Object.values(objects).filter(
          ({ metadata }) => metadata.labels?.[STORAGE_LABEL] ?? metadata.labels?.[RUNTIME_CLASS_LABEL],
        ),
      ),
    disruptionBudgets: () =>
      read(({ objects }) => Object.values(objects).filter(({ kind }) => kind === 'PodDisruptionBudget')),
    networkPolicies: () =>
      read(({ objects }) =>
        Object.values(objects).flatMap(({ kind, metadata }) =>
          kind === 'NetworkPolicy' ? `${metadata.namespace}/${metadata.name}` : [],
        ),
      ),
    cordon: (name, progress) =>
      change('cordon', (api) => {
        const node = api.nodes[name];
        if (node)
          changeNode(api, name, {
            cordonedBy: node.cordonedBy ?? 'garboard',
            drained: progress === 'drained',
            hasDrainNotes: true,
          });
      }),
    get: (ref) =>
      read((api) => {
        const object = api.objects[objectKey(ref)];
        return object && object === api.objects[DNS] ? withStatus(api, object) : object;
      }),
    apply: (object) => change('apply', (api) => void (api.objects = { ...api.objects, [objectKey(object)]: object })),
    patch: (ref, patch) =>
      change('patch', (api) => {
        const { name } = ref.metadata;
        if (ref.kind === 'Node')
          changeNode(api, name, { labels: patched(api.nodes[name].labels, patch.metadata.labels) });
        else api.objects = { ...api.objects, [objectKey(ref)]: patched(api.objects[objectKey(ref)], patch) };
      }),
    delete: (ref) =>
      change('delete', (api) => {
        if (ref.kind === 'Pod') deletePod(api, ref.metadata.name);
        api.objects = Object.fromEntries(Object.entries(api.objects).filter(([key]) => key !== objectKey(ref)));
      }),
    deleteNode: (name) =>
      change('deleteNode', (api) => {
        api.nodes = Object.fromEntries(Object.entries(api.nodes).filter(([each]) => each !== name));
        for (const pod of api.pods) if (pod.node === name) deletePod(api, pod.name);
      }),
    pods: (selector) =>
      read((api) => {
        const { node, namespace }: { node?: string; namespace?: string } = selector === 'all' ? {} : selector;
        if (selector.label === 'k8s-app=kube-proxy') return proxyPodsOf(api);
        if (namespace === 'kube-system') return dnsPods(api);
        return api.pods.filter((pod) => !node || pod.node === node).map((pod) => podStateOf(api, pod, session.now()));
      }),
    evict: ({ name }) => change('evict', (api) => evictPod(api, name, session.now())),
    podLog: () => read(() => ''),
    exec: () => read(() => ''),
    rewriteSecrets: () =>
      change('rewriteSecrets', (api, { loaded }) => {
        const { presents = '', accepts = [] } = loaded[PATHS.encryption];
        if (Object.values(api.secrets).some((key) => !accepts.includes(key))) throw refused('no matching key');
        api.secrets = Object.fromEntries(Object.keys(api.secrets).map((path) => [path, presents]));
      }),
    deprecatedApis: () => read((_api, server) => server.deprecatedApis ?? []),
    staleRootCa: (bundle) =>
      read(({ rootCa }) => (rootCa?.join() === readKeyFile(bundle).accepts?.join() ? undefined : 'default')),
  };
}
