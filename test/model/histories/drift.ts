import type { FileState } from '../../../src/cluster/observed.ts';
import type { UnitName } from '../../../src/cluster/units.ts';
import type { Datacenter } from '../datacenter.ts';
import { changeUnit, startUnit, type Unit } from '../machine.ts';

export function changeFile(datacenter: Datacenter, label: string, path: string, change: Partial<FileState>): void {
  const { files } = datacenter.machine(label);
  if (!files[path]) throw new Error(`${label} has no ${path}`);
  datacenter.tamper(label, { files: { ...files, [path]: { ...files[path], ...change } } });
}

export function tamperWithUnit(datacenter: Datacenter, label: string, unit: UnitName, change: Partial<Unit>): void {
  changeUnit(datacenter.machine(label), unit, change);
  datacenter.settle();
}

export const stopUnit = (datacenter: Datacenter, label: string, unit: UnitName): void =>
  tamperWithUnit(datacenter, label, unit, { process: undefined });

export function hangUnit(datacenter: Datacenter, label: string, unit: UnitName): void {
  const { process } = datacenter.machine(label).units[unit] ?? {};
  if (process && !process.fault) tamperWithUnit(datacenter, label, unit, { process: { ...process, hung: true } });
}

export function deleteNode(datacenter: Datacenter, name: string): void {
  const { api } = datacenter;
  api.nodes = Object.fromEntries(Object.entries(api.nodes).filter(([each]) => each !== name));
}

/** etcd is stopped meanwhile, and starts again unless it was stopped before. */
export function damageData(datacenter: Datacenter, label: string): void {
  const machine = datacenter.machine(label);
  const wasRunning = machine.units.etcd?.process;
  if (!machine.data || !machine.units.etcd) return;
  stopUnit(datacenter, label, 'etcd');
  machine.data = { ...machine.data, damaged: true };
  if (wasRunning) startUnit(machine, 'etcd', datacenter.clock.now);
  datacenter.settle();
}

/** As when the host is rolled back to a copy of its disk. */
export function rollBackData(datacenter: Datacenter, label: string): void {
  const { data, units } = datacenter.machine(label);
  const process = units.etcd?.process;
  const others = [...datacenter.etcd.connected].filter(
    ([machine, { isLearner }]) => machine.label !== label && !isLearner,
  );
  // Without a majority beside it, nobody could tell that anything is lost.
  if (!data || !process || others.length * 2 <= datacenter.etcd.voters.length) return;
  stopUnit(datacenter, label, 'etcd');
  datacenter.machine(label).data = { ...data, writes: data.writes >> 1, staleUnder: datacenter.etcd.leaderId };
  startUnit(datacenter.machine(label), 'etcd', datacenter.clock.now);
  datacenter.settle();
}

/** A value changes on the disk of a member that goes on running. */
export function alterData(datacenter: Datacenter, label: string): void {
  const machine = datacenter.machine(label);
  if (machine.data) datacenter.tamper(label, { data: { ...machine.data, altered: label } });
}

export function raiseAlarm({ etcd }: Datacenter, alarm: 'NOSPACE' | 'CORRUPT'): void {
  if (etcd.alarms.includes(alarm)) return;
  if (alarm === 'NOSPACE') etcd.fillQuota();
  else etcd.alarms = [...etcd.alarms, alarm];
}
