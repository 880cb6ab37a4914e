import type { FileState, HostState } from '../../src/cluster/observed.ts';
import type { UnitName } from '../../src/cluster/units.ts';
import { GarboardError } from '../../src/errors.ts';
import type { Host, HostTarget, LockHolder } from '../../src/host/host.ts';
import type { DesiredFile } from '../../src/render/desired.ts';
import type { Datacenter } from './datacenter.ts';
import { digestOfKeys, digestOfText } from './fake-pki.ts';
import { backendsOf, changeUnit, linked, type Machine, running, spawn, stopUnits, unitPath } from './machine.ts';
import type { Session } from './session.ts';

const AUTHORITIES = ['/etc/kubernetes/pki/ca.crt', '/etc/kubernetes/pki/etcd/ca.crt'];
const RESTART_MS = 2000;

const failed = (machine: Machine, evidence: string): GarboardError =>
  new GarboardError('command-failed', `a command on ${machine.label} exited with 1`, { evidence });

/** Each method does what its namesake in `src/host/scripts` does. */
export function modelHost(session: Session, target: HostTarget): Host {
  const { datacenter } = session;
  const { clock } = datacenter;
  let holder: LockHolder | undefined;
  const read = <Result>(work: (machine: Machine) => Result) => session.read(target, work);
  const change = (call: string, work: (machine: Machine) => void) =>
    session.change(target, call, (machine) => {
      if (!holder || machine.lock !== holder)
        throw new GarboardError('lock-lost', `this run no longer holds the lock on ${target.name}`);
      work(machine);
    });

  return {
    inspect: () => read((machine) => ({ state: stateOf(datacenter, machine), keys: machine.keys })),
    async watchUnit(unit, seconds) {
      const reading = (machine: Machine) => {
        const process = machine.units[unit]?.process;
        const restarts = process?.fault ? Math.floor((clock.now - process.startedAt) / RESTART_MS) : 0;
        return { healthy: datacenter.isHealthy(machine, unit), restarts };
      };
      let latest = await read(reading);
      for (let waited = 0; !latest.healthy && waited < seconds; waited++) {
        await session.sleep(1000);
        latest = await read(reading);
      }
      return latest;
    },
    unitLog: (unit) => read((machine) => machine.units[unit]?.process?.fault ?? ''),
    canReach: (ip) =>
      read((machine) => {
        const peer = datacenter.at(ip);
        if (!peer || !linked(machine, peer) || peer.peerPortBlocked) return false;
        return peer.listening || running(peer, 'etcd', clock.now) !== undefined;
      }),
    readHistory: () => read((machine) => machine.history),
    lock: (wanted) =>
      read((machine) => {
        if (machine.lock) return { heldBy: machine.lock };
        holder = machine.lock = wanted;
        const isHeld = () => machine.lock === wanted;
        const release = async () => {
          if (isHeld()) machine.lock = undefined;
        };
        return { isHeld, release };
      }),

    writeRecord: (record, keys) =>
      change('writeRecord', (machine) => {
        if (keys !== undefined) machine.keys = keys ?? undefined;
        machine.record = record;
      }),
    writeHistory: (text) =>
      change('writeHistory', (machine) => {
        if (machine.record) machine.history = text;
      }),
    installPackages: (_manager, names) =>
      change('installPackages', (machine) => {
        machine.missingTools = machine.missingTools.filter((tool) => !names.includes(tool));
      }),
    tuneKernel: () => change('tuneKernel', (machine) => void (machine.kernelGaps = [])),
    writeFiles: (files, readers) => change('writeFiles', (machine) => commitFiles(machine, files, readers, clock.now)),
    pushArtifacts: (files, readers) =>
      change('pushArtifacts', (machine) => commitFiles(machine, files, readers, clock.now)),
    loadImages: (images) =>
      change('loadImages', (machine) => {
        if (!running(machine, 'containerd', clock.now)) throw failed(machine, 'ctr: cannot reach containerd');
        if (images.some(({ archive }) => !machine.files[archive])) throw failed(machine, 'ctr: no such archive');
        machine.images = [...machine.images, ...images.map(({ name }) => name)];
      }),
    runUnit: (unit, verb, digest) =>
      change(`${verb} ${unit}`, (machine) => runUnit(machine, unit, verb, digest, clock.now)),
    keepInputs: (unit, digest, paths) =>
      change(`keepInputs ${unit}`, (machine) => {
        if (paths.some((path) => (machine.files[path]?.condition ?? 'deleted') === 'deleted'))
          throw failed(machine, 'cp: no such file');
        const files = Object.fromEntries(paths.map((path) => [path, machine.files[path]]));
        changeUnit(machine, unit, { kept: { digest, files } });
      }),
    putBack: (unit) =>
      change(`putBack ${unit}`, (machine) => {
        const kept = machine.units[unit]?.kept;
        if (!kept) throw failed(machine, 'no copy to put back');
        machine.files = { ...machine.files, ...kept.files };
        runUnit(machine, unit, 'restart', kept.digest, clock.now);
      }),
    stopUnits: (units) => change('stopUnits', (machine) => stopUnits(machine, units)),
    setEtcdBootstrap: (text) => change('setEtcdBootstrap', (machine) => void (machine.bootstrap = text ?? undefined)),
    setAsideEtcdData: () => change('setAsideEtcdData', setAside),
    saveSnapshot: (label) =>
      change('saveSnapshot', (machine) => {
        if (!running(machine, 'etcd', clock.now)) throw failed(machine, 'etcdctl: context deadline exceeded');
        machine.snapshots = [...machine.snapshots, label];
      }),
    listen: (port) => change('listen', (machine) => void (machine.listening = port !== null)),
    prune: (units, paths) => change('prune', (machine) => remove(machine, units, paths)),
    clean: (etcdData, deleteKeptData) =>
      change('clean', (machine) => {
        remove(machine, Object.keys(machine.units) as UnitName[], Object.keys(machine.files));
        if (etcdData === 'set-aside') setAside(machine);
        if (etcdData === 'delete') machine.data = undefined;
        if (deleteKeptData) Object.assign(machine, { snapshots: [], aside: [] });
        Object.assign(machine, { bootstrap: undefined, keys: undefined, history: '', record: undefined });
      }),
  };
}

function stateOf(datacenter: Datacenter, machine: Machine): HostState {
  const units: HostState['units'] = {};
  for (const key in machine.units) {
    const name = key as UnitName;
    const { enabled = false, process, started, kept } = machine.units[name] ?? {};
    const active = process !== undefined && !process.fault;
    const healthy = active && datacenter.isHealthy(machine, name);
    units[name] = { active, enabled, healthy, startedWith: started, healthyWith: kept?.digest };
  }
  const { machineId, bootId, ip, otherIp, data } = machine;
  return {
    facts: {
      machineId,
      bootId,
      arch: 'amd64',
      kernel: '6.1.0',
      hasSystemd: true,
      packageManager: 'apt',
      cgroupV2: true,
      inContainer: false,
      resolvConf: '/etc/resolv.conf',
      hasNameserver: true,
      addresses: otherIp ? [ip, otherIp] : [ip],
    },
    record: machine.record,
    recordIsNewer: machine.recordIsNewer,
    keysDigest: machine.keys && digestOfKeys(machine.keys),
    trustedAuthorities: Object.values(machine.authorities).map(digestOfText),
    files: machine.files,
    occupied: machine.record ? [] : Object.keys(machine.files).filter((path) => !path.startsWith('/opt/garboard')),
    units,
    missingTools: machine.missingTools,
    kernelGaps: machine.kernelGaps,
    images: units.containerd?.healthy ? machine.images : undefined,
    etcdData: data && { clusterId: data.clusterId, memberId: data.memberId },
    hasEtcdBootstrap: machine.bootstrap !== undefined,
  };
}

function commitFiles(
  machine: Machine,
  list: { file: DesiredFile; text?: string; expires?: number }[],
  readers: UnitName[],
  now: number,
): void {
  const files: Record<string, FileState> = { ...machine.files };
  for (const { file, text = '', expires } of list) {
    const { path, recipe, content } = file;
    files[path] = { recipe, condition: 'intact', text: content.kind === 'text' ? text : undefined, expires };
    if (AUTHORITIES.includes(path)) machine.authorities = { ...machine.authorities, [path]: text };
  }
  machine.files = files;
  for (const name of readers) {
    if (!files[unitPath(name)]) continue;
    const process = machine.units[name]?.process;
    const retried = process?.fault?.startsWith('open ') ? spawn(machine, name, now) : process;
    changeUnit(machine, name, { started: undefined, process: retried });
  }
}

function runUnit(machine: Machine, name: UnitName, verb: string, digest: string, now: number): void {
  if ((machine.files[unitPath(name)]?.condition ?? 'deleted') === 'deleted') throw failed(machine, 'Unit not found');
  const former = machine.units[name]?.process;
  const isUp = former && !former.fault;
  if (verb === 'reload' && !isUp) throw failed(machine, 'Unit cannot be reloaded because it is inactive');
  const kept = isUp && (verb === 'reload' ? { ...former, backends: backendsOf(machine) } : verb === 'start' && former);
  changeUnit(machine, name, { enabled: true, started: digest, process: kept || spawn(machine, name, now) });
}

function setAside(machine: Machine): void {
  stopUnits(machine, ['etcd']);
  if (machine.data) machine.aside = [...machine.aside, machine.data];
  machine.bootstrap = machine.data = undefined;
}

function remove(machine: Machine, units: UnitName[], paths: string[]): void {
  const without = <Value>(map: Record<string, Value>, keys: string[]) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
  if (units.includes('etcd')) machine.bootstrap = undefined;
  if (units.includes('containerd')) machine.images = [];
  machine.units = without(machine.units, units);
  machine.files = paths.length === Object.keys(machine.files).length ? {} : without(machine.files, paths);
  machine.authorities = without(machine.authorities, paths);
}
