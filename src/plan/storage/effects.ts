import type { HostState, Observed } from '../../cluster/observed.ts';
import { STORAGE } from '../../cluster/paths.ts';
import type { Brick, GlusterVolume, PoolView, StorageOperation, StorageState } from '../../cluster/storage.ts';
import { viewOf } from './pool.ts';

export const withStorage = ({ storage }: HostState, change: Partial<StorageState>): StorageState => ({
  folders: [],
  mounts: [],
  ...storage,
  ...change,
});

/** Puts into `hosts` what is expected of them once an operation has run on the host of that name. */
export function onStorage(work: StorageOperation, name: string, hosts: Observed['hosts']): void {
  const runner = hosts[name];
  if (!runner) return;
  const change = (host: string, state: HostState, what: Partial<StorageState>): void => {
    hosts[host] = { ...state, storage: withStorage(state, what) };
  };
  if (work.operation === 'make-folder')
    return change(name, runner, { folders: [...(runner.storage?.folders ?? []), work.volume] });
  const view = viewOf(name, runner);
  const alone = (uuid: string): Partial<StorageState> => ({ gluster: { uuid, peers: [], volumes: {} } });
  if (work.operation === 'forget-pool') return change(name, runner, alone(view.uuid));

  const detached = work.operation === 'detach' ? work.uuid : undefined;
  const members = [view.uuid, ...view.peers, ...(work.operation === 'probe' ? [work.uuid] : [])].filter(
    (uuid) => uuid !== detached,
  );
  const volumes =
    'volume' in work ? { ...view.volumes, [work.volume]: changed(work, view.volumes[work.volume]) } : view.volumes;
  for (const [host, state] of Object.entries(hosts)) {
    const own = viewOf(host, state);
    const begins = (volume: string): boolean =>
      'volume' in work &&
      work.volume === volume &&
      (work.operation === 'start' || (work.operation === 'add-copy' && work.on.uuid === own.uuid));
    const seen: PoolView['volumes'] = Object.fromEntries(
      Object.entries(volumes).map(([volume, each]) => [
        volume,
        { ...each, served: begins(volume) || own.volumes[volume]?.served === true },
      ]),
    );
    if (own.uuid === detached) change(host, state, alone(own.uuid));
    else if (members.includes(own.uuid))
      change(host, state, {
        gluster: { uuid: own.uuid, peers: members.filter((uuid) => uuid !== own.uuid), volumes: seen },
      });
  }
}

const NEW: GlusterVolume = { version: 0, started: false, copies: [], options: {}, served: false, healing: false };

function changed(work: Extract<StorageOperation, { volume: string }>, before = NEW): GlusterVolume {
  const volume = { ...before, version: before.version + 1 };
  const brickOn = (host: Omit<Brick, 'path'>): Brick => ({ ...host, path: `${STORAGE}/glusterfs/${work.volume}` });
  switch (work.operation) {
    case 'create':
      return { ...NEW, version: 1, copies: work.on.map(brickOn) };
    case 'set':
      return { ...volume, options: { ...volume.options, ...work.options } };
    case 'add-copy':
      return { ...volume, copies: [...volume.copies, brickOn(work.on)] };
    case 'drop-copy':
      return { ...volume, copies: volume.copies.filter(({ uuid }) => uuid !== work.copy.uuid) };
    default:
      return { ...volume, started: true };
  }
}
