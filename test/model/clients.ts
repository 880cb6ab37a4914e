import { objectKey } from '../../src/cluster/observed.ts';
import { GarboardError } from '../../src/errors.ts';
import type { EtcdClient } from '../../src/etcd/client.ts';
import type { HostTarget } from '../../src/host/host.ts';
import type { KubeClient } from '../../src/kube/client.ts';
import type { EtcdCluster, Peer } from './etcd.ts';
import { type ApiData, changeNode, DNS, withStatus } from './kubernetes.ts';
import type { Machine } from './machine.ts';
import type { Session } from './session.ts';

export function modelEtcd(session: Session, target: HostTarget): EtcdClient {
  const { datacenter } = session;
  const refused = (message: string) => new GarboardError('etcd-refused', `etcd on ${target.name}: ${message}`);
  function voterOn(machine: Machine): [EtcdCluster, Peer] {
    const cluster = datacenter.clusters.find(({ connected }) => connected.has(machine));
    const member = cluster?.connected.get(machine);
    if (!cluster || !member) throw new GarboardError('no-answer', `etcd on ${target.name} did not answer`);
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
    addLearner: (ip) => change('add', (cluster) => cluster.addLearner(datacenter.newId(), ip, clock.now)),
    promote: (id) => change('promote', (cluster) => cluster.promote(id, clock.now)),
    remove: (id) => change('remove', (cluster) => cluster.remove(id, clock.now)),
    moveLeader: (id) => change('moveLeader', (cluster, member) => cluster.moveLeader(member, id)),
  };
}

export function modelKube(session: Session, target: HostTarget): KubeClient {
  const { datacenter } = session;
  function apiOn(machine: Machine): ApiData {
    if (datacenter.apiServers.includes(machine)) return datacenter.api;
    throw new GarboardError('no-answer', `the API server on ${target.name} did not answer`);
  }
  const read = <Result>(work: (api: ApiData) => Result) => session.read(target, (machine) => work(apiOn(machine)));
  const change = <Result>(call: string, work: (api: ApiData) => Result) =>
    session.change(target, `api ${call}`, (machine) => work(apiOn(machine)));
  return {
    nodes: () => read(({ nodes }) => nodes),
    node: (name) => read(({ nodes }) => nodes[name]),
    markNode: (name, marks) =>
      change('markNode', (api) => {
        const node = api.nodes[name];
        if (!node) return false;
        const labels = Object.entries({ ...node.labels, ...marks.labels }).filter(([, value]) => value !== null);
        changeNode(api, name, {
          labels: Object.fromEntries(labels) as Record<string, string>,
          taintKeys: marks.tainted ? ['node-role.kubernetes.io/control-plane'] : [],
          cordonedBy: node.cordonedBy === 'operator' ? 'operator' : undefined,
          drained: false,
        });
        return true;
      }),
    cordon: (name, progress) =>
      change('cordon', (api) => {
        const node = api.nodes[name];
        if (node) changeNode(api, name, { cordonedBy: node.cordonedBy ?? 'garboard', drained: progress === 'drained' });
      }),
    get: (ref) =>
      read((api) => {
        const object = api.objects[objectKey(ref)];
        return object && object === api.objects[DNS] ? withStatus(api, object) : object;
      }),
    apply: (object) => change('apply', (api) => void (api.objects = { ...api.objects, [objectKey(object)]: object })),
    delete: (ref) =>
      change('delete', (api) => {
        api.objects = Object.fromEntries(Object.entries(api.objects).filter(([key]) => key !== objectKey(ref)));
      }),
    deleteNode: (name) =>
      change('deleteNode', (api) => {
        api.nodes = Object.fromEntries(Object.entries(api.nodes).filter(([each]) => each !== name));
        api.pods = api.pods.filter(({ node }) => node !== name);
      }),
    pods: (selector) =>
      read(({ pods }) =>
        pods
          .filter(({ node }) => 'node' in selector && node === selector.node)
          .map(({ name, node }) => ({ ...RUNNING_POD, name, node })),
      ),
    evict: ({ name }) =>
      change('evict', (api) => {
        const budget = api.pods.find((pod) => pod.name === name)?.budget;
        if (budget) return `The disruption budget ${budget} needs 1 healthy pods and has 1 currently`;
        api.pods = api.pods.filter((pod) => pod.name !== name);
        return undefined;
      }),
    podLog: () => read(() => ''),
  };
}

const RUNNING_POD = {
  namespace: 'default',
  phase: 'Running',
  ready: true,
  terminating: false,
  boundToNode: false,
  condition: 'Running',
};
