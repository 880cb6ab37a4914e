import * as z from 'zod';
import { dnsName, groupName, hostName, ipAddress } from './fields/address-fields.ts';
import { choice } from './fields/field.ts';
import { certificatesFile, privateKeyFile } from './fields/file-fields.ts';
import { setOf, toggle, word } from './fields/setting-fields.ts';
import { labelValue, nodeLayer } from './node-schema.ts';
import { ROLES } from './roles.ts';
import { hostSsh } from './ssh-schema.ts';

const device = word(
  'the path of a device',
  /^\/dev(?:\/(?!\.\.?(?:\/|$))[\w:.+@=#-]+)+$/,
  'Write it as in /dev/disk/by-id/virtio-etcd.',
);

export const roleList = z
  .array(choice('role', ROLES))
  .min(1)
  .transform((roles) => ROLES.filter((role) => roles.includes(role)));

export const hostSchema = z.strictObject({
  name: hostName.describe('The name of its Node and its etcd member: DNS labels, 63 characters at most.'),
  ip: ipAddress.describe('Where the other hosts reach it. All hosts use the same IP family.'),
  secondaryIp: ipAddress.optional().describe("With dual stack, a Node's address in the other family."),
  externalIp: ipAddress.optional().describe('Where it is reached from outside, if that differs.'),
  domain: dnsName.optional().describe('The domain that is appended to its name in /etc/hosts.'),
  roles: roleList.describe('What it runs. A control-plane host is a Node too, tainted unless it is also a worker.'),
  remove: toggle
    .optional()
    .describe('Has `apply` [remove it](runbooks.md#remove-a-host) with no waiver. Delete its entry afterwards.'),
  ssh: hostSsh.prefault({}).describe("Overrides the site's `ssh` for this host."),
  join: choice('way to join', ['ssh', 'script'])
    .optional()
    .describe('`script` is for a worker that [joins by itself](joining.md), with no SSH. By default, `ssh`.'),
  kubectl: toggle.optional().describe('Puts kubectl on a worker, with no credential.'),
  group: groupName.optional().describe('One of `groups`, or `master`, `infra` or `compute`.'),
  zone: labelValue.optional().describe('The label `topology.kubernetes.io/zone`.'),
  region: labelValue.optional().describe('The label `topology.kubernetes.io/region`.'),
  ...nodeLayer.shape,
  joinAddresses: setOf(ipAddress)
    .unwrap()
    .optional()
    .describe('The addresses through which its Node reaches the API. By default, every control-plane host.'),
  disks: z
    .strictObject({
      etcd: device.optional().describe('A blank disk for `etcd.dataDir`.'),
      images: device.optional().describe('A blank disk for `nodes.containerdDir`.'),
      storage: device.optional().describe("A blank disk for [volumes' data](storage.md)."),
    })
    .optional(),
  etcdCertificate: z
    .strictObject({
      cert: certificatesFile.describe('Your own certificate for its member, signed by `pki.etcd`.'),
      key: privateKeyFile.describe('Its private key.'),
    })
    .optional(),
});
