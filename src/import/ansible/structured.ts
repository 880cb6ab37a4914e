import { badSource } from '../core/bad-source.ts';
import { type Data, dataAt, listOf, mapOf, scalarData } from '../core/data.ts';
import type { Reading } from '../read/files.ts';
import type { Group, Inventory, Vars } from './inventory.ts';

const SECTIONS = ['hosts', 'children', 'vars'];

/** Otherwise it is a file of variables. */
export const isInventory = (root: Data): boolean =>
  [...(mapOf(root) ?? [])].some(([name, group]) => name === '_meta' || SECTIONS.some((key) => mapOf(group)?.has(key)));

/** A YAML inventory, or the JSON of a dynamic one, which has lists where YAML has maps. */
export function readStructured(root: Data, inventory: Inventory, reading: Reading): void {
  const groups = [...(mapOf(root) ?? [])].filter(([name]) => name !== '_meta');
  for (const [name, data] of groups) readGroup(name, data, inventory, reading);
  for (const [name, vars] of mapOf(dataAt(root, '_meta', 'hostvars')) ?? []) {
    const host = inventory.hosts.get(name) ?? inventory.addHost(inventory.group('all', vars.place), name, vars.place);
    reading.budget.spend('values', mapOf(vars)?.size ?? 0, vars.place);
    for (const [key, data] of varsOf(vars, name)) host.vars.set(key, data);
  }
}

function readGroup(name: string, data: Data, inventory: Inventory, reading: Reading): Group {
  const group = inventory.group(name, data.place);
  const sections = listOf(data) ? new Map([['hosts', data]]) : mapOf(data);
  if (!sections && !data.isEmpty) reading.report.add('dropped', { path: name, place: data.place }, 'it is not a group');
  for (const [key, section] of sections ?? []) {
    if (key === 'vars') {
      for (const [variable, value] of varsOf(section, name)) inventory.setVariable(group, variable, value);
    } else if (key === 'children') {
      for (const [child, inner] of membersOf(section))
        inventory.addChild(group, readGroup(child, inner, inventory, reading));
    } else if (key === 'hosts') {
      for (const [pattern, vars] of membersOf(section))
        inventory.addHosts(group, pattern, varsOf(vars, pattern), vars.place);
    } else {
      const why = 'Ansible reads only hosts, children and vars in a group';
      reading.report.add('dropped', { path: `${name}.${key}`, place: section.place }, why);
    }
  }
  return group;
}

function membersOf(section: Data): Iterable<[string, Data]> {
  const names = listOf(section) ?? (section.isEmpty ? [] : [section]);
  return mapOf(section) ?? names.map(({ text, place }) => [text, scalarData(place, null)]);
}

export function varsOf(data: Data, owner: string): Vars {
  const vars = mapOf(data);
  if (vars || data.isEmpty) return vars ?? new Map();
  throw badSource(data.place, `the variables of ${owner} are not a map`, 'Write name: value lines, indented alike.');
}
