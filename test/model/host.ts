import { NO_SETTINGS, PACKAGE_TOOL } from '../../src/cluster/host-settings.ts';
import type { HostState } from '../../src/cluster/observed.ts';
import type { UnitName } from '../../src/cluster/units.ts';
import { GarboardError } from '../../src/errors/error.ts';
import { damageIn } from '../../src/etcd/damage.ts';
import type { Host, HostTarget, LockHolder } from '../../src/host/host.ts';
import type { DesiredFile } from '../../src/render/desired.ts';
import { BACKUPS } from '../../src/schema/default-folders.ts';
import { same } from '../../src/util/compare.ts';
import type { Datacenter } from './datacenter.ts';
import { digestOfKeys, digestOfText } from './fake-pki.ts';
import { etcdMethods, stagedSnapshotOf } from './host-etcd.ts';
import { type Files, readKeyFile } from './key-files.ts';
import {
  backendsOf,
  changeUnit,
  failed,
  linked,
  type Machine,
  running,
  peersOf,
  startUnit,
  stopUnits,
  unitPath,
  unitsOf,
} from './machine.ts';
import { adoptionMethods, isInPlace, keepOriginals, proxyNodesOf, withPredecessors } from './predecessors.ts';
import type { Session } from './session.ts';
import { storageMethods, storageOf } from './storage.ts';
import { PATHS } from './tls.ts';

const RESTART_MS = 2000;
const EXITED = 'etcd.service: Main process exited, code=exited, status=2/INVALIDARGUMENT';
const SHUTDOWN_MS = 1000;

/** An operator's command that exits with an error. */
export const UNKNOWN_MODULE = 'unknown';
export const FAILING_COMMAND = 'false';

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
    inspect: () =>
      read((machine) => {
        session.inspections.push(target.name);
        const state = stateOf(datacenter, machine);
        return { state: machine.kubeadm ? withPredecessors(datacenter, machine, state) : state, keys: machine.keys };
      }),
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
    tryPaths: (paths) => read(() => paths.map((path) => ({ isOpen: true, ...path }))),
    importArchive: async () => (await change('importArchive', () => {}), ['app:1']),
    mountDisk: ({ use }, formats) =>
      change(`${formats ? 'format' : 'mount'} ${use}`, (machine) => {
        machine.disks = { ...machine.disks, [use]: { device: 'busy', folder: 'mounted' } };
      }),
    readHistory: () => read((machine) => machine.history),
    readUpkeepHistory: () => read(() => ''),
    readCredentials: () => read((machine) => machine.credentials.join('\n')),
    updateCredentials: (add, drop) =>
      read((machine) => {
        if (!machine.record) throw failed(machine, 'it has no record');
        machine.credentials = [...new Set([...machine.credentials, ...add])].filter((line) => !drop.includes(line));
      }),
    gather: () => read(() => ''),
    reconnect: async () => session.reconnect(target),
    async lock(wanted) {
      const busyMs = (datacenter.at(target.ip)?.busyUntil ?? 0) - clock.now;
      if (busyMs > 0) await session.sleep(busyMs);
      return read((machine) => {
        if (machine.lock) return { heldBy: machine.lock };
        holder = machine.lock = wanted;
        const isHeld = () => machine.lock === wanted;
        const release = async () => {
          if (isHeld()) machine.lock = undefined;
        };
        return { isHeld, release };
      });
    },

    writeRecord: (record, keys) =>
      change('writeRecord', (machine) => {
        if (keys !== undefined) machine.keys = keys ?? undefined;
        if (keys === null) machine.backups = [];
        machine.record = record;
      }),
    writeHistory: (text) =>
      change('writeHistory', (machine) => {
        if (machine.record) machine.history = text;
      }),
    installPackages: (_manager, names) =>
      change('installPackages', (machine) => {
        machine.missingTools = machine.missingTools.filter((tool) => !names.includes(tool.replace(PACKAGE_TOOL, '')));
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
      change(`${verb} ${unit}`, (machine) => {
        const isTaken =
          machine.kubeadm &&
          (unit === 'kube-proxy' ? proxyNodesOf(datacenter.api).includes(machine.label) : isInPlace(machine, unit));
        if (isTaken) throw new Error(`${unit} was started beside its predecessor on ${machine.label}`);
        runUnit(machine, unit, verb, digest, clock.now);
      }),
    keepInputs: (unit, digest, paths) =>
      change(`keepInputs ${unit}`, (machine) => {
        if (paths.some((path) => (machine.files[path]?.condition ?? 'deleted') === 'deleted'))
          throw failed(machine, 'cp: no such file');
        const files = Object.fromEntries(paths.map((path) => [path, machine.files[path]]));
        changeUnit(machine, unit, { kept: { digest, files } });
      }),
    rollBack: (unit) =>
      change(`rollBack ${unit}`, (machine) => {
        const kept = machine.units[unit]?.kept;
        if (!kept) throw failed(machine, 'no copy to roll back to');
        machine.files = { ...machine.files, ...kept.files };
        runUnit(machine, unit, 'restart', kept.digest, clock.now);
      }),
    stopUnits: (units) => change('stopUnits', (machine) => stopUnits(machine, units)),
    setEtcdBootstrap: (text) => change('setEtcdBootstrap', (machine) => void (machine.bootstrap = text ?? undefined)),
    setAsideEtcdData: () => change('setAsideEtcdData', setAside),
    pauseUnit: (unit, paused) =>
      change(`${paused ? 'pause' : 'resume'} ${unit}`, (machine) => {
        if (!machine.files[unitPath(unit)]) throw failed(machine, 'Unit not found');
        if (paused) changeUnit(machine, unit, { process: undefined });
        else if (!machine.units[unit]?.process) startUnit(machine, unit, clock.now);
      }),
    configure: ({ applied, dropped }, files) =>
      change('configure', (machine) => {
        if (applied.modules.includes(UNKNOWN_MODULE)) throw failed(machine, 'modprobe: not found');
        commitFiles(machine, files, [], clock.now);
        remove(machine, [], dropped.files);
        machine.settings = same(applied, NO_SETTINGS) ? undefined : applied;
      }),
    // Only a hook has a time limit, and it runs while the Node still has its pods.
    async runCommand(command, seconds) {
      await change(seconds ? 'runHook' : 'runCommand', (machine) => {
        machine.commands = [...machine.commands, command];
        if (command === FAILING_COMMAND) throw failed(machine, 'The command exited with 1.');
      });
      return `ran ${command}`;
    },
    needsReboot: () => read((machine) => machine.needsReboot === true),
    reboot: () =>
      change('reboot', (machine) => {
        // The units stop at once, so that the invariants judge their loss. SSH answers a moment longer.
        for (const [unit] of unitsOf(machine)) changeUnit(machine, unit, { process: undefined });
        machine.rebootsAt = clock.now + SHUTDOWN_MS;
        machine.needsReboot = undefined;
      }),
    listen: (port) => change('listen', (machine) => void (machine.listening = port !== null)),
    prune: (units, paths) => change('prune', (machine) => remove(machine, units, paths)),
    clean: ({ etcdData, deletes }) =>
      change('clean', (machine) => {
        remove(machine, Object.keys(machine.units) as UnitName[], Object.keys(machine.files));
        if (etcdData === 'set-aside') setAside(machine);
        if (etcdData === 'delete') machine.data = undefined;
        if (deletes !== 'nothing') machine.backups = [];
        if (deletes === 'kept-data') {
          const scheduledBackups = machine.scheduledBackups.filter(({ folder }) => folder !== BACKUPS);
          Object.assign(machine, { snapshots: [], aside: [], scheduledBackups });
        }
        Object.assign(machine, { bootstrap: undefined, keys: undefined, history: '', record: undefined });
        Object.assign(machine, {
          staged: undefined,
          settings: undefined,
          backupStatus: undefined,
          triedBackupTarget: undefined,
          credentials: [],
        });
      }),
    ...etcdMethods(session, target, change),
    ...adoptionMethods(session, target, change),
    ...storageMethods(datacenter, change),
  };
}

function stateOf(datacenter: Datacenter, machine: Machine): HostState {
  const units: HostState['units'] = {};
  for (const key in machine.units) {
    const name = key as UnitName;
    const { enabled = false, process, started, kept } = machine.units[name] ?? {};
    const active = process !== undefined && !process.fault;
    const healthy = active && datacenter.isHealthy(machine, name);
    units[name] = { active, enabled, healthy, hung: process?.hung, startedWith: started, healthyWith: kept?.digest };
  }
  const { machineId, bootId, ip, otherIp, data } = machine;
  const etcd = machine.units.etcd?.process;
  const hasCrashedTwice = etcd && datacenter.clock.now - etcd.startedAt >= 2 * RESTART_MS;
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
    unreadableRecord: machine.record ? undefined : machine.unreadableRecord,
    keysDigest: machine.keys && digestOfKeys(machine.keys),
    trustedAuthorities: authoritiesOn(machine).map((name) => digestOfText(`${name}\n`)),
    keysInUse: keysInUseOn(machine),
    files: machine.files,
    occupied: machine.record
      ? machine.foreignFiles
      : Object.keys(machine.files).filter((path) => !path.startsWith('/opt/garboard')),
    units,
    missingTools: machine.missingTools,
    kernelGaps: machine.kernelGaps,
    images: units.containerd?.healthy ? machine.images : undefined,
    etcdData: data && { clusterId: data.clusterId, memberId: data.memberId },
    hasEtcdBootstrap: machine.bootstrap !== undefined,
    etcdInvocation: etcd && `${bootId} ${etcd.startedAt}`,
    etcdDamage: etcd?.fault && hasCrashedTwice ? damageIn([etcd.fault, EXITED, etcd.fault, EXITED]) : undefined,
    staged: stagedSnapshotOf(machine),
    triedBackupTarget: machine.triedBackupTarget,
    safetyBackups: machine.backups.map(({ name }) => name),
    defaultBackups: machine.scheduledBackups.flatMap(({ name, folder }) => (folder === BACKUPS ? name : [])),
    podRanges: machine.podRanges,
    settings: machine.settings,
    backup: machine.backupStatus,
    disks: machine.disks,
    storage: storageOf(datacenter, machine),
    survey: machine.survey,
  };
}

function keysInUseOn({ files }: Machine): HostState['keysInUse'] {
  const [encryption, tokens = []] = [files[PATHS.encryption]?.accepts, files[PATHS.tokenPublicKeys]?.accepts];
  return encryption && { encryption, serviceAccounts: tokens.map((name) => digestOfText(`${name}\n`)) };
}

export const authoritiesOn = ({ files }: Machine): string[] => [
  ...(files[PATHS.ca]?.accepts ?? []),
  ...(files[PATHS.etcdCa]?.accepts ?? []),
];

function commitFiles(
  machine: Machine,
  list: { file: DesiredFile; text?: string; expires?: number }[],
  readers: UnitName[],
  now: number,
): void {
  if (machine.kubeadm)
    keepOriginals(
      machine,
      list.map(({ file }) => file.path),
    );
  const files: Files = { ...machine.files };
  for (const { file, text = '', expires } of list) {
    const { path, recipe, content } = file;
    const shown = content.kind === 'text' ? text : content.kind === 'link' ? content.target : undefined;
    const { presents, accepts, issuerExpires, group } = readKeyFile(shown === undefined ? text : '');
    files[path] = { recipe, condition: 'intact', text: shown, expires, presents, accepts, issuerExpires, group };
  }
  machine.files = files;
  for (const name of readers) {
    if (!files[unitPath(name)]) continue;
    if (machine.units[name]?.process?.fault?.startsWith('open ')) startUnit(machine, name, now);
    changeUnit(machine, name, { started: undefined });
  }
}

function runUnit(machine: Machine, name: UnitName, verb: string, digest: string, now: number): void {
  if ((machine.files[unitPath(name)]?.condition ?? 'deleted') === 'deleted') throw failed(machine, 'Unit not found');
  const former = machine.units[name]?.process;
  const isUp = former && !former.fault;
  if (verb === 'reload' && !isUp) throw failed(machine, 'Unit cannot be reloaded because it is inactive');
  const change = { enabled: true, started: digest };
  if (!isUp || verb === 'restart') return startUnit(machine, name, now, change);
  const process = verb === 'reload' ? { ...former, backends: backendsOf(machine), peers: peersOf(machine) } : former;
  changeUnit(machine, name, { ...change, process });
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
  if (units.includes('garboard-backup')) {
    machine.backupStatus &&= { lastGood: machine.backupStatus.lastGood };
    machine.triedBackupTarget = undefined;
  }
  machine.units = without(machine.units, units);
  machine.files = paths.length === Object.keys(machine.files).length ? {} : without(machine.files, paths);
}
