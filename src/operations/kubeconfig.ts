import { httpsUrl } from '../cluster/addresses.ts';
import { trustBundle } from '../cluster/keys.ts';
import { ADMIN_USER } from '../cluster/users.ts';
import { GarboardError } from '../errors/error.ts';
import { Observer } from '../observe/observer.ts';
import { withRealWorld } from '../observe/real-world.ts';
import { KEYS_NOT_FOUND, requireCluster } from '../observe/require-cluster.ts';
import type { World } from '../observe/world.ts';
import { renderKubeconfig } from '../render/secrets.ts';
import { recordCredential } from '../run/credential-history.ts';
import { historyHosts } from '../run/history.ts';
import { isControlPlane } from '../schema/roles.ts';
import type { Site } from '../schema/site.ts';
import type { LoadedSite } from '../site/load/load.ts';
import { operatorName } from '../system/operator.ts';
import { unique } from '../util/lists.ts';
import { DAY_MS, isoTime } from '../util/time.ts';
import { quoted } from '../util/words.ts';
import type { ReadOptions } from './options.ts';

export interface KubeconfigOptions extends ReadOptions {
  /** Without it, the kubeconfig is an administrator's. */
  user?: string;
  /** The user's groups. There are no others. */
  groups?: string[];
  /** Seconds. By default 8 hours for a user, and `pki.certificateLifetime` for an administrator. */
  ttl?: number;
}

const USER_TTL_SECONDS = 8 * 3600;
const MAX_DAYS = 3650;
/** X.509's bound on a common name and on an organization. */
const MAX_CHARACTERS = 64;
const ILLEGIBLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]|^\s|\s$/u;
/** RBAC cannot take rights from these, and a certificate cannot be revoked. */
const BEYOND_RBAC = /^system:(masters$|nodes$|node:)/;

/** A kubeconfig with a newly issued certificate, which the history records. */
export function kubeconfig(loaded: LoadedSite, options: KubeconfigOptions = {}): Promise<string> {
  return withRealWorld(loaded, options, (world) => issueKubeconfig(world, loaded.site, options));
}

export async function issueKubeconfig(world: World, site: Site, options: KubeconfigOptions): Promise<string> {
  requireIssuable(options);
  const { user, groups, ttl = user === undefined ? site.pki.certificateLifetime : USER_TTL_SECONDS } = options;
  const observer = new Observer(world, site);
  const observed = await observer.observe('core');
  requireCluster(site.name, observed);
  const { keys } = observer;
  if (!keys)
    throw new GarboardError('keys-lost', KEYS_NOT_FOUND, {
      fix: 'Bring a control-plane host back online.',
    });
  const url = (address: string): string => httpsUrl(address, site.api.port);
  const ready = observer.serving('kube-apiserver', true);
  // The current context should be one that works now.
  const hosts = site.hosts
    .filter(isControlPlane)
    .sort((a, b) => Number(ready.includes(b.name)) - Number(ready.includes(a.name)));
  const servers = site.api.address
    ? [{ name: site.name, url: httpsUrl(site.api.address, site.api.addressPort ?? site.api.port) }]
    : hosts.map(({ name, ip, externalIp }) => ({ name: `${site.name}-${name}`, url: url(externalIp ?? ip) }));
  const subject =
    user === undefined
      ? { commonName: ADMIN_USER.commonName, groups: [ADMIN_USER.group] }
      : { commonName: user, groups: unique(groups) };
  const credential = await world.pki.issue(keys, { ...subject, authority: 'cluster', usages: ['client'] }, ttl * 1000);
  await recordCredential(
    historyHosts(observer, observed),
    { operator: operatorName(), command: 'kubeconfig' },
    { kind: 'kubeconfig', subject: subject.commonName, groups: subject.groups, expires: isoTime(credential.expires) },
    world.now(),
  );
  return renderKubeconfig(servers, trustBundle(keys, 'cluster'), `${site.name}-${user ?? 'admin'}`, credential);
}

function requireIssuable({ user, groups = [], ttl }: KubeconfigOptions): void {
  const invalid = (message: string, fix: string): GarboardError =>
    new GarboardError('invalid-credential', message, { fix });
  if (user === undefined && groups.length > 0) throw invalid('--group needs --user', 'Name the user too.');
  if (ttl !== undefined && !(ttl >= 1 && ttl * 1000 <= MAX_DAYS * DAY_MS))
    throw invalid('--ttl is out of range', `Give a time from 1s to ${MAX_DAYS}d.`);
  for (const name of user === undefined ? [] : [user, ...groups]) {
    if (name === '' || Array.from(name).length > MAX_CHARACTERS || ILLEGIBLE.test(name))
      throw invalid(
        `${quoted(name)} is not a valid user or group name for a certificate`,
        `Use 1 to ${MAX_CHARACTERS} visible characters, with no space at either end.`,
      );
    if (BEYOND_RBAC.test(name))
      throw invalid(
        `cannot issue a kubeconfig for ${name}: RBAC cannot restrict its permissions, and a certificate cannot be revoked`,
        `Use a name that you bind to a role. For full permissions, add --group ${ADMIN_USER.group}.`,
      );
  }
}
