import type { Place } from '../../errors/site-error.ts';
import { unique } from '../../util/lists.ts';
import { MAX_DEPTH } from '../../yaml/limits.ts';
import { badSource } from '../core/bad-source.ts';
import { checkedName, type Data, scalarData, tooDeep } from '../core/data.ts';
import { type Budget, MAX_HOSTS, tooManyHosts } from '../core/limits.ts';
import { expandHostPattern } from './host-pattern.ts';

export type Vars = Map<string, Data>;

export interface Host {
  name: string;
  place: Place;
  vars: Vars;
  /** Those that list it themselves. */
  groups: Set<Group>;
}

export interface Group {
  name: string;
  place: Place;
  vars: Vars;
  hosts: Set<Host>;
  children: Set<Group>;
  parents: Set<Group>;
  /** The longest way down from `all`. It is known once the inventory is closed. */
  depth: number;
  priority: number;
}

/** Hosts and groups as Ansible keeps them, in the order in which the files bring them. */
export class Inventory {
  readonly hosts = new Map<string, Host>();
  readonly groups = new Map<string, Group>();
  readonly #budget: Budget;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  group(name: string, place: Place): Group {
    const known = this.groups.get(name);
    if (known) return known;
    checkedName(name, place);
    // A group takes the memory of many values.
    this.#budget.spend('values', 10, place);
    const sets = { hosts: new Set<Host>(), children: new Set<Group>(), parents: new Set<Group>() };
    const group: Group = { name, place, vars: new Map(), ...sets, depth: 0, priority: 1 };
    this.groups.set(name, group);
    return group;
  }

  addChild(parent: Group, child: Group): void {
    parent.children.add(child);
    child.parents.add(parent);
  }

  setVariable(group: Group, name: string, data: Data): void {
    if (name === 'ansible_group_priority') group.priority = Number(data.text) || 0;
    else group.vars.set(name, data);
  }

  addHosts(group: Group, pattern: string, vars: Vars, place: Place): void {
    const { names, port } = expandHostPattern(pattern, place);
    this.#budget.spend('values', names.length * (vars.size + 1), place);
    for (const name of names) {
      const isNew = !this.hosts.has(name);
      const host = this.addHost(group, name, place);
      if (port && isNew) host.vars.set('ansible_port', scalarData(place, port));
      for (const [key, data] of vars) host.vars.set(key, data);
    }
  }

  addHost(group: Group, name: string, place: Place): Host {
    const host = this.hosts.get(name) ?? { name, place, vars: new Map(), groups: new Set() };
    if (this.hosts.set(name, host).size > MAX_HOSTS) throw tooManyHosts(place);
    group.hosts.add(host);
    host.groups.add(group);
    return host;
  }

  /** Once every file is read: completes `all` and `ungrouped`, and refuses a cycle. */
  close(place: Place): void {
    const [all, ungrouped] = [this.group('all', place), this.group('ungrouped', place)];
    for (const group of this.groups.values()) if (group !== all && group.parents.size === 0) this.addChild(all, group);
    for (const host of this.hosts.values()) {
      if ([...host.groups].every((group) => group === all || group === ungrouped))
        this.addHost(ungrouped, host.name, place);
      else if (host.groups.delete(ungrouped)) ungrouped.hosts.delete(host);
    }
    const measured = new Set<Group>();
    for (const group of this.groups.values()) measure(group, [], measured);
  }

  /** Its own hosts, and then those of its children. A group that is missing has none. */
  hostsOf(name: string): Host[] {
    const group = this.groups.get(name);
    return group ? unique(this.reach([group], 'children').flatMap(({ hosts }) => [...hosts])) : [];
  }

  /** The groups themselves, and all above or below them. */
  reach(from: Iterable<Group>, way: 'parents' | 'children'): Group[] {
    const found = new Set(from);
    for (const group of found) {
      this.#budget.spend('steps', group[way].size + 1, group.place);
      for (const next of group[way]) found.add(next);
    }
    return [...found];
  }
}

function measure(group: Group, below: Group[], measured: Set<Group>): void {
  if (measured.has(group)) return;
  if (below.includes(group)) {
    const cycle = [...below.slice(below.indexOf(group)), group].reverse().map(({ name }) => name);
    const message = `the groups form a cycle, each a parent of the next: ${cycle.join(', ')}`;
    throw badSource(group.place, message, "Remove one of these groups from its parent's children.");
  }
  if (below.length > MAX_DEPTH) throw tooDeep(group.place, 'groups form a cycle or');
  for (const parent of group.parents) {
    measure(parent, [...below, group], measured);
    group.depth = Math.max(group.depth, parent.depth + 1);
  }
  if (group.depth > MAX_DEPTH) throw tooDeep(group.place, 'groups');
  measured.add(group);
}
