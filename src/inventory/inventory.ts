import { quote } from 'shlex';
import { stringify } from 'yaml';
import type { LoadedSite } from '../site/load/load.ts';
import { jsonText } from '../util/json.ts';
import type { InventoryFormat } from './formats.ts';
import { type Group, openShiftGroups, siteGroups } from './groups.ts';
import { type HostVariables, hostVariables } from './host-variables.ts';

export interface InventoryOptions {
  /** `json` is what a dynamic inventory prints for `--list`. The default is `ini`. */
  format?: InventoryFormat;
  /** Adds openshift-ansible's groups, and the `oo_*` ones that it derives. */
  openshift?: boolean;
}

type Writer = (hosts: [string, HostVariables][], groups: [string, Group][]) => string;

/** The site as an Ansible inventory. It reads no host. */
export function inventory({ site }: LoadedSite, { format = 'ini', openshift }: InventoryOptions = {}): string {
  const hosts = site.hosts.map((host): [string, HostVariables] => [host.name, hostVariables(site, host)]);
  return WRITERS[format](hosts, [...siteGroups(site), ...(openshift ? openShiftGroups(site) : [])]);
}

const WRITERS: Record<InventoryFormat, Writer> = {
  ini(hosts, groups) {
    const lines = hosts.map(([name, variables]) =>
      [name, ...Object.entries(variables).map(([key, value]) => `${key}=${iniValue(value)}`)].join(' '),
    );
    const sections = groups.map(([name, { hosts: own = [], children }]) =>
      children ? [`[${name}:children]`, ...children] : [`[${name}]`, ...own],
    );
    return [['[all]', ...lines], ...sections].map((section) => `${section.join('\n')}\n`).join('\n');
  },

  yaml(hosts, groups) {
    const keyed = (names: string[]): Map<string, null> => new Map(names.map((name) => [name, null]));
    const children = groups.map(([name, group]): [string, object] => [
      name,
      group.children ? { children: keyed(group.children) } : { hosts: keyed(group.hosts ?? []) },
    ]);
    const all = { hosts: new Map(hosts), children: new Map(children) };
    return stringify({ all }, { compat: 'yaml-1.1', lineWidth: 0, nullStr: '', aliasDuplicateObjects: false });
  },

  json(hosts, groups) {
    const all = { children: groups.map(([name]) => name) };
    const listing = { _meta: { hostvars: Object.fromEntries(hosts) }, all, ...Object.fromEntries(groups) };
    return jsonText(listing);
  },
};

/** Ansible splits the line as a shell would, and then reads each value as a Python literal if it can. */
function iniValue(value: HostVariables[string]): string {
  const isBare = typeof value === 'string' && /^(?!True$|False$|None$)[a-z/][\w./@:-]*$|^(\d+\.){3}\d+$/i.test(value);
  return isBare ? value : quote(JSON.stringify(value));
}
