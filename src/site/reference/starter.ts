import { stringify } from 'yaml';
import { siteName } from '../../schema/fields/address-fields.ts';
import { STARTING_KUBERNETES } from '../../versions/minors.ts';

export const SCHEMA_FILE = 'site.schema.json';

export interface Starter {
  /** Each is `[NAME=]IP`. */
  controlPlanes?: string[];
  workers?: string[];
  user?: string;
}

const SAMPLE = { controlPlanes: ['192.0.2.11', '192.0.2.12', '192.0.2.13'], workers: ['192.0.2.21', '192.0.2.22'] };

/** Quoted where an older YAML would read another type, or where it could end a flow map or be a variable. */
const scalar = (text: string): string =>
  /^[\w.-]+$/.test(text)
    ? stringify(text, { version: '1.1' }).trim()
    : JSON.stringify(text.replaceAll('${', () => '$${'));

const hostLines = (hosts: string[], prefix: string, roles: string): string[] =>
  hosts.map((host, index) => {
    const [ip = '', name = `${prefix}${index + 1}`] = host
      .split(/=(.*)/s, 2)
      .reverse()
      .map((part) => part.trim());
    return `  - { name: ${scalar(name)}, ip: ${scalar(ip)}, roles: [${roles}] }\n`;
  });

/** `name` may be any text, such as a folder's name: it becomes the nearest valid site name. */
export function starterSite(name: string, given: Starter = {}): string {
  const { controlPlanes = [], workers = [] } = given.controlPlanes ? given : SAMPLE;
  const hosts = [
    ...hostLines(controlPlanes, 'cp', `control-plane, etcd${workers.length > 0 ? '' : ', worker'}`),
    ...hostLines(workers, 'w', 'worker'),
  ];
  const label = name
    .replace(/[^a-z0-9]+/gi, '-')
    .slice(0, 63)
    .replace(/^-|-$/g, '');
  const valid = siteName.safeParse(name).data ?? siteName.safeParse(label).data ?? 'site';
  return `# yaml-language-server: $schema=./${SCHEMA_FILE}
# Check this file with "garboard validate", then see what it would do with "garboard plan".
apiVersion: garboard/v1
kind: Site
name: ${scalar(valid)}

versions:
  kubernetes: ${STARTING_KUBERNETES} # etcd, containerd and the rest follow from it

# Your own SSH configuration and agent apply. The user is root, or has sudo.
${given.user === undefined ? '# ssh:\n#   user: ops' : `ssh:\n  user: ${scalar(given.user)}`}
#   identityFile: ~/.ssh/id_ed25519

# These are the defaults. Change them before the first apply if your network uses either range.
# network:
#   pods: 10.244.0.0/16
#   services: 10.96.0.0/12

# ${given.controlPlanes ? '' : "Put in your hosts' addresses. "}With three control-plane and etcd hosts, any one may fail.
hosts:
${hosts.join('')}`;
}
