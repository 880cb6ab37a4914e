import { knownCluster } from '../cluster/known-cluster.ts';
import {
  type ApiState,
  type EtcdData,
  type HostState,
  type NodeState,
  type Observed,
  objectKey,
  SALVAGE,
  type UnitState,
} from '../cluster/observed.ts';
import { SERVED } from '../cluster/served.ts';
import type { UnitName } from '../cluster/units.ts';
import { availableDnsReplicas, DNS_DEPLOYMENT } from '../render/coredns.ts';
import { withLabelsAndTaints } from '../render/node.ts';
import { holdsFormerData } from './core/context.ts';
import type { Action, FileChange, RunUnit, Step } from './core/step.ts';
import { addonsAfter } from './objects/addons.ts';
import { onStorage, withStorage } from './storage/effects.ts';

/** Stands for an ID that etcd has yet to choose. */
const UNKNOWN = 'unknown';
const STOPPED = { active: false, enabled: false, healthy: false };

/** The observation that is expected after a round. The given one is left as it is. */
export function afterRound(observed: Observed, steps: Step[], siteName: string): Observed {
  const next: Observed = {
    ...observed,
    hosts: { ...observed.hosts },
    etcd: observed.etcd && { ...observed.etcd },
    api: observed.api && { ...observed.api, nodes: { ...observed.api.nodes }, objects: { ...observed.api.objects } },
  };
  for (const { host, action } of steps) {
    const name = host ?? '';
    const state = next.hosts[name];
    if (state) next.hosts[name] = { ...state, ...onHost(action, state, name, next) };
    onEtcd(action, name, next);
    onApi(action, name, next);
    if (action.kind === 'tend-storage') onStorage(action, name, next.hosts);
    if ('name' in action) next.addons = addonsAfter(next, action);
    if (action.kind === 'archive-local-state') next.rememberedUid = undefined;
    if (action.kind === 'write-record' && action.keys === 'write') next.hasKeys = true;
  }
  const known = knownCluster(next.hosts, siteName, next.rememberedUid);
  next.cluster = !known?.record && observed.cluster?.isRebuilt ? observed.cluster : known;
  const isRebuilt = next.cluster?.record?.epoch !== observed.cluster?.record?.epoch;
  const stops = steps.some(({ action }) => action.kind === 'stop-units');
  const runs = (unit: UnitName): boolean => Object.values(next.hosts).some(({ units }) => units[unit]?.healthy);
  if (isRebuilt || (stops && !runs('etcd'))) next.etcd = undefined;
  // Restored data is taken to hold the same Nodes and objects, but none of them is known to be well.
  if (isRebuilt && next.api)
    next.api.nodes = Object.fromEntries(
      Object.entries(next.api.nodes).map(([name, node]) => [name, { ...node, ready: false }]),
    );
  return next;
}

function onHost(action: Action, state: HostState, name: string, observed: Observed): Partial<HostState> {
  switch (action.kind) {
    case 'write-record':
      return {
        record: action.record,
        keysDigest: { write: action.record.cluster?.keys.all, leave: state.keysDigest, remove: undefined }[action.keys],
      };
    case 'install-packages':
      return { missingTools: state.missingTools.filter((tool) => !action.tools.includes(tool)) };
    case 'tune-kernel':
      return { kernelGaps: [] };
    case 'mount-disk':
      return mounted(action, state, name, observed);
    case 'push-artifacts':
    case 'write-files':
      return {
        files: written(state, action.changes),
        units: changeUnits(state, action.readers, { startedWith: undefined }),
      };
    case 'run-unit':
      return ranUnit(action, state, name, observed);
    case 'stop-units':
      return { units: changeUnits(state, action.units, STOPPED) };
    case 'load-images':
      return { images: [...(state.images ?? []), ...action.images.map((image) => image.name)] };
    case 'write-etcd-bootstrap':
    case 'remove-etcd-bootstrap':
      return { hasEtcdBootstrap: action.kind === 'write-etcd-bootstrap' };
    case 'stage-snapshot':
    case 'salvage-etcd':
      return { staged: { source: 'source' in action ? action.source : SALVAGE, revision: 0, term: 0 } };
    case 'save-backup':
      return { safetyBackups: [...(state.safetyBackups ?? []), action.file] };
    case 'copy-backups':
      return { safetyBackups: [...(state.safetyBackups ?? []), ...action.files] };
    case 'try-backup':
      return { backup: { lastGood: observed.now }, triedBackupTarget: action.target };
    case 'restore-etcd':
      return { staged: undefined, etcdData: { clusterId: `restored-${action.token}`, memberId: `${UNKNOWN}-${name}` } };
    case 'set-aside-etcd-data':
      return {
        etcdData: undefined,
        etcdDamage: undefined,
        hasEtcdBootstrap: false,
        units: changeUnits(state, ['etcd'], STOPPED),
      };
    case 'remove-member':
      return state.etcdData?.memberId === action.memberId
        ? { units: changeUnits(state, ['etcd'], { healthy: false }) }
        : {};
    case 'await-mounts':
      return { storage: withStorage(state, { mounts: [...(state.storage?.mounts ?? []), ...action.volumes] }) };
    case 'prune':
      return { files: without(state.files, action.paths), units: without(state.units, action.units) };
    case 'clean-host':
      return {
        record: undefined,
        keysDigest: undefined,
        trustedAuthorities: [],
        occupied: [],
        files: {},
        units: {},
        etcdData: action.etcdData === 'leave' ? state.etcdData : undefined,
      };
    default:
      return {};
  }
}

/** A member's own disk is taken to hold its data still. */
function mounted(
  { disk, formats }: Extract<Action, { kind: 'mount-disk' }>,
  state: HostState,
  name: string,
  observed: Observed,
): Partial<HostState> {
  const disks: HostState['disks'] = { ...state.disks, [disk.use]: { device: 'busy', folder: 'mounted' } };
  if (disk.use !== 'etcd') return { disks };
  const hadData = !formats && state.units.etcd?.healthyWith !== undefined;
  return { disks, missingEtcdMount: undefined, etcdData: hadData ? expectedData(state, name, observed) : undefined };
}

function expectedData(state: HostState, name: string, observed: Observed): EtcdData {
  const member = observed.etcd?.members.find(({ ip }) => state.facts.addresses.includes(ip));
  return { clusterId: etcdClusterIdOf(observed), memberId: member?.id ?? `${UNKNOWN}-${name}` };
}

function ranUnit(
  { unit, digest, keep, changes }: RunUnit,
  state: HostState,
  name: string,
  observed: Observed,
): Partial<HostState> {
  const healthyWith = keep ? digest : state.units[unit]?.healthyWith;
  const units = Object.assign({}, state.units, {
    [unit]: { active: true, enabled: true, healthy: true, startedWith: digest, healthyWith },
  });
  const etcdData = state.etcdData ?? (unit === 'etcd' ? expectedData(state, name, observed) : undefined);
  return { units, files: written(state, changes), etcdData };
}

/** While founding, a member that a killed run started already has the ID that the others will get. */
function etcdClusterIdOf({ etcd, cluster, hosts }: Observed): string {
  const founder = Object.values(hosts).find(
    (host) => host.record?.cluster && host.etcdData && !holdsFormerData(cluster?.record, host),
  );
  return etcd?.clusterId ?? cluster?.record?.etcdClusterId ?? founder?.etcdData?.clusterId ?? UNKNOWN;
}

function onEtcd(action: Action, name: string, observed: Observed): void {
  const { etcd, hosts, cluster } = observed;
  if (action.kind === 'await-etcd' && !etcd) {
    const members = (cluster?.record?.voters ?? []).map((voter) => ({
      ...voter,
      id: hosts[voter.name]?.etcdData?.memberId ?? `lost-${voter.name}`,
      isLearner: false,
    }));
    observed.etcd = {
      clusterId: etcdClusterIdOf(observed),
      leaderId: UNKNOWN,
      members,
      alarms: [],
      revision: 0,
      dbBytes: 0,
    };
    // A member that was running all along lacked only the quorum.
    for (const { name: voter, ip } of members) {
      const state = hosts[voter];
      if (state?.units.etcd?.active && state.etcdData && state.facts.addresses.includes(ip))
        hosts[voter] = { ...state, units: changeUnits(state, ['etcd'], { healthy: true }) };
    }
  }
  if (!etcd) return;
  if (action.kind === 'add-learner')
    etcd.members = [...etcd.members, { id: `${UNKNOWN}-${name}`, name: '', ip: action.ip, isLearner: true }];
  if (action.kind === 'promote-learner')
    etcd.members = etcd.members.map((member) =>
      member.ip === action.ip ? { ...member, name, isLearner: false } : member,
    );
  if (action.kind === 'clear-alarm') etcd.alarms = etcd.alarms.filter((alarm) => alarm !== action.alarm);
  if (action.kind === 'remove-member') etcd.members = etcd.members.filter(({ id }) => id !== action.memberId);
  if (action.kind === 'hand-over-leadership' && etcd.leaderId === action.memberId) etcd.leaderId = action.successorId;
}

function onApi(action: Action, name: string, observed: Observed): void {
  const api = (): ApiState => (observed.api ??= { nodes: {}, objects: {} });
  const changeNode = (change: Partial<NodeState>): void => {
    api().nodes[name] = {
      ready: false,
      kubeletVersion: '',
      labels: {},
      taintKeys: [],
      ...api().nodes[name],
      ...change,
    };
  };
  switch (action.kind) {
    case 'apply-objects':
      for (const object of action.objects)
        api().objects[objectKey(object)] = { ...api().objects[objectKey(object)], ...object };
      return;
    case 'delete-object': {
      const { served } = api();
      delete api().objects[objectKey(action.ref)];
      if (served) api().served = without(served, [action.ref.metadata.name.replace(SERVED.prefix, '')]);
      return;
    }
    case 'mark-node': {
      const cordonedBy = api().nodes[name]?.cordonedBy === 'operator' ? 'operator' : undefined;
      return changeNode({
        ...withLabelsAndTaints(api().nodes[name], action.marks),
        cordonedBy,
        drained: false,
        hasDrainNotes: false,
      });
    }
    case 'await-node':
      return changeNode({ ready: true });
    case 'drain-node':
      return changeNode({ cordonedBy: api().nodes[name]?.cordonedBy ?? 'garboard', drained: true });
    case 'delete-node':
      delete api().nodes[name];
      return;
    case 'renew-dns':
    case 'await-dns': {
      const key = objectKey(DNS_DEPLOYMENT);
      const availableReplicas = Math.max(action.replicas, availableDnsReplicas(api().objects[key]));
      api().objects[key] = { ...DNS_DEPLOYMENT, ...api().objects[key], status: { availableReplicas } };
      return;
    }
    default:
  }
}

function written(state: HostState, changes: FileChange[]): HostState['files'] {
  if (changes.length === 0) return state.files;
  const files = { ...state.files };
  for (const { file } of changes) {
    const { path, recipe, content } = file;
    const text = content.kind === 'text' ? content.text : content.kind === 'link' ? content.target : undefined;
    files[path] = { recipe, condition: 'intact', text };
  }
  return files;
}

function changeUnits(state: HostState, names: UnitName[], change: Partial<UnitState>): HostState['units'] {
  const units = { ...state.units };
  for (const name of names) {
    const unit = units[name];
    if (unit) units[name] = { ...unit, ...change };
  }
  return units;
}

function without<Value>(map: Partial<Record<string, Value>>, keys: string[]): Record<string, Value> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key))) as Record<string, Value>;
}
