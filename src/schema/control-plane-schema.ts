import * as z from 'zod';
import { Diagnostic } from '../errors/diagnostic.ts';
import { AUDIT_LOG, ETCD_DATA } from './default-folders.ts';
import { ipOrDnsName, namespaceName, port } from './fields/address-fields.ts';
import { choice, type Field, field } from './fields/field.ts';
import { auditPolicyFile, certificatesFile, secretFile } from './fields/file-fields.ts';
import { cores, hostPath, line, mapOf, setOf, size, toggle, wholeNumber, word } from './fields/setting-fields.ts';
import { count, duration } from './fields/value-fields.ts';
import { openstackAddons } from './preset-schema.ts';

const rotation = {
  maxSize: size('1Mi').prefault('100Mi').describe('The size at which the file is rotated.'),
  keep: count.prefault(10).describe('How many rotated files are kept.'),
  keepDays: count.prefault(30).describe('How many days rotated files are kept.'),
};

export const etcd = z.strictObject({
  clientPort: port().prefault(2379).describe('For the API servers and `etcdctl`.'),
  peerPort: port().prefault(2380).describe('For the other members.'),
  dataDir: hostPath.prefault(ETCD_DATA).describe("The folder of a member's data."),
  extraPaths: setOf(hostPath)
    .unwrap()
    .optional()
    .describe('With this key etcd can write only to its data, its log and these paths, and waits for their mounts.'),
  quota: size('16Mi').optional().describe("The maximum size of the database. etcd's default is 2Gi."),
  heartbeatMs: wholeNumber(10, 10000)
    .optional()
    .describe("The interval between the leader's heartbeats. etcd's default is 100."),
  electionMs: wholeNumber(50, 50000)
    .optional()
    .describe("The election timeout: at least five heartbeat intervals. etcd's default is 1000."),
  cpu: cores.optional().describe('The CPU limit of a member.'),
  memory: size('128Mi').optional().describe('The memory limit. A member that exceeds it is killed and restarted.'),
  log: z.strictObject({ file: hostPath.describe('A log file, besides the journal.'), ...rotation }).optional(),
  extraNames: setOf(ipOrDnsName({ wildcard: false }))
    .unwrap()
    .optional()
    .describe("More names for the members' certificates, such as an external load balancer's."),
  frontend: toggle
    .prefault(false)
    .describe('The `lb` hosts also forward `clientPort` on `api.address` to the members.'),
});

export const healthCheck = z.strictObject({
  enabled: toggle.prefault(true).describe('`false` disables it.'),
  interval: duration.prefault(30).describe('The time between two checks.'),
  timeout: duration.prefault(30).describe('How long a process may take to answer.'),
  retries: count.prefault(3).describe('A process is restarted after this many checks in a row get no response.'),
  startPeriod: duration.prefault(120).describe('For this long after its start, a process is not restarted.'),
});

const plugin = word('the name of an admission plugin', /^[A-Z][A-Za-z]{1,80}$/, 'Write it as in AlwaysPullImages.');
const level = (): z.ZodPrefault<Field<'privileged' | 'baseline' | 'restricted'>> =>
  choice('level', ['privileged', 'baseline', 'restricted']).prefault('privileged');

// Unlike other URLs it keeps a last slash, since a token must name it exactly.
const issuerUrl = field({ title: 'URL' }, (text) =>
  /^https:\/\/[^\s?#@]+$/.test(text) && URL.canParse(text)
    ? text
    : new Diagnostic('this is not an https URL without a login or query', 'Write it as in https://id.example.com.'),
);

const oidcProvider = z.strictObject({
  issuerUrl: issuerUrl.describe('The provider, exactly as its tokens name it.'),
  clientId: line.describe('The audience that a token must have.'),
  ca: certificatesFile.optional().describe("The provider's CA, if the hosts do not trust it."),
  usernameClaim: line.prefault('sub').describe("The claim that holds the user's name."),
  groupsClaim: line.optional().describe('The claim that holds the groups.'),
  prefix: line
    .prefault('oidc:')
    .describe('Put before names and groups, so that none can be mistaken for a built-in one. `-` means no prefix.'),
  groupsPrefix: line
    .optional()
    .describe('For groups, in place of `prefix`. With `-`, the provider can put a user in any group.'),
});

export const featureGate = word(
  'the name of a feature gate',
  /^[A-Z][A-Za-z0-9]{1,80}$/,
  'Write it as in UserNamespacesSupport.',
);

const fileName = word('the name of a file', /^[\w][\w.-]{0,99}$/, 'Use only letters, digits and . _ -.');

const auditLog = z.strictObject({
  enabled: toggle.prefault(true).describe('`false` turns the audit log off.'),
  policy: auditPolicyFile.optional().describe("An audit Policy. By default, each request's metadata is logged."),
  file: hostPath.prefault(AUDIT_LOG).describe('The audit log.'),
  ...rotation,
  compress: toggle.prefault(true).describe('Whether rotated files are compressed.'),
});

export const apiServer = z.strictObject({
  admission: z
    .strictObject({
      enable: setOf(plugin).describe("Admission plugins to enable besides NodeRestriction and Kubernetes' defaults."),
      disable: setOf(plugin).describe('Default admission plugins to disable.'),
    })
    .prefault({}),
  allowPrivileged: toggle.prefault(true).describe('Whether a pod may be privileged.'),
  podSecurity: z
    .strictObject({
      enforce: level().describe('The Pod Security level of a namespace that sets none.'),
      audit: level().describe('Pods that violate this level are noted in the audit log.'),
      warn: level().describe('Pods that violate this level get a warning.'),
      exempt: setOf(namespaceName).describe('Namespaces that are never checked, besides `kube-system`.'),
    })
    .optional(),
  audit: auditLog.optional().describe('The audit log is on without this key too.'),
  oidc: oidcProvider.optional(),
  oidcProviders: z
    .array(oidcProvider)
    .optional()
    .describe('Several providers, in place of `oidc`. Each has its keys, and needs a prefix of its own.'),
  files: mapOf('map of files', fileName, secretFile, true)
    .prefault({})
    .describe(
      'Each is put in `/etc/kubernetes/extra/` under its key, for [any component](control-plane.md#your-own-files) to read.',
    ),
  signRequests: toggle
    .prefault(true)
    .describe("Whether approved certificate requests are signed with the cluster's CA."),
});

export const cloudProvider = z.strictObject({
  config: secretFile.optional().describe('Put on the control-plane hosts as `/etc/kubernetes/cloud.conf`.'),
  openstack: openstackAddons
    .optional()
    .describe("With this key, garboard installs [OpenStack's controllers](presets.md#openstack)."),
});
