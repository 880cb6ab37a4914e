import { byKey } from '../../util/compare.ts';
import type { Template } from '../template/hot.ts';
import { keyOf, type MachineId, readResourceName } from '../template/names.ts';

/** What Heat said of a stack at one moment. */
export interface Stack {
  id: string;
  name: string;
  /** Such as `UPDATE_FAILED`. */
  status: string;
  reason: string;
  updated: string | null;
  /** The last that was sent, which a failed update has not wholly carried out. */
  template: Template;
  /** The status of each resource, also of those that the template has dropped and that still exist. */
  resources: Record<string, string>;
  outputs: Record<string, unknown>;
}

export interface BuiltMachine extends MachineId {
  key: string;
  /** The status of each of its resources, by part. */
  parts: Record<string, string>;
  /** It has never reported ready, so no stack file has had its address. */
  isUnfinished: boolean;
  /** An earlier run found it free, and asked Heat to delete it. */
  isReleased: boolean;
}

export const isBusy = ({ status }: Pick<Stack, 'status'>): boolean => status.endsWith('_IN_PROGRESS');
export const hasFailed = (status: string): boolean => status.endsWith('_FAILED');

export function machinesIn(stack: Stack | undefined): BuiltMachine[] {
  const machines = new Map<string, BuiltMachine>();
  for (const [name, status] of Object.entries(stack?.resources ?? {}).sort(byKey)) {
    const read = readResourceName(name);
    if (!stack || !read) continue;
    const { part, ...id } = read;
    const key = keyOf(id);
    const machine = machines.get(key) ?? {
      ...id,
      key,
      parts: {},
      isUnfinished: /^(INIT_|CREATE_(?!COMPLETE))/.test(stack.resources[`${key}.ready`] ?? ''),
      isReleased: stack.status.startsWith('DELETE_') || !(`${key}.server` in stack.template.resources),
    };
    machine.parts[part] = status;
    machines.set(key, machine);
  }
  return [...machines.values()];
}
