import * as z from 'zod';
import { SOURCES } from '../versions/components.ts';
import { baseUrl, hostName, ipAddress, ipOrDnsName, ipRange, port, siteName } from './address-fields.ts';
import * as backups from './backup-fields.ts';
import { choice, type Field } from './field.ts';
import type { ComponentName } from './reserved-args.ts';
import { secretField } from './secrets.ts';
import * as values from './value-fields.ts';

export const ROLES = ['control-plane', 'etcd', 'worker'] as const;
export const NODE_PREFIX = 24;

/** Keys of the site format that a later release may bring, by the path of their map. */
export const UNBUILT_KEYS = new Map([
  ['', ['proxy', 'groups']],
  ['artifacts', ['bundle']],
  ['hosts', ['group', 'join']],
]);

function componentOnPort(number: number): string | undefined {
  if (number >= 2379 && number <= 2381) return 'etcd';
  if (number === 7445 || number === 7446) return "each Node's API balancer";
  return number >= 10248 && number <= 10259 ? 'the other Kubernetes components (10248 to 10259)' : undefined;
}

const pin = (what: string, field = values.version): z.ZodOptional<Field<string>> =>
  field.optional().describe(`Pins ${what}.`);

const versions = z.strictObject({
  kubernetes: values.kubernetesVersion.describe(`A patch release of ${values.SUPPORTED_RANGE}, such as \`1.34.3\`.`),
  etcd: pin('etcd'),
  containerd: pin('containerd'),
  runc: pin('runc'),
  cni: pin('the CNI plugins'),
  coredns: pin('CoreDNS'),
  pause: pin('the pause image. Quote a tag of two parts: `"3.10"`', values.pauseVersion),
  busybox: pin("the image of `verify`'s test pods", values.busyboxVersion),
});

const artifacts = z.strictObject({
  source: choice('source', SOURCES, ['bundle'])
    .prefault('upstream')
    .describe("`upstream` is the projects' own releases; `packages` is conda-forge and Debian."),
  mirror: baseUrl.optional().describe('Serves the release sites as `<mirror>/<site host>/<path>`.'),
  imageMirror: baseUrl.optional().describe('A registry that has the system images under their upstream paths.'),
});

const ssh = z.strictObject({
  user: values.sshUser.optional().describe('The login: root, or a user with sudo and no password prompt.'),
  port: port().optional().describe('The port of sshd.'),
  configFile: values.filePath.optional().describe('An OpenSSH client configuration file.'),
  identityFile: values.filePath.optional().describe('A private key.'),
});

const network = z.strictObject({
  pods: ipRange(
    { prefix: 8, because: 'the controller manager refuses a pod range wider than /8' },
    { prefix: NODE_PREFIX, because: 'each Node takes a /24' },
  )
    .prefault('10.244.0.0/16')
    .describe('Pod addresses, /8 to /24. Each Node takes a /24, so a /16 holds 256 Nodes.'),
  services: ipRange(
    { prefix: 12, because: 'the API server needs a Service range no wider than /12' },
    { prefix: 28, because: 'cluster DNS takes the tenth address' },
  )
    .prefault('10.96.0.0/12')
    .describe('Service addresses, /12 to /28. Cluster DNS takes the tenth.'),
  driver: choice('driver', ['builtin'])
    .prefault('builtin')
    .describe('The pod network. `builtin` does not enforce NetworkPolicy.'),
  backend: choice('backend', ['vxlan', 'host-gw'])
    .prefault('vxlan')
    .describe('`vxlan` works across routers; `host-gw` needs all Nodes on one link.'),
});

const api = z.strictObject({
  port: port(componentOnPort)
    .prefault(6443)
    .describe('The port of the API servers. Not 2379 to 2381, 7445, 7446 or 10248 to 10259.'),
  address: ipOrDnsName({ wildcard: false })
    .optional()
    .describe('An outside balancer in front of the API servers. It goes into their certificates and the kubeconfig.'),
  extraNames: z
    .array(ipOrDnsName({ wildcard: true }))
    .transform((names) => [...new Set(names)])
    .prefault([])
    .describe("More names for the API servers' certificates."),
});

function component(
  name: ComponentName,
  program: string,
): z.ZodPrefault<z.ZodType<{ args: Record<string, string> }, object>> {
  const args = z.record(values.flagName(name) as z.ZodType<string, string>, values.flagValue);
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
  connect: values.duration.prefault(10).describe('For an SSH connection.'),
  request: values.duration.prefault(30).describe('For one call to etcd or the API.'),
  wait: values.duration.prefault(300).describe('For a unit, Node or pod to become healthy.'),
});

const upgrade = z.strictObject({
  maxUnavailable: values.countOrPercentage
    .prefault(1)
    .describe('How many workers are drained or restarted at once: a count, or a share of them such as `25%`.'),
  via: z
    .array(values.kubernetesVersion)
    .prefault([])
    .describe('The patch releases to use for the minors that an upgrade passes through, one for each.'),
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
    .describe("How long the hosts' certificates last, from `1m` to `3650d`."),
  cluster: ownAuthority('Kubernetes'),
  etcd: ownAuthority('etcd'),
  frontProxy: ownAuthority('the front proxy'),
});

const s3 = z.strictObject({
  endpoint: baseUrl.describe('The server, without the bucket, as in `https://s3.eu-west-1.amazonaws.com`.'),
  bucket: backups.bucket.describe('A bucket that exists.'),
  prefix: backups.prefix.prefault('').describe('A folder in the bucket.'),
  region: backups.region.prefault('us-east-1').describe('The region that requests are signed for.'),
  accessKeyId: secretField('AWS_ACCESS_KEY_ID').describe('A key that may put, list and delete under the prefix.'),
  secretAccessKey: secretField('AWS_SECRET_ACCESS_KEY').describe('Its secret.'),
});

const backup = z.strictObject({
  schedule: backups.schedule.prefault('daily').describe("When, in systemd's terms: `hourly`, or `Mon..Fri 02:30 UTC`."),
  keep: values.count.prefault(7).describe('How many backups each host retains, in the folder and in S3.'),
  folder: backups.hostFolder.prefault('/var/lib/garboard/backups').describe('Where each control-plane host writes.'),
  recipients: z
    .array(backups.recipient)
    .transform((keys) => [...new Set(keys)])
    .prefault([])
    .describe('Backups are encrypted to these. `s3` needs at least one.'),
  s3: s3.optional(),
});

export const hostSsh = z.strictObject({
  address: values.sshAddress.optional().describe('Where SSH goes: an address, or a name from the SSH configuration.'),
  ...ssh.shape,
});

export const hostSchema = z.strictObject({
  name: hostName.describe('The name of its Node and its etcd member: DNS labels, 63 characters at most.'),
  ip: ipAddress.describe('Where the other hosts reach it.'),
  externalIp: ipAddress.optional().describe('Where it is reached from outside, if that differs.'),
  roles: z
    .array(choice('role', ROLES, ['lb', 'nfs', 'glusterfs']))
    .min(1)
    .transform((roles) => ROLES.filter((role) => roles.includes(role)))
    .describe('What it runs. A control-plane host is a Node too, tainted unless it is also a worker.'),
  ssh: hostSsh.prefault({}).describe("Overrides the site's `ssh` for this host."),
});

export const siteSchema = z.strictObject({
  apiVersion: choice('apiVersion', ['garboard/v1']).describe('The version of this format.'),
  kind: choice('kind', ['Site']).describe('What the file describes.'),
  name: siteName.describe('The name of the cluster: one DNS label.'),
  versions: versions.describe('A leading `v` is dropped. Components that are not pinned follow from Kubernetes.'),
  artifacts: artifacts.prefault({}).describe('Where binaries and images come from. Mirrors are for `upstream` only.'),
  ssh: ssh.prefault({}).describe('How hosts are reached. What is not set here is left to OpenSSH.'),
  network: network.prefault({}).describe('Addresses inside the cluster, IPv4 only.'),
  api: api.prefault({}).describe('How the Kubernetes API is reached.'),
  components: components.prefault({}).describe('Extra command-line flags, by name with no leading dashes.'),
  upgrade: upgrade.prefault({}).describe('How a change of `versions` rolls through the cluster.'),
  pki: pki.prefault({}).describe('Certificates. Your own CAs are read only at founding, and by `rotate ca`.'),
  backup: backup.optional().describe('[Scheduled backups](backups.md). Without this key there are none.'),
  timeouts: timeouts.prefault({}).describe('Time limits: seconds, or as in `90s`, `5m` or `1h`, up to `24h`.'),
  hosts: z
    .array(hostSchema)
    .min(1)
    .transform((hosts) => hosts.toSorted((a, b) => (a.name < b.name ? -1 : 1)))
    .describe('The machines, in any order. SSH goes to `ssh.address`, else `externalIp`, else `ip`.'),
});
