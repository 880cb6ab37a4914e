import lte from 'semver/functions/lte.js';
import type { AuthorityName } from '../../cluster/keys.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import { GarboardError } from '../../errors/error.ts';
import type { Site } from '../../schema/site.ts';
import { siteSchema } from '../../schema/site-schema.ts';
import { secretsIn } from '../../util/secret.ts';
import { SOFTWARE } from '../../versions/software.ts';

const SECRET_KEYS = ['accessKeyId', 'secretAccessKey', 'password', 'adminPassword', 'http', 'https', 'webhook'];

/** A site file's content, to be printed as YAML. Its secrets are `${NAME}`, and any other `${` is escaped. */
export function siteFromRecord(record: ClusterRecord): object {
  const secretMaps = new Set<unknown>();
  const isLogin = (entry: object): boolean => Object.values(record.settings.registries ?? {}).includes(entry);
  const text = JSON.stringify(documentOf(record), function (this: object, key, value: unknown) {
    // Up to 0.2.1 it was the default, which the record spelled out.
    if (key === 'replaceCredentials' && value === false && isLogin(this) && lte(record.garboard, '0.2.1'))
      return undefined;
    if (key === 'secretValues') secretMaps.add(value);
    const isSecret = SECRET_KEYS.includes(key) || secretMaps.has(this);
    return typeof value === 'string' && !isSecret ? value.replaceAll('${', () => '$${') : value;
  });
  return JSON.parse(text) as object;
}

/** What `siteFromRecord` cannot give back, a line for each. `own` are the CAs that the operator brought. */
export function omissionsOf(record: ClusterRecord, own: AuthorityName[]): string[] {
  const references = secretsIn(siteSchema.safeParse(documentOf(record)).data).filter(
    ([, secret]) => secret.reveal() === undefined,
  );
  return [
    ...own.map((name) => `pki.${name}: this CA is your own. garboard rotate ca is refused until you name its files`),
    'openstack, if the machines came from pools. They are listed under hosts instead',
    'artifacts and timeouts',
    'the ssh that all hosts share, apart from what you gave with --from or --ssh-config',
    "each host's own ssh.configFile, ssh.identityFile and ssh.sudoPassword",
    ...references.map(([path, { reference }]) => `the content of ${reference}, for ${path}`),
  ];
}

/** The site that the cluster last had. Its secrets have no value. */
export function siteOfRecord(record: ClusterRecord): Site {
  const { data, error } = siteSchema.safeParse(documentOf(record));
  if (data) return data;
  throw new GarboardError(
    'record-without-site',
    "the cluster's record does not contain a site that this release of garboard can read",
    {
      fix: 'Use the site file, with -f. The next apply brings the record up to date.',
      evidence: error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('\n'),
    },
  );
}

function documentOf({ settings, hosts, versions }: ClusterRecord): object {
  const { apiVersion = 'garboard/v1', kind = 'Site', name, ...rest }: Record<string, unknown> = settings;
  // A distribution may number a package in a way that a pin cannot say. The record still decides that version.
  const pinned = SOFTWARE.filter((each) => siteSchema.shape.versions.shape[each].safeParse(versions[each]).success);
  return {
    apiVersion,
    kind,
    name,
    versions: Object.fromEntries(pinned.map((component) => [component, versions[component]])),
    ...Object.fromEntries(Object.entries(rest).filter(([key]) => key in siteSchema.shape && key !== 'versions')),
    hosts: hosts.map(({ name, ip, externalIp, roles, ssh, settings: own }) => ({
      name,
      ip,
      ...(externalIp && { externalIp }),
      roles,
      ...own,
      ...(Object.values(ssh).some((value) => value !== undefined) && { ssh }),
    })),
  };
}
