import type { NodeLayer } from '../schema/node-schema.ts';
import type { Site, SiteHost } from '../schema/site.ts';
import { byKey } from '../util/compare.ts';

export const BUILT_IN_GROUPS = ['master', 'infra', 'compute'];
/** Its value on a Node is the Node's group. */
export const GROUP_LABEL = 'type';

export const isGroup = (groups: Site['groups'], name: string): boolean =>
  BUILT_IN_GROUPS.includes(name) || Object.hasOwn(groups, name);

export type LayeredSite = Pick<Site, 'nodes' | 'groups'>;
export type LayeredHost = NodeLayer & Pick<SiteHost, 'group' | 'zone' | 'region'>;

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

/** Only the Nodes that have a runtime have this label, which its RuntimeClass selects. */
export const runtimeLabel = (name: string): string => `runtime.garboard/${name}`;

/** From the most general to the host's own. */
export function layersOf({ nodes, groups }: LayeredSite, host: LayeredHost): NodeLayer[] {
  const { group, zone, region } = host;
  const implied: NodeLayer = {
    labels: group && BUILT_IN_GROUPS.includes(group) ? { [`node-role.kubernetes.io/${group}`]: 'true' } : {},
    staticLabels: group ? { [GROUP_LABEL]: group } : {},
  };
  const place = {
    ...(zone && { 'topology.kubernetes.io/zone': zone }),
    ...(region && { 'topology.kubernetes.io/region': region }),
  };
  const declared = group && Object.hasOwn(groups, group) ? groups[group] : undefined;
  const runtimes = [nodes, declared, host].flatMap((layer) => Object.keys(layer?.runtimes ?? {}));
  const labels = Object.fromEntries(runtimes.map((name) => [runtimeLabel(name), 'true']));
  return [nodes, implied, declared ?? {}, { labels, staticLabels: place }, host];
}

/** A label that any layer makes static stays so, with the value of the last layer that has it. */
export function labelsOf(layers: NodeLayer[]): { all: Record<string, string>; static: Record<string, string> } {
  const all = new Map(layers.flatMap(({ labels, staticLabels }) => Object.entries({ ...labels, ...staticLabels })));
  const keys = new Set(layers.flatMap(({ staticLabels = {} }) => Object.keys(staticLabels)));
  const sorted = [...all].sort(byKey);
  return { all: Object.fromEntries(sorted), static: Object.fromEntries(sorted.filter(([key]) => keys.has(key))) };
}

/** A Node has one taint at most for each key and effect. */
export const taintId = ({ key, effect }: Taint): string => `${key}:${effect}`;

export function taintsOf(layers: NodeLayer[]): Taint[] {
  const taints = layers
    .flatMap(({ taints: own = [] }) => own)
    .map((text): Taint => {
      const [pair = '', effect = ''] = text.split(':');
      const [key = '', value] = pair.split('=');
      return { key, ...(value && { value }), effect };
    });
  return [...new Map(taints.map((taint) => [taintId(taint), taint])).values()];
}
