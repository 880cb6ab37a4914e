import type { Site } from '../schema/site.ts';

/** The keys of a site from which the hosts' files and the cluster's objects are made. */
export const SETTING_KEYS = [
  'name',
  'network',
  'api',
  'dns',
  'loadBalancer',
  'etcd',
  'apiServer',
  'scheduler',
  'featureGates',
  'healthCheck',
  'cloudProvider',
  'logLevel',
  'nodes',
  'groups',
  'firewall',
  'names',
  'proxy',
  'registries',
  'trustedCas',
  'components',
  'backup',
  'alerts',
  'serve',
  'addons',
  'ingress',
  'monitoring',
  'metricsServer',
  'dashboard',
  'storage',
] as const;

export type Settings = Pick<Site, (typeof SETTING_KEYS)[number]>;

export const settingsOf = (site: Site): Settings =>
  Object.fromEntries(SETTING_KEYS.map((key) => [key, site[key]])) as Settings;
