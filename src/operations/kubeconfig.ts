import { httpsUrl } from '../cluster/addresses.ts';
import { trustBundle } from '../cluster/keys.ts';
import type { Observed } from '../cluster/observed.ts';
import { ADMIN_USER } from '../cluster/users.ts';
import { GarboardError } from '../errors/error.ts';
import type { Observer } from '../observe/observer.ts';
import { withRealWorld } from '../observe/real-world.ts';
import { observeCluster } from '../observe/running-cluster.ts';
import type { World } from '../observe/world.ts';
import type { Credential, LeafSpec } from '../pki/pki.ts';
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
const PLUGIN_TTL_SECONDS = 3600;
const MAX_DAYS = 3650;
/** X.509's bound on a common name and on an organization. */
const MAX_CHARACTERS = 64;
const ILLEGIBLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]|^\s|\s$/u;
/** RBAC cannot take rights from these, and a certificate cannot be revoked. */
const BEYOND_RBAC = /^system:(masters$|nodes$|node:)/;

/** A kubeconfig with a newly issued certificate, which the history records. */
export async function kubeconfig(loaded: LoadedSite, options: KubeconfigOptions = {}): Promise<string> {
  return (await makeKubeconfig(loaded, options)).text;
}

/** `plugin` is a command that gives kubectl its certificates, so that none is issued now. */
type Holding = KubeconfigOptions & { plugin?: string[] };

export function makeKubeconfig(loaded: LoadedSite, options: Holding): Promise<{ text: string; uid: string }> {
  return withRealWorld(loaded, options, (world) => issueKubeconfig(world, loaded.site, options));
}

export async function issueKubeconfig(
  world: World,
  site: Site,
  options: Holding,
): Promise<{ text: string; uid: string }> {
  requireIssuable(options);
  const { user, plugin, ttl = user === undefined ? site.pki.certificateLifetime : USER_TTL_SECONDS } = options;
  const cluster = await observeCluster(world, site);
  const keys = cluster.observer.requireKeys();
  const credential = plugin ? { plugin } : await issue(world, cluster, { ...options, ttl }, 'kubeconfig');
  const [servers, name] = [serversOf(site, cluster.observer), `${site.name}-${user ?? 'admin'}`];
  return { text: renderKubeconfig(servers, trustBundle(keys, 'cluster'), name, credential), uid: keys.uid };
}

/** For the credential plug-in. */
export function clientCredential(loaded: LoadedSite, options: KubeconfigOptions): Promise<Credential> {
  requireIssuable(options);
  const holder = { ...options, ttl: options.ttl ?? PLUGIN_TTL_SECONDS };
  return withRealWorld(loaded, options, async (world) =>
    issue(world, await observeCluster(world, loaded.site), holder, 'credential'),
  );
}

function serversOf({ name: site, api, hosts }: Site, observer: Observer): { name: string; url: string }[] {
  if (api.address) return [{ name: site, url: httpsUrl(api.address, api.addressPort ?? api.port) }];
  const ready = observer.serving('kube-apiserver', true);
  // The current context should be one that works now.
  return hosts
    .filter(isControlPlane)
    .sort((a, b) => Number(ready.includes(b.name)) - Number(ready.includes(a.name)))
    .map(({ name, ip, externalIp }) => ({ name: `${site}-${name}`, url: httpsUrl(externalIp ?? ip, api.port) }));
}

async function issue(
  world: World,
  { observer, observed }: { observer: Observer; observed: Observed },
  { user, groups, ttl }: KubeconfigOptions & { ttl: number },
  command: string,
): Promise<Credential> {
  const subject =
    user === undefined
      ? { commonName: ADMIN_USER.commonName, groups: [ADMIN_USER.group] }
      : { commonName: user, groups: unique(groups) };
  const spec: LeafSpec = { ...subject, authority: 'cluster', usages: ['client'] };
  const credential = await world.pki.issue(observer.requireKeys(), spec, ttl * 1000);
  await recordCredential(
    historyHosts(observer, observed),
    { operator: operatorName(), command },
    { kind: 'kubeconfig', subject: subject.commonName, groups: subject.groups, expires: isoTime(credential.expires) },
    world.now(),
  );
  return credential;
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
