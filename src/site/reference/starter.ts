import { stringify } from 'yaml';
import { siteName } from '../../schema/fields/address-fields.ts';
import { STARTING_KUBERNETES } from '../../versions/minors.ts';

/** `name` may be any text, such as a folder's name: it becomes the nearest valid site name. */
export function starterSite(name: string): string {
  const label = name
    .replace(/[^a-z0-9]+/gi, '-')
    .slice(0, 63)
    .replace(/^-|-$/g, '');
  const valid = siteName.safeParse(name).data ?? siteName.safeParse(label).data ?? 'site';
  return `# Check this file with "garboard validate", then see what it would do with "garboard plan".
apiVersion: garboard/v1
kind: Site
name: ${stringify(valid, { version: '1.1' }).trim()}

versions:
  kubernetes: ${STARTING_KUBERNETES} # etcd, containerd and the rest follow from it

# Your own SSH configuration and agent apply. The user is root, or has sudo.
# ssh:
#   user: ops
#   identityFile: ~/.ssh/id_ed25519

# These are the defaults. Change them before the first apply if your network uses either range.
# network:
#   pods: 10.244.0.0/16
#   services: 10.96.0.0/12

# Put in your hosts' addresses. With three control-plane and etcd hosts, any one may fail.
hosts:
  - { name: cp1, ip: 192.0.2.11, roles: [control-plane, etcd] }
  - { name: cp2, ip: 192.0.2.12, roles: [control-plane, etcd] }
  - { name: cp3, ip: 192.0.2.13, roles: [control-plane, etcd] }
  - { name: w1, ip: 192.0.2.21, roles: [worker] }
  - { name: w2, ip: 192.0.2.22, roles: [worker] }
`;
}
