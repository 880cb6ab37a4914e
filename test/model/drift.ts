import type { FileState } from '../../src/cluster/observed.ts';
import type { UnitName } from '../../src/cluster/units.ts';
import type { Datacenter } from './datacenter.ts';
import { changeUnit, type Unit } from './machine.ts';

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
