import * as z from 'zod';
import { byName } from '../util/compare.ts';
import { STARTING_KUBERNETES } from '../versions/minors.ts';
import { addons, valueMap } from './addon-schema.ts';
import { artifacts } from './artifacts-schema.ts';
import { apiServer, cloudProvider, etcd, featureGate, healthCheck } from './control-plane-schema.ts';
import { CONTAINERD_DATA, DEFAULT_BACKUP, KUBELET_DATA } from './default-folders.ts';
import { baseUrl, siteName } from './fields/address-fields.ts';
import * as backups from './fields/backup-fields.ts';
import { choice, type Field } from './fields/field.ts';
import { certificatesFile } from './fields/file-fields.ts';
import type { ComponentName } from './fields/reserved-args.ts';
import { secretField, webhookUrl } from './fields/secret-fields.ts';
import { hostPath, line, mapOf, setOf, toggle, wholeNumber } from './fields/setting-fields.ts';
import * as values from './fields/value-fields.ts';
import { hostSchema } from './host-schema.ts';
import { loadBalancer } from './load-balancer-schema.ts';
import { api, dns, firewall, names, network, proxy, registryHost } from './network-schema.ts';
import { groups, nodeLayer } from './node-schema.ts';
import { openstack } from './openstack-schema.ts';
import { chartSettings, ingress, monitoring } from './preset-schema.ts';
import { ssh } from './ssh-schema.ts';
import { storage } from './storage-schema.ts';

const pin = (what: string, field = values.version): z.ZodOptional<Field<string>> =>
  field.optional().describe(`Pins ${what}.`);

const versions = z.strictObject({
  kubernetes: values.kubernetesVersion.describe(
    `A patch release of ${values.SUPPORTED_RANGE}, such as \`${STARTING_KUBERNETES}\`.`,
  ),
  etcd: pin('etcd'),
  containerd: pin('containerd'),
  runc: pin('runc'),
  cni: pin('the CNI plugins'),
  coredns: pin('CoreDNS'),
  pause: pin('the pause image. Quote a tag of two parts: `"3.10"`', values.pauseVersion),
  busybox: pin("the image of `verify`'s test pods", values.busyboxVersion),
});

const nodes = z.strictObject({
  ...nodeLayer.shape,
  kubeletDir: hostPath.prefault(KUBELET_DATA).describe("The folder of the kubelet's data and of pods' volumes."),
  containerdDir: hostPath.prefault(CONTAINERD_DATA).describe('The folder of images and containers.'),
  snapshotter: choice('snapshotter', ['overlayfs', 'native', 'btrfs', 'zfs'])
    .prefault('overlayfs')
    .describe('How containerd stores layers. The last two need `containerdDir` on that file system.'),
});

const registry = z.strictObject({
  mirrors: setOf(baseUrl).describe("Tried in order, before the registry. A mirror's own entry gives its CA and login."),
  ca: certificatesFile.optional().describe('Its private CA.'),
  insecure: toggle.prefault(false).describe('Its certificate is not checked, and plain HTTP is tried too.'),
  username: line.optional().describe('The login.'),
  password: secretField('REGISTRY_PASSWORD', { isPassword: true })
    .optional()
    .describe(
      'Its password or token. It may come [from a file or a command](ci.md#secrets), as in `{ file: ./path }`.',
    ),
  replaceCredentials: toggle.prefault(true).describe('With `false`, a host keeps the login that it has.'),
});

function component(
  name: ComponentName,
  program: string,
): z.ZodPrefault<z.ZodType<{ args: Record<string, string> }, object>> {
  const args = mapOf('map of flags', values.flagName(name), values.flagValue);
  return z.strictObject({ args: args.prefault({}).describe(`Flags for ${program}.`) }).prefault({});
}

const components = z.strictObject({
  apiServer: component('apiServer', 'kube-apiserver'),
  etcd: component('etcd', 'etcd'),
  controllerManager: component('controllerManager', 'kube-controller-manager'),
  scheduler: component('scheduler', 'kube-scheduler'),
  kubelet: component('kubelet', 'the kubelet'),
  kubeProxy: component('kubeProxy', 'kube-proxy'),
  containerd: component('containerd', 'containerd'),
});

const timeouts = z.strictObject({
  connect: values.duration.prefault(10).describe('The timeout for opening an SSH connection.'),
  request: values.duration.prefault(30).describe('The timeout for one call to etcd or the API.'),
  wait: values.duration.prefault(300).describe('How long a unit, Node or pod may take to become healthy.'),
});

const upgrade = z.strictObject({
  maxUnavailable: values.countOrPercentage
    .prefault(1)
    .describe('How many workers are drained or restarted at once: a count, or a share of them such as `25%`.'),
  deleteEmptyDirData: toggle
    .optional()
    .describe(
      "With `true`, every [drain](runbooks/changes.md#drains) may delete pods' `emptyDir` data with no waiver.",
    ),
  via: z
    .array(values.kubernetesVersion)
    .prefault([])
    .describe(
      'The intermediate versions of an upgrade: one patch release for each minor version that it passes through.',
    ),
});

const ownAuthority = (what: string): z.ZodOptional<z.ZodType<{ cert: string; key: string }, object>> =>
  z
    .strictObject({
      cert: values.filePath.describe(`Your own CA for ${what}, in PEM: the CA first, then its chain up to the root.`),
      key: values.filePath.describe('Its private key.'),
    })
    .optional();

const pki = z.strictObject({
  certificateLifetime: values.lifetime
    .prefault('365d')
    .describe(
      "How long the hosts' certificates last, from `1m` to `3650d`. From `5m` up, they [renew themselves](unattended.md).",
    ),
  cluster: ownAuthority('Kubernetes'),
  etcd: ownAuthority('etcd'),
  frontProxy: ownAuthority('the front proxy'),
});

const s3 = z.strictObject({
  endpoint: baseUrl.describe('The server, without the bucket, as in `https://s3.eu-west-1.amazonaws.com`.'),
  bucket: backups.bucket.describe('An existing bucket.'),
  prefix: backups.prefix.prefault('').describe('A folder in the bucket.'),
  region: backups.region.prefault('us-east-1').describe('The region that requests are signed for.'),
  accessKeyId: secretField('AWS_ACCESS_KEY_ID').describe('A key that may put, list and delete under the prefix.'),
  secretAccessKey: secretField('AWS_SECRET_ACCESS_KEY').describe('Its secret.'),
});

const backup = z.strictObject({
  enabled: toggle.optional().describe('With `false`, no backups are scheduled. Those that exist stay.'),
  schedule: backups.schedule
    .prefault(DEFAULT_BACKUP.schedule)
    .describe("When, in systemd's terms: `hourly`, or `Mon..Fri 02:30 UTC`."),
  keep: values.count
    .prefault(DEFAULT_BACKUP.keep)
    .describe('How many good backups each host retains, in the folder and in S3.'),
  folder: backups.hostFolder.prefault(DEFAULT_BACKUP.folder).describe('Where each control-plane host writes.'),
  recipients: setOf(backups.recipient).describe('Backups are encrypted to these. `s3` needs at least one.'),
  s3: s3.optional(),
});

const alerts = z.strictObject({
  webhook: webhookUrl.describe("The URL to post to: Alertmanager's `/api/v2/alerts`, or a chat tool's webhook."),
  format: choice('format', ['alertmanager', 'text'])
    .prefault('alertmanager')
    .describe('`alertmanager` repeats an alert while it fires. `text` tells of it once, and again when it is over.'),
});

const serve = z.strictObject({
  keystone: z
    .strictObject({
      url: baseUrl.describe(
        'Keystone, as in `https://keystone.example.com:5000/v3`. With it, Keystone tokens are accepted.',
      ),
      role: line.prefault('admin').describe('The role that a token must have.'),
      // A record from 0.2.1 may lack it, so it is a check that demands it.
      projectId: line.optional().describe('Required: the project that a token must be scoped to.'),
      ca: certificatesFile.optional().describe("Keystone's private CA."),
    })
    .optional(),
});

export const siteSchema = z.strictObject({
  apiVersion: choice('apiVersion', ['garboard/v1']).describe('The version of this format.'),
  kind: choice('kind', ['Site']).describe('What the file describes.'),
  name: siteName.describe('The name of the cluster: one DNS label.'),
  versions: versions.describe('A leading `v` is dropped. Components that are not pinned follow from Kubernetes.'),
  artifacts: artifacts.prefault({}).describe('Where binaries and images come from. Mirrors are for `upstream` only.'),
  ssh: ssh.prefault({}).describe('How hosts are reached. What is not set here is left to OpenSSH.'),
  network: network.prefault({}).describe('Addresses inside the cluster.'),
  api: api.prefault({}).describe('How the Kubernetes API is reached.'),
  dns: dns.prefault({}).describe("The cluster's DNS."),
  loadBalancer: loadBalancer
    .optional()
    .describe('With this key, Services of type LoadBalancer [get addresses](load-balancer.md).'),
  etcd: etcd.prefault({}).describe('Settings of [etcd](control-plane.md#etcd).'),
  apiServer: apiServer.prefault({}).describe('What the [API servers](control-plane.md#the-api-server) admit and log.'),
  scheduler: z
    .strictObject({
      config: valueMap.describe('The fields of a KubeSchedulerConfiguration, such as `profiles`.'),
    })
    .optional()
    .describe("[The scheduler's configuration](control-plane.md#the-scheduler)."),
  featureGates: mapOf('map of feature gates', featureGate, toggle, true)
    .optional()
    .describe("For every Kubernetes component. A component's own `feature-gates` flag wins, gate by gate."),
  healthCheck: healthCheck
    .prefault({})
    .describe('[Restarts a hung process](control-plane.md#the-health-check) of etcd or the control plane.'),
  cloudProvider: cloudProvider.optional().describe('With this key, Nodes wait for an external cloud controller.'),
  logLevel: wholeNumber(0, 10)
    .optional()
    .describe('How much the Kubernetes components log. From 4, etcd and containerd log for debugging too.'),
  nodes: nodes.prefault({}).describe('Defaults for every Node. [Its group and then its host](nodes.md) build on them.'),
  groups: groups
    .prefault({})
    .describe(
      '[Node groups](nodes.md), by name. A group takes the keys of `nodes`, except for its folders and `snapshotter`.',
    ),
  firewall: firewall
    .optional()
    .describe(
      "[The hosts' firewall](network.md#the-firewall). Without this key, garboard only opens ports, and only on hosts where firewalld is running.",
    ),
  names: names.prefault({}).describe("[Lines for the hosts' /etc/hosts](network.md#names)."),
  proxy: proxy.optional().describe('[The HTTP proxy](registries.md#proxies) for image pulls, OS packages and S3.'),
  registries: mapOf('map of registries', registryHost, registry)
    .prefault({})
    .describe('[Image registries](registries.md), by host, as in `docker.io` or `registry.example.com:5000`.'),
  trustedCas: z.array(certificatesFile).prefault([]).describe("CAs for the hosts' own trust store."),
  components: components.prefault({}).describe('Extra command-line flags, by name with no leading dashes.'),
  upgrade: upgrade.prefault({}).describe('How a change of `versions` rolls through the cluster.'),
  pki: pki.prefault({}).describe('Certificates. Your own CAs are read only at bootstrap and by `rotate ca`.'),
  backup: backup
    .optional()
    .describe('[Scheduled backups](backups.md). Without this key, they are made with the defaults below.'),
  alerts: alerts.optional().describe('With this key, the core hosts [call for help](unattended.md#alerts).'),
  addons: addons.optional().describe('[Helm charts and manifests](addons.md), by name.'),
  ingress: ingress.optional().describe('With this key, [Traefik](presets.md#ingress) serves Ingresses.'),
  monitoring: monitoring.optional().describe('With this key, [Prometheus](presets.md#monitoring) watches the cluster.'),
  metricsServer: chartSettings
    .optional()
    .describe('With this key, [metrics-server](presets.md#monitoring) runs without the rest of `monitoring`.'),
  dashboard: chartSettings.optional().describe('With this key, [Headlamp](presets.md#the-dashboard) runs, unexposed.'),
  storage: storage.optional().describe('[Volumes](storage.md), on the storage hosts or on each Node.'),
  serve: serve
    .optional()
    .describe(
      'With this key, or a host with `join: script`, the control-plane hosts run [the join service](serve.md).',
    ),
  timeouts: timeouts.prefault({}).describe('Time limits: seconds, or as in `90s`, `5m` or `1h`, up to `24h`.'),
  openstack: openstack
    .optional()
    .describe('[Machines from OpenStack](openstack.md). With pools, `hosts` may be left out.'),
  hosts: z
    .array(hostSchema)
    .min(1)
    .transform((hosts) => hosts.toSorted(byName))
    .describe('The machines, in any order. SSH goes to `ssh.address`, else `externalIp`, else `ip`.'),
});
