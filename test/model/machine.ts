import type { ClusterKeys } from '../../src/cluster/keys.ts';
import type { OsTool } from '../../src/cluster/node-needs.ts';
import type { EtcdData, FileState } from '../../src/cluster/observed.ts';
import type { HostRecord } from '../../src/cluster/record.ts';
import type { UnitName } from '../../src/cluster/units.ts';
import type { LockHolder } from '../../src/host/host.ts';
import { readUnit, type UnitText } from './unit-text.ts';

const START_MS: Partial<Record<UnitName, number>> = { etcd: 1000, 'kube-apiserver': 1000 };

export interface Process extends UnitText {
  startedAt: number;
  readyAt: number;
  /** Why it exits each time that systemd starts it. */
  fault?: string;
  /** The API servers in the configuration that a balancer has loaded. */
  backends: string[];
}

export interface Unit {
  enabled: boolean;
  process?: Process;
  started?: string;
  kept?: { digest: string; files: Record<string, FileState> };
}

export interface MemberData extends EtcdData {
  /** How many of the cluster's writes it has. */
  writes: number;
}

/** Fields are replaced and never changed in place, so that a shallow copy is a snapshot. */
export interface Machine {
  label: string;
  ip: string;
  otherIp?: string;
  machineId: string;
  bootId: string;
  powered: boolean;
  cutFromPeers: boolean;
  cutFromOperator: boolean;
  peerPortBlocked: boolean;
  hostKeyChanged: boolean;
  listening: boolean;
  lock?: LockHolder;
  record?: HostRecord;
  recordIsNewer?: boolean;
  keys?: ClusterKeys;
  history: string;
  /** The ledger, with the condition of each file. */
  files: Record<string, FileState>;
  /** The CA certificates, by path. */
  authorities: Record<string, string>;
  units: Partial<Record<UnitName, Unit>>;
  missingTools: OsTool[];
  kernelGaps: string[];
  images: string[];
  bootstrap?: string;
  data?: MemberData;
  aside: MemberData[];
  snapshots: string[];
}

export function blankMachine(label: string, ip: string, machineId: string): Machine {
  return {
    label,
    ip,
    otherIp: undefined,
    machineId,
    bootId: `boot-${machineId}`,
    powered: true,
    cutFromPeers: false,
    cutFromOperator: false,
    peerPortBlocked: false,
    hostKeyChanged: false,
    listening: false,
    lock: undefined,
    record: undefined,
    recordIsNewer: false,
    keys: undefined,
    history: '',
    files: {},
    authorities: {},
    units: {},
    missingTools: ['haproxy', 'jq'],
    kernelGaps: ['br_netfilter'],
    images: [],
    bootstrap: undefined,
    data: undefined,
    aside: [],
    snapshots: [],
  };
}

export const unitPath = (unit: string): string => `/etc/systemd/system/${unit}.service`;
export const unitsOf = (machine: Machine) => Object.entries(machine.units) as [UnitName, Unit][];
export const answers = (machine: Machine): boolean => machine.powered && !machine.cutFromOperator;
export const linked = (a: Machine, b: Machine): boolean =>
  a.powered && b.powered && (a === b || !(a.cutFromPeers || b.cutFromPeers));

export function changeUnit(machine: Machine, name: UnitName, change: Partial<Unit>): void {
  machine.units = { ...machine.units, [name]: { enabled: false, ...machine.units[name], ...change } };
}

/** The process, if it is past its start and does not exit. */
export function running(machine: Machine, name: UnitName, now: number): Process | undefined {
  const process = machine.units[name]?.process;
  return process && !process.fault && process.readyAt <= now ? process : undefined;
}

/** A process keeps the settings that it was started with, whatever happens to the files. */
export function spawn(machine: Machine, name: UnitName, now: number): Process {
  const text = readUnit(machine.files[unitPath(name)]?.text ?? '');
  const missing = text.reads.find((path) => (machine.files[path]?.condition ?? 'deleted') === 'deleted');
  const fault =
    text.badFlag ??
    (missing && `open ${missing}: no such file`) ??
    (text.binds && text.binds !== machine.ip ? `cannot bind ${text.binds}` : undefined);
  const backends = name === 'garboard-haproxy' ? backendsOf(machine) : [];
  return { ...text, startedAt: now, readyAt: now + (START_MS[name] ?? 0), fault, backends };
}

export function backendsOf(machine: Machine): string[] {
  const config = machine.files['/etc/garboard/haproxy.cfg']?.text ?? '';
  return config.slice(config.indexOf('\n  server ')).match(/\d+\.\d+\.\d+\.\d+/g) ?? [];
}

export function stopUnits(machine: Machine, names: UnitName[]): void {
  for (const name of names) if (machine.units[name]) changeUnit(machine, name, { enabled: false, process: undefined });
}
