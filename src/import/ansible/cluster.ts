import { dirname, resolve } from 'node:path';
import { listed } from '../../util/words.ts';
import { badSource } from '../core/bad-source.ts';
import { type Data, scalarData, stepsToRead } from '../core/data.ts';
import { type Origin, Setting } from '../core/setting.ts';
import type { Job } from '../read/job.ts';
import type { Group, Host, Vars } from './inventory.ts';
import { asStructure, Resolver } from './jinja.ts';
import { layerFinder } from './precedence.ts';
import { type AnsibleFiles, readAnsible } from './read.ts';

/** The first of these variables that is set. */
export type Variables = (...names: string[]) => Setting;

export interface Member {
  host: Host;
  /** The group that it was found in. */
  origin: Origin;
}

const GROUPS_ON_A_LINE = 6;
const OUTRANKED = 'another value takes precedence, or it is set on hosts from which the import does not read it';

export const readCluster = async (job: Job): Promise<AnsibleCluster> =>
  new AnsibleCluster(await readAnsible(job.paths, job), job);

/** An inventory as the formats read it. It reports the groups and variables that none of them asked for. */
export class AnsibleCluster {
  readonly #files: AnsibleFiles;
  readonly #job: Job;
  readonly #layersOf: (host: Host) => Vars[];
  readonly #variables = new Map<Host, Variables>();
  readonly #askedGroups = new Set<string>();
  readonly #askedNames = new Set<string>();
  /** By name and definition. One with a template has a value for each host, and so is only marked. */
  readonly #read = new Map<string, Map<Data, Setting | undefined>>();
  readonly #referred = new Set<Data>();

  constructor(files: AnsibleFiles, job: Job) {
    this.#files = files;
    this.#job = job;
    this.#layersOf = layerFinder(files);
    job.report.beforeClosing(() => {
      this.#reportGroups();
      this.#reportVariables();
    });
  }

  get hosts(): Host[] {
    return [...this.#files.inventory.hosts.values()];
  }

  /** As when a group's name is listed under `[etcd]` in place of `[etcd:children]`. */
  isNamedLikeGroup(host: Host): boolean {
    const group = this.#files.inventory.groups.get(host.name);
    return group !== undefined && !group.hosts.has(host);
  }

  /** The hosts of any of these groups, each once. */
  members(...names: string[]): Member[] {
    const { inventory } = this.#files;
    const found = new Map<Host, Member>();
    for (const name of names) {
      this.#askedGroups.add(name);
      const origin = { path: `[${name}]`, place: inventory.groups.get(name)?.place };
      for (const host of inventory.hostsOf(name)) if (!found.has(host)) found.set(host, { host, origin });
    }
    return [...found.values()];
  }

  /** The variables of the first host of these groups, which stand for the cluster's. */
  clusterVariables(...names: string[]): Variables {
    const [first] = this.members(...names);
    if (first) return this.variables(first.host);
    const { groups, hosts } = this.#files.inventory;
    const near = [...groups.keys()].find((name) => !names.includes(name) && names.includes(name.toLowerCase()));
    const wanted = `the group ${listed(names, 'or')}`;
    throw badSource(
      this.#job.paths.join(', '),
      hosts.size === 0 ? `the inventory has no hosts, and ${wanted} needs at least one` : `no host is in ${wanted}`,
      near
        ? `Group names are case-sensitive in Ansible: rename [${near}].`
        : 'Pass an inventory that lists the hosts, and check that it was written for this tool.',
    );
  }

  variables(host: Host): Variables {
    const known = this.#variables.get(host) ?? this.#variablesOf(host);
    this.#variables.set(host, known);
    return known;
  }

  #variablesOf(host: Host): Variables {
    const { budget, report } = this.#job;
    const layers = this.#layersOf(host);
    const definitionOf = (name: string): Data | undefined => {
      // Ordinary inventories have a few layers, and pay nothing.
      if (layers.length > 16) budget.spend('steps', layers.length, host.place);
      return layers.find((vars) => vars.has(name))?.get(name);
    };
    let resolver: Resolver | undefined;
    let own: Map<string, Setting> | undefined;
    const refer = (name: string): Data | undefined => {
      const data = definitionOf(name);
      if (data) this.#referred.add(data);
      return data ?? builtIn(name, host);
    };
    return (...names) => {
      for (const name of names) this.#askedNames.add(name);
      for (const name of names) {
        const data = definitionOf(name);
        if (!data || (data.isEmpty && data.depth === 0)) continue;
        budget.spend('steps', stepsToRead(data), data.place);
        const read = this.#read.get(name) ?? new Map<Data, Setting | undefined>();
        this.#read.set(name, read);
        const known = read.get(data) ?? own?.get(name);
        if (known) return known;
        if (data.hasTemplate) resolver ??= new Resolver(refer, budget);
        const value = data.hasTemplate ? resolver?.variable(name) : asStructure(data, budget);
        if (value && data.hasTemplate) budget.spend('steps', stepsToRead(value), data.place);
        const setting = report.watch(new Setting(name, value));
        read.set(data, data.hasTemplate ? undefined : setting);
        if (data.hasTemplate) own = (own ?? new Map<string, Setting>()).set(name, setting);
        return setting;
      }
      return new Setting(names[0] ?? '', undefined);
    };
  }

  #reportGroups(): void {
    const { inventory } = this.#files;
    const asked = [...this.#askedGroups].flatMap((name) => inventory.groups.get(name) ?? []);
    const related = new Set([...inventory.reach(asked, 'parents'), ...inventory.reach(asked, 'children')]);
    const filled = [...inventory.groups.values()].filter(({ hosts }) => hosts.size > 0);
    const withHosts = new Set(inventory.reach(filled, 'parents'));
    const isIdle = (group: Group): boolean => withHosts.has(group) && !related.has(group) && group.name !== 'ungrouped';
    const idle = [...inventory.groups.values()].filter(isIdle);
    for (let start = 0; start < idle.length; start += GROUPS_ON_A_LINE) {
      const path = idle
        .slice(start, start + GROUPS_ON_A_LINE)
        .map(({ name }) => `[${name}]`)
        .join(' ');
      this.#job.report.add('dropped', { path, place: idle[start]?.place }, 'these groups do not map to any role');
    }
  }

  #reportVariables(): void {
    const { inventory, folders, extra } = this.#files;
    const { report } = this.#job;
    const owners = [...inventory.groups.values(), ...inventory.hosts.values()];
    const filed = folders.flatMap(({ groups, hosts }) => [...groups.values(), ...hosts.values()]);
    for (const vars of [...owners.map((owner) => owner.vars), ...filed, extra]) {
      for (const [name, data] of vars) {
        if (data.isEmpty || this.#read.get(name)?.has(data)) continue;
        const origin = { path: name, place: data.place, data };
        if (this.#referred.has(data)) report.add('carried', origin, 'another variable refers to it');
        else if (this.#askedNames.has(name)) report.add('dropped', origin, OUTRANKED);
        else
          report.add(
            'dropped',
            origin,
            this.#askedNames.has(name.toLowerCase()) ? 'variable names are case-sensitive in Ansible' : undefined,
          );
      }
    }
  }
}

function builtIn(name: string, host: Host): Data | undefined {
  if (name === 'inventory_hostname') return scalarData(host.place, host.name);
  if (name === 'inventory_hostname_short') return scalarData(host.place, host.name.replace(/\..*/, ''));
  return name === 'inventory_dir' ? scalarData(host.place, resolve(dirname(host.place.file))) : undefined;
}
