import * as z from 'zod';
import { Diagnostic } from '../errors/diagnostic.ts';
import { familyOf, prefixOf } from '../util/ip.ts';
import { quoted } from '../util/words.ts';
import { addressOrRange, groupName, ipAddress, siteName } from './fields/address-fields.ts';
import { addIssue, choice, type Field } from './fields/field.ts';
import { certificatesFile } from './fields/file-fields.ts';
import { secretField } from './fields/secret-fields.ts';
import { line, mapOf, setOf, toggle, wholeNumber } from './fields/setting-fields.ts';
import { duration } from './fields/value-fields.ts';
import { roleList } from './host-schema.ts';

/** The token with which a machine reports that it is ready expires like any Keystone token. */
export const MAX_BOOT_SECONDS = 3600;

const subnetRange: Field<string> = addressOrRange.transform((range, context) =>
  familyOf(range) === 4 && prefixOf(range) >= 8 && prefixOf(range) <= 28
    ? range
    : addIssue(
        context,
        new Diagnostic(`${quoted(range)} is not an IPv4 range from /8 to /28`, 'Write it as in 10.0.0.0/24.'),
      ),
);

const volume = (what: string): z.ZodOptional<z.ZodType<{ size: number; type?: string }, object>> =>
  z
    .strictObject({
      size: wholeNumber(1, 65536).describe(`The GiB of a Cinder volume for ${what}.`),
      type: line.optional().describe('Its volume type.'),
    })
    .optional();

/** What `openstack` says for every pool, and a pool for itself. */
const machine = {
  image: line.optional().describe('The Glance image, by name or ID. It needs cloud-init and curl.'),
  flavor: line.optional().describe('The Nova flavor, by name or ID.'),
  keyName: line.optional().describe("The Nova key pair for the image's user."),
  zones: z.array(line).optional().describe('Availability zones, assigned to the machines round-robin by their number.'),
  floatingIps: toggle.optional().describe('Each machine gets an address of `externalNetwork` as its `externalIp`.'),
  configDrive: toggle.optional().describe('User data comes on a drive, for a cloud with no metadata service.'),
};

const pool = z.strictObject({
  count: wholeNumber(0, 150).describe('How many machines. They are named `STACK-POOL-1` and so on.'),
  roles: roleList.describe('As for a host, but not `lb` or a storage role.'),
  without: setOf(wholeNumber(1, 9999)).describe(
    'Machine numbers to skip, so that those machines are removed instead of the last ones.',
  ),
  group: groupName.optional().describe('The node group of its hosts.'),
  ...machine,
  affinity: choice('policy', ['soft-anti-affinity', 'anti-affinity', 'soft-affinity', 'affinity', 'none'])
    .optional()
    .describe("The policy of the pool's own server group. By default `soft-anti-affinity`."),
  serverGroup: line.optional().describe('The ID of an existing server group, to use instead of its own.'),
  extraSecurityGroups: setOf(line).describe('Existing security groups to add to its ports.'),
  etcdVolume: volume('`etcd.dataDir`'),
  imagesVolume: volume('`nodes.containerdDir`'),
});

const loadBalancer = {
  pool: line.optional().describe('The ID of an existing Octavia pool. The stack then adds only its members.'),
  provider: line.optional().describe("Octavia's provider, such as `amphora` or `ovn`."),
};

export const openstack = z.strictObject({
  cloud: line.optional().describe('An entry of `clouds.yaml`. By default `OS_CLOUD`, else the other `OS_*` variables.'),
  stack: siteName.optional().describe("The name of the Heat stack. By default the site's."),
  ca: certificatesFile.optional().describe("The cloud's own CA, for garboard and for the hosts to trust."),
  ...machine,
  externalNetwork: line.optional().describe('The network of floating IPs, and the gateway of a new network.'),
  network: line.optional().describe('An existing network. Without it, the stack creates a network and a router.'),
  subnet: line.optional().describe('The subnet of `network` to use.'),
  subnetRange: subnetRange.optional().describe('The addresses of a new network. By default `10.0.0.0/24`.'),
  nameservers: setOf(ipAddress).describe("The resolvers of a new network. By default the cloud's."),
  securityGroup: line.optional().describe("An existing security group, to use instead of the stack's own."),
  sshFrom: setOf(addressOrRange).describe('Who may reach SSH. By default, all.'),
  apiFrom: setOf(addressOrRange).describe('Who may reach the API. By default, all.'),
  nodePortsFrom: setOf(addressOrRange).describe('Who may reach ports 30000 to 32767. By default, only the cluster.'),
  apiBalancer: z
    .strictObject({
      ...loadBalancer,
      floatingIp: toggle.optional().describe('Whether it has a floating IP. By default, the value of `floatingIps`.'),
    })
    .optional()
    .describe('With this key, even as `{}`, the API gets an Octavia load balancer.'),
  etcdBalancer: z.strictObject(loadBalancer).optional().describe('The same for etcd, on a private address.'),
  controller: z
    .strictObject({
      credentialId: line.describe("An application credential for the cloud controller's `cloud.conf`."),
      credentialSecret: secretField('CLOUD_CONTROLLER_SECRET').describe('Its secret. It never goes to Heat.'),
    })
    .optional(),
  bootTimeout: duration
    .prefault('20m')
    .describe('How long a new machine may take to report that it is ready: at most `1h`.'),
  pools: mapOf('map of pools', groupName, pool).describe('Sets of identical machines, by name.'),
});

export type OpenStack = z.output<typeof openstack>;
export type Pool = z.output<typeof pool>;
