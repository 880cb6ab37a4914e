import { type ClusterKeys, fingerprintsOf, type KeyFingerprints } from '../../cluster/keys.ts';
import { type HostState, type KnownCluster, type Observed, UNREADABLE } from '../../cluster/observed.ts';
import { ARTIFACTS, KUBELET_CONFIG } from '../../cluster/paths.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import { ADOPTED_NOTE, STRICT_DEFAULTS_NOTE } from '../../components/index.ts';
import { isControlPlane, isEtcd, joinsByScript, type Role } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { same } from '../../util/compare.ts';
import { unique } from '../../util/lists.ts';
import { resolveVersions } from '../../versions/resolve.ts';
import { IMAGE_FILE, SOFTWARE, type Software, type Versions } from '../../versions/software.ts';
import { compareVersions } from '../../versions/upgrade-path.ts';
import { recordedHost, recordedSettingsOf } from './records.ts';

type HostObservation = Pick<Observed, 'hosts' | 'cluster' | 'now' | 'lockedVersions'>;

/** A set of keys that was found somewhere, with no secret. */
interface Candidate {
  uid: string;
  keys: KeyFingerprints;
  /** The names of all its encryption keys, retired ones too. */
  encryption: string[];
}

export const candidateOf = (keys: ClusterKeys): Candidate => ({
  uid: keys.uid,
  keys: fingerprintsOf(keys),
  encryption: [...keys.encryption, ...(keys.retiredEncryption ?? [])].map(({ name }) => name),
});

/**
 * The cluster of hosts that have all lost its record, but still have etcd's data and trust the CAs of one of the
 * `candidates`. The versions are those that the hosts run, and the rest is the site file's.
 */
export function rebuiltCluster(
  site: Site,
  { hosts, cluster, now, lockedVersions }: HostObservation,
  candidates: Candidate[],
  release: string,
): KnownCluster | undefined {
  const trusts = ({ trustedAuthorities }: HostState, keys: KeyFingerprints): boolean =>
    trustedAuthorities.includes(keys.cluster) || trustedAuthorities.includes(keys.etcd);
  const clusterIdsUnder = (keys: KeyFingerprints): string[] =>
    Object.values(hosts).flatMap((state) => {
      const id = state.etcdData?.clusterId;
      return id && id !== UNREADABLE && state.units.etcd && trusts(state, keys) ? id : [];
    });
  const [found] = candidates
    .filter((each) => each.uid === (cluster?.uid ?? each.uid) && clusterIdsUnder(each.keys).length > 0)
    .filter((each) => isInUse(each, site, hosts))
    .sort((a, b) => clusterIdsUnder(b.keys).length - clusterIdsUnder(a.keys).length);
  if (!found) return undefined;

  const ids = clusterIdsUnder(found.keys);
  const holdersOf = (id: string): number => ids.filter((each) => each === id).length;
  const isMember = (state: HostState | undefined): boolean => !state || trusts(state, found.keys);
  const members = site.hosts.filter((host) => isMember(hosts[host.name]) && !joinsByScript(host));
  const states = members.flatMap(({ name }) => hosts[name] ?? []);
  const defaults = resolveVersions({ pinned: site.versions, locked: lockedVersions, source: site.artifacts.source });
  const [oldest, newest] = [versionsOn(states, defaults, 0), versionsOn(states, defaults, -1)];
  const notes = (line: string): boolean => states.some((state) => textsOn(state)[KUBELET_CONFIG]?.includes(line));
  const record: ClusterRecord = {
    // Above that of any record that an unreachable host may still have.
    epoch: Math.floor(now / 1000),
    serial: 0,
    garboard: release,
    bootstrappedBy: notes(STRICT_DEFAULTS_NOTE) ? release : undefined,
    adopted: notes(ADOPTED_NOTE) || undefined,
    upgrade: same(oldest, newest) ? undefined : { from: oldest },
    etcdClusterId: ids.toSorted((a, b) => holdersOf(b) - holdersOf(a))[0],
    voters: members
      .filter((host) => isEtcd({ roles: rolesOn(hosts[host.name], host) }))
      .map(({ name, ip }) => ({ name, ip })),
    hosts: members.map((host) => recordedHost(host, rolesOn(hosts[host.name], host))),
    abandoned: [],
    settings: recordedSettingsOf(site),
    versions: newest,
    keys: found.keys,
  };
  return { uid: found.uid, name: cluster?.name ?? site.name, record, isRebuilt: true };
}

/** Keys from before a rotation have the same CAs as today's, and writing them would destroy those in use. */
function isInUse({ keys, encryption }: Candidate, site: Site, hosts: HostObservation['hosts']): boolean {
  const inUse = Object.values(hosts).flatMap(({ keysInUse }) => keysInUse ?? []);
  if (inUse.length === 0) return site.hosts.filter(isControlPlane).every(({ name }) => hosts[name]);
  // One host may have been rolled back.
  const signing = inUse.filter(({ serviceAccounts }) => serviceAccounts.includes(keys.serviceAccount));
  return (
    signing.length * 2 >= inUse.length &&
    inUse.every((each) => each.encryption.every((name) => encryption.includes(name)))
  );
}

/** A role that the site file has dropped must still be taken off, with its waiver. */
function rolesOn(state: HostState | undefined, { roles }: SiteHost): Role[] {
  if (!state) return roles;
  const { etcd, 'kube-apiserver': apiServer } = state.units;
  const others = (state.record?.host.roles ?? roles).filter((role) => role !== 'etcd' && role !== 'control-plane');
  return [...(apiServer ? ['control-plane' as const] : []), ...(etcd ? ['etcd' as const] : []), ...others];
}

/** `index` picks among each component's versions in use, oldest first. Programs run by a link; images have none. */
function versionsOn(states: HostState[], defaults: Versions, index: number): Versions {
  const paths = states.flatMap((state) =>
    Object.entries(textsOn(state)).map(([path, text]) => (path.endsWith(IMAGE_FILE) ? path : text)),
  );
  const inUse = (component: Software): string[] =>
    unique(
      paths.filter((path) => path.startsWith(`${ARTIFACTS}/${component}/`)).map((path) => path.split('/')[4] ?? ''),
    ).sort(compareVersions);
  return Object.fromEntries(SOFTWARE.map((each) => [each, inUse(each).at(index) ?? defaults[each]])) as Versions;
}

/** Of each file of garboard's that is on the host. A secret or a binary has an empty one. */
export const textsOn = ({ files, unlistedFiles }: HostState): Record<string, string> => ({
  ...Object.fromEntries(
    Object.entries(files).flatMap(([path, { condition, text = '' }]) =>
      condition === 'deleted' ? [] : [[path, text]],
    ),
  ),
  ...unlistedFiles,
});
