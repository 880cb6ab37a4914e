import { STORAGE } from '../cluster/paths.ts';
import type { Brick, BrickHealth, GlusterVolume, StorageOperation, StorageState } from '../cluster/storage.ts';
import type { Call } from './script.ts';

/** The calls of `storage.sh` that do an operation. */
export function callsFor(work: StorageOperation): Call[] {
  switch (work.operation) {
    case 'make-folder':
      return [['make_folder', work.volume]];
    case 'forget-pool':
      return [['forget_pool']];
    case 'probe':
      return [['add_peer', work.ip]];
    case 'detach':
      return [['detach_peer', work.uuid]];
    case 'create':
      return [['create_volume', work.volume, ...work.on.map(({ ip }) => ip)]];
    case 'set':
      return Object.entries(work.options).map((option) => ['gluster', 'volume', 'set', work.volume, ...option]);
    case 'start':
      return [['gluster', 'volume', 'start', work.volume, 'force']];
    case 'add-copy':
      return [['add_copy', work.volume, work.copies, work.on.ip]];
    case 'drop-copy':
      return [
        [
          'gluster',
          'volume',
          'remove-brick',
          work.volume,
          'replica',
          work.copies,
          `${work.copy.ip}:${work.copy.path}`,
          'force',
        ],
      ];
  }
}

export const parseBrickHealth = (output: string): BrickHealth[] =>
  [...output.matchAll(/^(\S+) (?:(\d+)|-)$/gm)].map(([, ip = '', pending]) => ({
    ip,
    pending: pending === undefined ? undefined : Number(pending),
  }));

const fieldsOf = (text = ''): Record<string, string> =>
  Object.fromEntries([...text.matchAll(/^([^=\n]+)=(.*)$/gm)].map(([, key, value]) => [key, value]));

/** Reads what `inspect_storage` reports. */
export function storageStateOf(rows: (tag: string) => string[][]): StorageState | undefined {
  const names = (tag: string): string[] => rows(tag).map(([name = '']) => name);
  const [folders, mounts, [uuid]] = [names('folder'), names('mount'), names('pool')];
  const data = names('data').length > 0 ? names('data') : undefined;
  if (uuid === undefined) return folders.length + mounts.length > 0 || data ? { folders, mounts, data } : undefined;
  const volumes = rows('volume').flatMap(([name = '', info]): [string, GlusterVolume][] => {
    const fields = fieldsOf(info);
    const bricks = rows('copy')
      .filter(([volume]) => volume === name)
      .map(([, text]) => fieldsOf(text))
      .map(({ hostname = '', path = '', uuid: owner = '' }): Brick => ({ ip: hostname, path, uuid: owner }));
    // Bricks that someone else laid out need not be replicas of each other, and to drop one could lose data.
    const areReplicas =
      bricks.length === Number(fields.replica_count) && bricks.every(({ path }) => path.startsWith(`${STORAGE}/`));
    const volume = {
      version: Number(fields.version),
      started: fields.status === '1',
      copies: bricks,
      options: Object.fromEntries(Object.entries(fields).filter(([key]) => key.includes('.'))),
      served: names('served').includes(name),
      healing: names('healing').includes(name),
    };
    return areReplicas ? [[name, volume]] : [];
  });
  return {
    folders,
    mounts,
    data,
    gluster: { uuid: uuid || undefined, peers: names('peer'), volumes: Object.fromEntries(volumes) },
  };
}
