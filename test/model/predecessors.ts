import { parse } from 'yaml';
import { type Installation, PROXY_LABEL, type PredecessorForm } from '../../src/cluster/adoption.ts';
import type { ClusterKeys } from '../../src/cluster/keys.ts';
import type { HostState } from '../../src/cluster/observed.ts';
import type { PodState } from '../../src/cluster/pods.ts';
import type { UnitName } from '../../src/cluster/units.ts';
import type { AdoptionMethods } from '../../src/host/adoption-methods.ts';
import type { HostTarget } from '../../src/host/host.ts';
import { flagsIn } from '../../src/render/unit-file.ts';
import type { Datacenter } from './datacenter.ts';
import type { Files } from './key-files.ts';
import type { ApiData } from './kubernetes.ts';
import { changeUnit, failed, type Machine, manifestPath, running, startUnit, unitPath } from './machine.ts';
import { podStateOf } from './pods.ts';
import type { Session } from './session.ts';

export const PROXY = 'DaemonSet/kube-proxy';

/** What kubeadm has put on a machine. Its files are among the machine's, marked as foreign. */
export interface Kubeadm {
  forms: Partial<Record<UnitName, PredecessorForm>>;
  keys: ClusterKeys;
  isNoted: boolean;
  traits?: Partial<Installation>;
  /** What garboard has replaced or moved away. */
  originals: Files;
}

const definitionOf = ({ kubeadm }: Machine, unit: UnitName) =>
  kubeadm?.forms[unit] === 'static-pod' ? manifestPath(unit) : unitPath(unit);

export const isInPlace = (machine: Machine, unit: UnitName): boolean =>
  machine.kubeadm?.forms[unit] !== undefined && machine.files[definitionOf(machine, unit)]?.foreign === true;

const without = <Value>(map: Record<string, Value>, keys: string[]) =>
  Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));

/** As `files.sh` does before it renames. Without notes, the file is lost. */
export function keepOriginals(machine: Machine, paths: string[]): void {
  const { kubeadm, files } = machine;
  if (!kubeadm?.isNoted) return;
  const replaced = paths.flatMap((path) => (files[path]?.foreign ? [[path, files[path]]] : []));
  machine.kubeadm = { ...kubeadm, originals: { ...kubeadm.originals, ...Object.fromEntries(replaced) } };
}

function putBack(machine: Machine, paths: string[]): void {
  const { originals } = machine.kubeadm;
  const back = Object.fromEntries(paths.flatMap((path) => (originals[path] ? [[path, originals[path]]] : [])));
  const own = paths.filter((path) => !machine.files[path]?.foreign);
  machine.files = { ...without(machine.files, own), ...back };
  machine.kubeadm = { ...machine.kubeadm, originals: without(originals, paths) };
}

/** The part of an inspection that differs on a machine with files of kubeadm's. */
export function withPredecessors(datacenter: Datacenter, machine: Machine, state: HostState): HostState {
  const { kubeadm, files } = machine;
  const paths = Object.keys(files).filter((path) => files[path].foreign);
  const names = Object.keys(kubeadm.forms) as UnitName[];
  const units = names.map((unit) => {
    const [form, inPlace] = [kubeadm.forms[unit], isInPlace(machine, unit)];
    // A member of another installer's has no port for the probe.
    const healthy = inPlace && unit !== 'etcd' && datacenter.isHealthy(machine, unit);
    return [
      unit,
      { form, inPlace, active: inPlace && (form === 'static-pod' || state.units[unit]?.active === true), healthy },
    ];
  });
  return {
    ...state,
    files: without(files, paths),
    occupied: paths,
    units: without(
      state.units,
      names.filter((unit) => isInPlace(machine, unit)),
    ),
    predecessors: names.length > 0 ? { isNoted: kubeadm.isNoted, units: Object.fromEntries(units) } : undefined,
  };
}

function installationOf(machine: Machine): Installation {
  const programs = Object.entries(machine.kubeadm?.forms ?? {}).map(([name, form]) => {
    const unit = name as UnitName;
    const { text = '', version } = machine.units[unit]?.process ?? {};
    const { 'authentication-config': _own, ...flags } = flagsIn(text);
    const runc = { containerd: { runtimes: { runc: { options: { SystemdCgroup: true } } } } };
    const config =
      unit === 'kubelet' ? parse(machine.files[flags.config].text) : { plugins: { 'io.containerd.grpc.v1.cri': runc } };
    return [unit, { form, source: unit, version, flags, repeated: [], config, environment: {}, sidecars: [] }];
  });
  const none = { otherManifests: [], apiNames: [], etcdNames: [], podOnlyPaths: [] };
  return { hostname: machine.label, programs: Object.fromEntries(programs), ...none, ...machine.kubeadm?.traits };
}

type Change = (call: string, work: (machine: Machine) => void) => Promise<void>;

/** Each method does what its namesake in `adoption.sh` does. */
export function adoptionMethods(session: Session, target: HostTarget, change: Change): AdoptionMethods {
  function requireStaticPods(machine: Machine): void {
    if (!isInPlace(machine, 'kubelet') || !running(machine, 'kubelet', session.now()))
      throw failed(machine, "no kubelet reads kubeadm's manifests");
  }

  return {
    readInstallation: () =>
      session.read(target, (machine) => ({
        installation: installationOf(machine),
        keys: { authorities: {}, privateKeys: machine.kubeadm ? [JSON.stringify(machine.kubeadm.keys)] : [] },
      })),
    readFromApi: () => Promise.reject(new Error('the model has no kubectl')),
    notePredecessors: () => change('note', (machine) => void (machine.kubeadm = { ...machine.kubeadm, isNoted: true })),
    retirePredecessor: (unit) =>
      change(`retire ${unit}`, (machine) => {
        if (machine.kubeadm.forms[unit] !== 'static-pod' || !isInPlace(machine, unit)) return;
        requireStaticPods(machine);
        keepOriginals(machine, [manifestPath(unit)]);
        machine.files = without(machine.files, [manifestPath(unit)]);
        changeUnit(machine, unit, { enabled: false, process: undefined });
      }),
    restorePredecessor: (unit, paths) =>
      change(`hand back ${unit}`, (machine) => {
        const form = machine.kubeadm?.forms[unit];
        const staysUp = form === 'static-pod' && isInPlace(machine, unit);
        if (form === 'static-pod') requireStaticPods(machine);
        putBack(machine, [...paths, manifestPath(unit)]);
        if (!form) machine.units = without(machine.units, [unit]);
        else if (!staysUp)
          startUnit(machine, unit, session.now(), { enabled: true, started: undefined, kept: undefined });
      }),
    leaveToPredecessors: () =>
      change('leave', (machine) => {
        const stranded = Object.keys(machine.units).filter(
          (unit) => !unit.startsWith('garboard-') && !isInPlace(machine, unit as UnitName),
        );
        if (stranded.length > 0) throw new Error(`garboard left ${machine.label} while it ran ${stranded.join(', ')}`);
        putBack(machine, Object.keys(machine.files));
        machine.units = without(
          machine.units,
          Object.keys(machine.units).filter((unit) => unit.startsWith('garboard-')),
        );
        Object.assign(machine, {
          record: undefined,
          keys: undefined,
          history: '',
          kubeadm: { ...machine.kubeadm, isNoted: false },
        });
      }),
    forgetPredecessors: () =>
      change('forget', (machine) => {
        machine.files = without(
          machine.files,
          Object.keys(machine.files).filter((path) => machine.files[path].foreign),
        );
        machine.kubeadm = undefined;
      }),
  };
}

/** The Nodes on which kube-proxy's DaemonSet has a pod. */
export function proxyNodesOf({ objects, nodes }: ApiData): string[] {
  const selector = objects[PROXY]?.spec.template.spec.nodeSelector;
  return Object.keys(selector ? nodes : {}).filter(
    (name) => !(PROXY_LABEL in selector) || PROXY_LABEL in nodes[name].labels,
  );
}

export const proxyPodsOf = (api: ApiData): PodState[] =>
  proxyNodesOf(api).map((node) => ({ ...podStateOf(api, { name: `kube-proxy-${node}`, node }, 0), ready: true }));
