import { HOST_PREDECESSORS } from '../cluster/adoption.ts';
import type { UnitName } from '../cluster/units.ts';
import { componentsOn, UNIT_NAMES } from '../desired/units.ts';
import type { Site } from '../schema/site.ts';
import { TEARDOWNS } from './declarations.ts';
import type { Host, HostTarget } from './host.ts';
import { filesNamedBy, withFiles } from './installation-files.ts';
import { parseInstallation } from './installation.ts';
import type { ScriptRunner } from './script.ts';
import adoption from './scripts/adoption.sh?raw';
import inspect from './scripts/inspect.sh?raw';
import predecessor from './scripts/predecessor.sh?raw';
import remove from './scripts/remove.sh?raw';

export type AdoptionMethods = Pick<
  Host,
  | 'readInstallation'
  | 'readFromApi'
  | 'notePredecessors'
  | 'retirePredecessor'
  | 'restorePredecessor'
  | 'leaveToPredecessors'
  | 'forgetPredecessors'
>;

const READING = [inspect, predecessor].join('\n');
const CHANGING = [remove, predecessor, adoption].join('\n');
const OWN_UNITS = UNIT_NAMES.filter((name) => name.startsWith('garboard-'));

/** An etcd host outside the cluster may have a kubelet for its static pod. That one stays as it is. */
export function predecessorUnitsOf(site: Site, { name }: HostTarget): UnitName[] {
  const host = site.hosts.find((each) => each.name === name);
  const own = host ? componentsOn(site, host).map(({ unit }) => unit?.name) : HOST_PREDECESSORS;
  return HOST_PREDECESSORS.filter((unit) => own.includes(unit));
}

/** The part of a host that reads, stops and restores what kubeadm runs. `probe` gives a unit's, as a URL. */
export function adoptionMethods(
  { read, change }: ScriptRunner,
  target: HostTarget,
  site: Site,
  probe: (unit: UnitName) => string,
): AdoptionMethods {
  /** What a static pod listens on until it has made way. etcd closes this port once it has let go of its data. */
  function listenerOf(unit: UnitName): [address: string, port: string | number] {
    if (unit === 'etcd') return [target.ip, site.etcd.peerPort];
    const [, address = '', port = ''] = /\/\/\[?([^/]*?)]?:(\d+)/.exec(probe(unit)) ?? [];
    return [address, port];
  }

  return {
    async readInstallation() {
      const found = parseInstallation(await read(READING, [['read_installation']], { bounded: true }));
      return withFiles(found, await read(READING, [['read_files', ...filesNamedBy(found)]], { bounded: true }));
    },
    readFromApi: (path) => read(READING, [['read_from_api', path]]),
    notePredecessors: () => change(CHANGING, [['note_predecessors', ...predecessorUnitsOf(site, target)]]),
    retirePredecessor: (unit) => change(CHANGING, [['retire_predecessor', unit, ...listenerOf(unit)]]),
    restorePredecessor: (unit, paths) => change(CHANGING, [['restore_predecessor', unit, ...paths]]),
    leaveToPredecessors: () => change(`${CHANGING}\n${TEARDOWNS}`, [['leave_to_predecessors', ...OWN_UNITS]]),
    forgetPredecessors: () => change(CHANGING, [['forget_predecessors']]),
  };
}
