import { BUILT_IN_GROUPS } from '../cluster/node-layers.ts';
import {
  isControlPlane,
  isEtcd,
  isLoadBalancer,
  isNfs,
  isNode,
  poolRoleOf,
  ROLES,
  STORAGE_ROLES,
} from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';
import { unique } from '../util/lists.ts';

export interface Group {
  hosts?: string[];
  children?: string[];
}

/** Ansible warns of a hyphen, and of a digit at the start. */
const safeName = (name: string): string => name.replaceAll('-', '_');

const TAKEN = new Set(['all', 'ungrouped', 'masters', 'nodes', ...ROLES.map(safeName)]);

const namesOf = (hosts: SiteHost[]): string[] => hosts.map(({ name }) => name);

/** One for each role, and one for each node group that is declared or in use. */
export function siteGroups({ hosts, groups }: Site): Map<string, Group> {
  const members = new Map<string, string[]>(Object.keys(groups).map((name) => [name, []]));
  for (const name of BUILT_IN_GROUPS) if (hosts.some(({ group }) => group === name)) members.set(name, []);
  for (const { name, group = '' } of hosts) members.get(group)?.push(name);
  const nodeGroup = (name: string): string =>
    TAKEN.has(safeName(name)) || /^(\d|oo-|new-|group-)/.test(name) ? `group_${safeName(name)}` : safeName(name);
  return new Map([
    ...ROLES.map((role): [string, Group] => [
      safeName(role),
      { hosts: namesOf(hosts.filter(({ roles }) => roles.includes(role))) },
    ]),
    ...[...members].map(([name, own]): [string, Group] => [nodeGroup(name), { hosts: own }]),
  ]);
}

/** The groups that openshift-ansible reads, and those that it derives from them when no host is new. */
export function openShiftGroups({ hosts }: Site): Map<string, Group> {
  const [masters = [], nodes = [], etcd = [], lb = [], nfs = [], glusterfs = []] = [
    isControlPlane,
    isNode,
    isEtcd,
    isLoadBalancer,
    isNfs,
    poolRoleOf,
  ].map((test) => namesOf(hosts.filter(test)));
  const lists = {
    masters,
    nodes,
    oo_all_hosts: unique([...masters, ...nodes, ...etcd, ...lb, ...nfs, ...glusterfs]),
    oo_masters: masters,
    oo_first_master: masters.slice(0, 1),
    oo_masters_to_config: masters,
    oo_nodes_to_config: nodes,
    oo_etcd_to_config: etcd,
    oo_new_etcd_to_config: [],
    oo_first_etcd: etcd.slice(0, 1),
    oo_etcd_hosts_to_upgrade: etcd,
    oo_etcd_hosts_to_backup: etcd,
    oo_etcd_to_migrate: etcd,
    oo_lb_to_config: lb,
    oo_nfs_to_config: nfs,
    oo_glusterfs_to_config: glusterfs,
  };
  return new Map<string, Group>([
    ['OSEv3', { children: ['masters', 'nodes', 'etcd', 'lb', ...STORAGE_ROLES.map(safeName)] }],
    ...Object.entries(lists).map(([name, own]): [string, Group] => [name, { hosts: own }]),
  ]);
}
