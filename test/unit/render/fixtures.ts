import type { ClusterSpec, HostSpec } from '../../../src/render/desired.ts';
import { siteSchema } from '../../../src/schema/site-schema.ts';
import { needsOf } from '../../../src/versions/minors.ts';

const CONTROL_PLANE = [11, 12, 13].map((last, index) => ({ name: `cp${index + 1}`, ip: `192.0.2.${last}` }));

/** Settings pass through the schema, so that a test renders only what a site file can say. */
export function clusterWith({ versions = {}, ...settings }: Record<string, object> = {}): ClusterSpec {
  const site = siteSchema.parse({
    apiVersion: 'garboard/v1',
    kind: 'Site',
    name: 'prod',
    versions: { kubernetes: '1.34.3', ...versions },
    hosts: CONTROL_PLANE.map((host) => ({ ...host, roles: ['control-plane', 'etcd'] })),
    ...settings,
  });
  return {
    ...site,
    versions: { ...needsOf(site.versions.kubernetes).defaults, ...site.versions },
    keys: { all: 'a', cluster: 'c', etcd: 'e', frontProxy: 'f', serviceAccount: 's', encryption: 'x' },
    apiServers: CONTROL_PLANE,
    etcdVoters: CONTROL_PLANE,
    etcdClients: CONTROL_PLANE.map(({ ip }) => ip),
    balancers: CONTROL_PLANE.slice(0, 2).map(({ ip }) => ip),
  };
}

export const controlPlane: HostSpec = {
  ...CONTROL_PLANE[0],
  externalIp: undefined,
  roles: ['control-plane', 'etcd'],
  arch: 'amd64',
  cgroupV2: true,
  inContainer: false,
  resolvConf: '/etc/resolv.conf',
  sshPorts: [22],
  etcdServers: ['192.0.2.11'],
};
export const worker: HostSpec = { ...controlPlane, name: 'w1', ip: '192.0.2.21', roles: ['worker'], etcdServers: [] };
export const etcdOnly: HostSpec = { ...worker, name: 'e1', ip: '192.0.2.31', roles: ['etcd'] };
export const withoutEtcd: HostSpec = {
  ...controlPlane,
  roles: ['control-plane'],
  etcdServers: ['192.0.2.31', '192.0.2.32', '192.0.2.33'],
};
