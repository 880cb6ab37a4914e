import type { GlusterVolume, StorageOperation, StorageState } from '../../src/cluster/storage.ts';
import type { Host } from '../../src/host/host.ts';
import type { Datacenter } from './datacenter.ts';
import { failed, type Machine } from './machine.ts';

export interface Disk {
  folders: string[];
  /** Every member's UUID, its own too. */
  members: string[];
  volumes: Record<string, GlusterVolume>;
  /** The volumes of which it has all of the data, be they in its pool or not. */
  whole: string[];
}

const uuidOf = ({ machineId }: Machine) => `uuid-${machineId}`;
const serves = (machine: Machine) => machine.powered && machine.units['garboard-glusterfs']?.process !== undefined;
const diskOf = (machine: Machine): Disk =>
  machine.storage ?? { folders: [], members: [uuidOf(machine)], volumes: {}, whole: [] };
const write = (machine: Machine, change: Partial<Disk>) => void (machine.storage = { ...diskOf(machine), ...change });
const withUuid = ({ machines }: Datacenter, uuid: string) => machines.find((machine) => uuidOf(machine) === uuid);

/** The guard admits the Nodes, which it finds in the API, and the hosts that its settings name. */
function shutsOut(member: Machine, peer: Machine) {
  const { guard } = JSON.parse(member.files['/etc/garboard/daemon/network.json']?.text ?? '{}');
  return guard?.closed.length > 0 && !guard.otherHosts.includes(peer.ip) && !peer.units.kubelet;
}

export function storageOf(datacenter: Datacenter, machine: Machine): StorageState | undefined {
  if (!machine.storage && !machine.units['garboard-mounts']) return undefined;
  const { folders, members, volumes } = diskOf(machine);
  const admits = (name: string) =>
    datacenter.machines.some(
      (server) =>
        serves(server) && diskOf(server).volumes[name]?.options['auth.allow']?.split(',').includes(machine.ip),
    );
  const listed = machine.units['garboard-mounts']?.process
    ? machine.files['/etc/garboard/mounts'].text?.match(/^\S+/gm)
    : [];
  const uuid = uuidOf(machine);
  return {
    folders,
    mounts: listed?.filter(admits) ?? [],
    gluster: { uuid, peers: members.filter((each) => each !== uuid), volumes },
  };
}

type Access = (call: string, work: (machine: Machine) => void) => Promise<void>;

export const storageMethods = (
  datacenter: Datacenter,
  change: Access,
): Pick<Host, 'changeStorage' | 'brickHealth'> => ({
  changeStorage: (work) => change(`storage ${work.operation}`, (machine) => applyOperation(datacenter, machine, work)),
  // Each look moves the healing on, so a run that never looks never has a second whole brick.
  async brickHealth(volume) {
    let health: Awaited<ReturnType<Host['brickHealth']>> = [];
    await change('storage heal', (machine) => {
      const hosts = diskOf(machine).volumes[volume].copies.map(({ ip, uuid }) => ({
        ip,
        host: withUuid(datacenter, uuid),
      }));
      const up = hosts.flatMap(({ host }) => (host && serves(host) ? host : []));
      const behind = up.filter((host) => !diskOf(host).whole.includes(volume));
      health = hosts.map(({ ip, host }) => ({ ip, pending: host && up.includes(host) ? behind.length : undefined }));
      if (behind.length < up.length) for (const host of behind) write(host, { whole: [...diskOf(host).whole, volume] });
    });
    return health;
  },
});

/** It refuses what GlusterFS refuses. To drop the last whole brick, which GlusterFS would let happen, is a bug. */
function applyOperation(datacenter: Datacenter, machine: Machine, work: StorageOperation): void {
  const disk = diskOf(machine);
  if (work.operation === 'make-folder') return write(machine, { folders: [...disk.folders, work.volume] });
  const refuseIf = (condition: unknown, why: string) => {
    if (condition) throw failed(machine, why);
  };
  refuseIf(!serves(machine), 'Connection failed');
  if (work.operation === 'forget-pool') return write(machine, { members: [uuidOf(machine)], volumes: {} });
  const isUp = (uuid: string) => datacenter.machines.some((each) => uuidOf(each) === uuid && serves(each));
  let { members, volumes } = disk;
  const isImpostor = ({ ip, uuid }: { ip: string; uuid: string }) =>
    datacenter.machines.some((each) => each.ip === ip && serves(each) && uuidOf(each) !== uuid);
  refuseIf(
    Object.values(volumes).some(({ copies }) => copies.some(isImpostor)),
    'Locking failed',
  );
  const old = 'volume' in work ? volumes[work.volume] : undefined;
  const set = (change: Partial<GlusterVolume>) => {
    volumes = { ...volumes, [work.volume]: { ...old, version: (old?.version ?? 0) + 1, ...change } };
  };
  const brickAt = (ip: string) => {
    const host = datacenter.at(ip);
    refuseIf(!host || !serves(host) || !members.includes(uuidOf(host)), `Host ${ip} is not in 'Peer in Cluster' state`);
    const others = diskOf(host).whole.filter((name) => name !== work.volume);
    write(host, { whole: work.operation === 'create' ? [...others, work.volume] : others });
    return { ip, uuid: uuidOf(host), path: `/${work.volume}` };
  };
  if (work.operation === 'probe') {
    const peer = datacenter.at(work.ip);
    refuseIf(!peer || !serves(peer), 'Transport endpoint is not connected');
    refuseIf(
      diskOf(peer).members.length > 1 || Object.keys(diskOf(peer).volumes).length > 0,
      'it is part of another cluster',
    );
    refuseIf(
      members.some((uuid) => isUp(uuid) && shutsOut(withUuid(datacenter, uuid), peer)),
      'a member is unreachable from the new peer',
    );
    members = [...members, uuidOf(peer)];
  } else if (work.operation === 'detach') {
    refuseIf(work.uuid === uuidOf(machine), 'it is localhost');
    refuseIf(
      Object.values(volumes).some(({ copies }) => copies.some(({ uuid }) => uuid === work.uuid)),
      'it has bricks',
    );
    members = members.filter((uuid) => uuid !== work.uuid);
    if (isUp(work.uuid)) write(withUuid(datacenter, work.uuid), { members: [work.uuid], volumes: {} });
  } else if (work.operation === 'create') {
    refuseIf(old, 'it already exists');
    set({ started: false, served: false, healing: false, options: {}, copies: work.on.map(({ ip }) => brickAt(ip)) });
  } else if (work.operation === 'set') set({ options: { ...old.options, ...work.options } });
  else if (work.operation === 'start') {
    if (!old.options['auth.allow']) throw new Error(`${work.volume} was started open to everyone`);
    set({ started: true, served: true });
  } else if (work.operation === 'add-copy') {
    refuseIf(
      old.copies.some(({ uuid }) => !isUp(uuid)) || work.copies !== old.copies.length + 1,
      'a brick is down, or the count is wrong',
    );
    set({ copies: [...old.copies, brickAt(work.on.ip)] });
  } else if (work.operation === 'drop-copy') {
    const copies = old.copies.filter(({ uuid }) => uuid !== work.copy.uuid);
    refuseIf(copies.length === 0 || work.copies !== copies.length, 'the count is wrong');
    const isWhole = ({ uuid }: { uuid: string }) =>
      isUp(uuid) && diskOf(withUuid(datacenter, uuid)).whole.includes(work.volume);
    if (isWhole(work.copy) && !copies.every(isWhole))
      throw new Error(`a whole brick of ${work.volume} went before the others were whole`);
    set({ copies });
  }
  for (const host of datacenter.machines) if (members.includes(uuidOf(host))) write(host, { members, volumes });
}
