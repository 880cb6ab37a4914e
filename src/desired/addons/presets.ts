import { hasNetworkChart } from '../../cluster/network.ts';
import type { AddonEntry } from '../../schema/addon-schema.ts';
import type { Site } from '../../schema/site.ts';
import { compact, unique } from '../../util/lists.ts';
import { calico, cinder, flannel, grafana, headlamp, metricsServer, openstackController } from './charts.ts';
import { cilium } from './cilium.ts';
import { prometheus } from './prometheus.ts';
import { traefik } from './traefik.ts';

type Keys = Partial<Pick<Site, 'network' | 'ingress' | 'monitoring' | 'metricsServer' | 'dashboard' | 'cloudProvider'>>;

const CLOUD_CONTROLLER = 'openstack-controller';

const PRESETS: Record<string, [isOn: (site: Keys) => unknown, entry: (site: Site) => AddonEntry]> = {
  flannel: [({ network }) => network?.driver === 'flannel', flannel],
  calico: [({ network }) => network?.driver === 'calico', calico],
  cilium: [({ network }) => network?.driver === 'cilium', cilium],
  [CLOUD_CONTROLLER]: [({ cloudProvider }) => cloudProvider?.openstack, openstackController],
  cinder: [({ cloudProvider }) => cloudProvider?.openstack?.cinder.enabled, cinder],
  traefik: [({ ingress }) => ingress, traefik],
  prometheus: [({ monitoring }) => monitoring, prometheus],
  grafana: [({ monitoring }) => monitoring?.grafana.enabled, grafana],
  'metrics-server': [(site) => site.metricsServer ?? site.monitoring?.metricsServer.enabled, metricsServer],
  headlamp: [({ dashboard }) => dashboard, headlamp],
};

/** Prometheus's history, and the dashboards and users that were made in Grafana. Either may be an `emptyDir`. */
export const DATA_VOLUMES: Partial<Record<string, string>> = { prometheus: 'data', grafana: 'storage' };

const chosen = (site: Keys): [string, (typeof PRESETS)[string]][] =>
  Object.entries(PRESETS).filter(([, [isOn]]) => isOn(site));

export const presetNamesOf = (site: Keys): string[] => chosen(site).map(([name]) => name);

/** The add-on without which no Node is Ready. */
export const networkAddonOf = ({ network }: Pick<Site, 'network'>): string | undefined =>
  hasNetworkChart({ network }) ? network.driver : network.driver === 'none' ? network.addon : undefined;

/** That one, and the one that provides Services in place of kube-proxy. */
export const baseAddonsOf = (site: Pick<Site, 'network'>): string[] =>
  unique(compact([networkAddonOf(site), site.network.addon]));

/** The presets and the user's own. Until the cloud controller has run, every Node has a taint, so the rest need it. */
export function entriesOf(site: Site): Map<string, AddonEntry> {
  const presets = chosen(site).map(([name, [, entry]]) => [name, entry(site)] as const);
  const entries = new Map([...presets, ...Object.entries(site.addons ?? {})]);
  if (!entries.has(CLOUD_CONTROLLER) || !site.cloudProvider?.openstack) return entries;
  for (const [name, entry] of entries) {
    if (name !== CLOUD_CONTROLLER && !baseAddonsOf(site).includes(name))
      entries.set(name, { ...entry, needs: unique([CLOUD_CONTROLLER, ...(entry.needs ?? [])]) });
  }
  return entries;
}
