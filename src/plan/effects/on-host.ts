import type { EtcdData, HostState, Observed, UnitState } from '../../cluster/observed.ts';
import type { UnitName } from '../../cluster/units.ts';
import { holdsFormerData } from '../core/context.ts';
import type { Action, ActionOf, FileChange, RunUnit } from '../core/step.ts';
import { changed, type Effect, UNKNOWN, without } from './effect.ts';

export const STOPPED = { active: false, enabled: false, healthy: false };

/** An effect on the step's own host, if that is reachable. */
export const onHost =
  <Kind extends Action['kind']>(
    change: (action: ActionOf<Kind>, state: HostState, name: string, next: Observed) => Partial<HostState>,
  ): Effect<Kind> =>
  (action, name, next) => {
    const state = next.hosts[name];
    if (state) next.hosts[name] = changed(state, change(action, state, name, next));
  };

export const recordWritten: Effect<'write-record'> = (action, name, next) => {
  const { record, keys } = action;
  onHost<'write-record'>((_action, state) => ({
    record,
    unreadableRecord: undefined,
    keysDigest: { write: record.cluster?.keys.all, leave: state.keysDigest, remove: undefined }[keys],
  }))(action, name, next);
  if (keys === 'write') next.hasKeys = true;
};

export const filesWritten = onHost<'push-artifacts' | 'write-files'>(({ changes, readers }, state) => ({
  files: written(state, changes),
  units: changeUnits(state, readers, { startedWith: undefined }),
}));

export const hostConfigured = onHost<'configure-host'>(({ changes, dropped, applied }, state) => ({
  files: without(written(state, changes), dropped.files),
  settings: applied,
  settingsDrift: undefined,
}));

export const etcdDataSetAside = onHost<'set-aside-etcd-data'>((_action, state) => ({
  etcdData: undefined,
  etcdDamage: undefined,
  hasEtcdBootstrap: false,
  units: changeUnits(state, ['etcd'], STOPPED),
}));

export const hostCleaned = onHost<'clean-host'>((action, state) => ({
  record: undefined,
  unreadableRecord: undefined,
  keysDigest: undefined,
  trustedAuthorities: [],
  occupied: [],
  files: {},
  settings: undefined,
  units: {},
  etcdData: action.etcdData === 'leave' ? state.etcdData : undefined,
}));

/** A member's own disk is taken to hold its data still. */
export function diskMounted(
  { disk, formats }: ActionOf<'mount-disk'>,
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

export function unitRan(
  { unit, digest, keep, changes }: RunUnit,
  state: HostState,
  name: string,
  observed: Observed,
): Partial<HostState> {
  const healthyWith = keep ? digest : state.units[unit]?.healthyWith;
  const units = changed(state.units, {
    [unit]: { active: true, enabled: true, healthy: true, startedWith: digest, healthyWith },
  });
  const etcdData = state.etcdData ?? (unit === 'etcd' ? expectedData(state, name, observed) : undefined);
  return { units, files: written(state, changes), etcdData };
}

/** During the bootstrap, a member that a killed run started already has the ID that the others will get. */
export function etcdClusterIdOf({ etcd, cluster, hosts }: Observed): string {
  const started = Object.values(hosts).find(
    (host) => host.record?.cluster && host.etcdData && !holdsFormerData(cluster?.record, host),
  );
  return etcd?.clusterId ?? cluster?.record?.etcdClusterId ?? started?.etcdData?.clusterId ?? UNKNOWN;
}

function written(state: HostState, changes: FileChange[]): HostState['files'] {
  if (changes.length === 0) return state.files;
  const files = changed(state.files, {});
  for (const { file } of changes) {
    const { path, recipe, content } = file;
    const text = content.kind === 'text' ? content.text : content.kind === 'link' ? content.target : undefined;
    files[path] = { recipe, condition: 'intact', text };
  }
  return files;
}

export function changeUnits(state: HostState, names: UnitName[], change: Partial<UnitState>): HostState['units'] {
  const units = changed(state.units, {});
  for (const name of names) {
    const unit = units[name];
    if (unit) units[name] = changed(unit, change);
  }
  return units;
}
