import { recipeOf } from '../../render/files.ts';
import type { AddonEntry, ChartSettings } from '../../schema/addon-schema.ts';
import type { Site } from '../../schema/site.ts';
import { familyOf, prefixOf, rangesOf } from '../../util/ip.ts';
import { PublicText, textOf } from '../../util/secret.ts';
import { minorOf } from '../../versions/minors.ts';
import { MONITORING, PROMETHEUS_PORT } from './prometheus.ts';
import type { Values } from './values.ts';

// The presets that are other projects' charts. Names, versions and values are from each project's source at that tag.

const OPENSTACK = 'https://kubernetes.github.io/cloud-provider-openstack';
const CLOUD_CONFIG = 'cloud-config';

/** Says that a drain loses nothing with these `emptyDir` volumes. */
const scratchSpace = (...volumes: string[]): Values => ({
  'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes': volumes.join(','),
});

/** By the minor of Kubernetes. One that is not listed gets the last. */
const OPENSTACK_VERSIONS = [
  { minor: '1.32', controller: '2.32.1', cinder: '2.32.2' },
  { minor: '1.33', controller: '2.33.1', cinder: '2.33.1' },
  { minor: '1.34', controller: '2.34.2', cinder: '2.34.3' },
  { minor: '1.35', controller: '2.35.0', cinder: '2.35.0' },
  { minor: '1.36', controller: '2.36.0', cinder: '2.36.0' },
];

const openstackVersions = ({ versions }: Site): Partial<(typeof OPENSTACK_VERSIONS)[number]> =>
  OPENSTACK_VERSIONS.findLast(({ minor }) => minor <= minorOf(versions.kubernetes)) ?? {};

/** The preset's values are the first file, so that all of the user's win over them. */
export function preset({ values, ...entry }: AddonEntry & { values: Values }, own: ChartSettings = {}): AddonEntry {
  const repository = own.repository ?? entry.repository;
  return {
    ...entry,
    ...own,
    repository,
    version: own.version ?? entry.version,
    valuesFiles: [new PublicText('preset', JSON.stringify(values)), ...(own.valuesFiles ?? [])],
    secretValues: { ...entry.secretValues, ...own.secretValues },
  };
}

export function flannel({ network }: Site): AddonEntry {
  const range = (family: number): string => rangesOf(network.pods).find((each) => familyOf(each) === family) ?? '';
  const { backend, mtu, proxyMode } = network;
  // Flannel is told the MTU of the link, and takes its tunnel's share off that.
  const own = { backend, mtu: mtu && mtu + 50, enableNFTables: proxyMode !== 'iptables' };
  const values = { podCidr: range(4), podCidrv6: range(6), flannel: own };
  const chart = { repository: 'https://flannel-io.github.io/flannel', chart: 'flannel', version: 'v0.28.9' };
  return preset({ ...chart, namespace: 'kube-flannel', privileged: true, values }, network.chart);
}

export function calico({ network }: Site): AddonEntry {
  const ranges = rangesOf(network.pods);
  const isTunnel = network.backend === 'vxlan';
  const calicoNetwork = {
    bgp: isTunnel ? 'Disabled' : 'Enabled',
    mtu: network.mtu,
    linuxDataplane: network.proxyMode === 'iptables' ? 'Iptables' : 'Nftables',
    ...Object.fromEntries(
      ranges.map((range) => [`nodeAddressAutodetectionV${familyOf(range)}`, { kubernetes: 'NodeInternalIP' }]),
    ),
    ipPools: ranges.map((cidr) => ({
      cidr,
      encapsulation: isTunnel ? 'VXLAN' : 'None',
      natOutgoing: 'Enabled',
      blockSize: Math.max(familyOf(cidr) === 4 ? 26 : 122, prefixOf(cidr)),
    })),
  };
  const off = { enabled: false };
  const values = { installation: { calicoNetwork }, goldmane: off, whisker: off };
  const chart = { repository: 'https://docs.tigera.io/calico/charts', chart: 'tigera-operator', version: 'v3.31.7' };
  return preset({ ...chart, namespace: 'tigera-operator', privileged: true, values }, network.chart);
}

export function openstackController(site: Site): AddonEntry {
  const { config, openstack } = site.cloudProvider ?? {};
  const values = {
    cluster: { name: site.name },
    secret: { name: CLOUD_CONFIG },
    // The pod network has its own routes.
    enabledControllers: ['cloud-node', 'cloud-node-lifecycle', 'service'],
    dnsPolicy: 'Default',
    // The chart would mount the folder that has the cluster's CA keys.
    extraVolumes: [],
    extraVolumeMounts: [],
  };
  const chart = {
    repository: OPENSTACK,
    chart: 'openstack-cloud-controller-manager',
    version: openstackVersions(site).controller,
  };
  const secretValues = config && { cloudConfigContents: config };
  return preset({ ...chart, namespace: 'kube-system', values, secretValues }, openstack?.controller);
}

export function cinder(site: Site): AddonEntry {
  const config = site.cloudProvider?.config;
  // The file comes with the controller's chart, and these pods read it only as they start.
  const podAnnotations = { 'garboard/config': config && recipeOf(textOf(config)) };
  const values = {
    clusterID: site.name,
    secret: { enabled: true, hostMount: false, name: CLOUD_CONFIG },
    csi: {
      plugin: {
        controllerPlugin: { podAnnotations: { ...podAnnotations, ...scratchSpace('socket-dir') } },
        nodePlugin: { kubeletDir: site.nodes.kubeletDir, podAnnotations },
      },
    },
  };
  const chart = { repository: OPENSTACK, chart: 'openstack-cinder-csi', version: openstackVersions(site).cinder };
  return preset({ ...chart, namespace: 'kube-system', values }, site.cloudProvider?.openstack?.cinder);
}

export function grafana({ monitoring }: Site): AddonEntry {
  const source = {
    name: 'Prometheus',
    type: 'prometheus',
    url: `http://prometheus:${PROMETHEUS_PORT}`,
    isDefault: true,
  };
  const values = { datasources: { 'datasources.yaml': { apiVersion: 1, datasources: [source] } } };
  const adminPassword = monitoring?.grafana.adminPassword;
  const chart = { repository: 'https://grafana-community.github.io/helm-charts', chart: 'grafana', version: '12.11.1' };
  const secretValues = adminPassword && { adminPassword };
  return preset({ ...chart, namespace: MONITORING, needs: ['prometheus'], values, secretValues }, monitoring?.grafana);
}

export function metricsServer(site: Site): AddonEntry {
  const chart = {
    repository: 'https://kubernetes-sigs.github.io/metrics-server',
    chart: 'metrics-server',
    version: '3.13.1',
  };
  return preset(
    { ...chart, namespace: 'kube-system', values: { podAnnotations: scratchSpace('tmp') } },
    site.metricsServer ?? site.monitoring?.metricsServer,
  );
}

export function headlamp({ dashboard }: Site): AddonEntry {
  const chart = { repository: 'https://kubernetes-sigs.github.io/headlamp', chart: 'headlamp', version: '0.45.0' };
  const values = {
    // The chart would make its pod an administrator. Users log in with tokens of their own.
    clusterRoleBinding: { create: false },
    podAnnotations: scratchSpace('headlamp-tmp', 'headlamp-plugins-tmp', 'plugins-dir'),
  };
  return preset({ ...chart, values }, dashboard);
}
