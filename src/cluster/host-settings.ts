import type { NodeLayer } from '../schema/node-schema.ts';
import { isNode } from '../schema/roles.ts';
import type { SiteHost } from '../schema/site.ts';
import { byKey } from '../util/compare.ts';
import { merged } from '../util/json.ts';
import { unique } from '../util/lists.ts';
import { type LayeredHost, type LayeredSite, layersOf } from './node-layers.ts';
import { type OsPackage, osPackage, type PackageManager } from './packages.ts';

type MapKey = 'sysctls' | 'files' | 'runtimes' | 'staticPods';
export type Runtime = NonNullable<NodeLayer['runtimes']>[string];
export type Hook = 'beforeDrain' | 'beforeReturn';

/** What a host has been given, as it notes that last of all. So a run that was cut short leaves the former note. */
export interface AppliedSettings {
  /** By path. */
  files: Record<string, { recipe: string; restart: string[] }>;
  sysctls: Record<string, string>;
  modules: string[];
  /** Those that its runtimes name. */
  programs: string[];
}

export const NO_SETTINGS: AppliedSettings = { files: {}, sysctls: {}, modules: [], programs: [] };

/** A host that is no Node takes nothing from `nodes`. */
export const settingLayersOf = (site: LayeredSite, host: LayeredHost & Pick<SiteHost, 'roles'>): NodeLayer[] =>
  layersOf(site, host).slice(isNode(host) ? 0 : 1);

/** Every layer that the site has, whichever hosts it reaches. */
export const allLayersOf = (site: LayeredSite & { hosts: NodeLayer[] }): NodeLayer[] => [
  site.nodes,
  ...Object.values(site.groups),
  ...site.hosts,
];

/** The last layer that has a name decides its whole entry. */
export function entriesOf<Key extends MapKey>(
  layers: NodeLayer[],
  key: Key,
): [string, NonNullable<NodeLayer[Key]>[string]][] {
  const entries = layers.flatMap((layer) => Object.entries(layer[key] ?? {})) as [string, never][];
  return [...new Map(entries)].sort(byKey);
}

export const modulesOf = (layers: NodeLayer[]): string[] => unique(layers.flatMap(({ modules = [] }) => modules));

export const containerdSettingsOf = (layers: NodeLayer[]): object =>
  layers.reduce<object>((all, { containerd = {} }) => merged(all, containerd) as object, {});

export const hooksOf = (layers: NodeLayer[], hook: Hook): { commands: string[]; seconds: number | undefined } => ({
  commands: layers.flatMap(({ hooks }) => hooks?.[hook] ?? []),
  seconds: layers.findLast(({ hooks }) => hooks?.timeout)?.hooks?.timeout,
});

/** A host is known to have one by its package manager, and not by a program. */
export const PACKAGE_TOOL = 'package:';

export const packagesOf = (layers: NodeLayer[], manager: PackageManager): OsPackage[] =>
  unique(layers.flatMap(({ packages = [] }) => packages.flatMap((each) => each[manager] ?? each.name ?? []))).map(
    (name) => osPackage(PACKAGE_TOOL + name, name),
  );

export const sysctlPath = (name: string): string =>
  `/proc/sys/${name.includes('/') ? name : name.replaceAll('.', '/')}`;
