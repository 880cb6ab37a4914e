import { same } from '../cluster/compare.ts';
import type { KeyPrints } from '../cluster/keys.ts';
import { type HostState, type KnownCluster, type Observed, UNREADABLE } from '../cluster/observed.ts';
import { ARTIFACTS, KUBERNETES } from '../cluster/paths.ts';
import type { ClusterRecord } from '../cluster/record.ts';
import { isEtcd, joinsByScript, type Role } from '../cluster/roles.ts';
import type { DesiredHost } from '../render/desired.ts';
import { NAMES_CORRUPTION_CHECK } from '../render/etcd.ts';
import { unitPath } from '../render/unit-file.ts';
import type { Site, SiteHost } from '../site/site.ts';
import { type Component, COMPONENTS, IMAGE_FILE, type Versions } from '../versions/components.ts';
import { compareVersions } from '../versions/hops.ts';
import { resolveVersions } from '../versions/resolve.ts';
import { recordedHost, recordedSettingsOf } from './records.ts';
import type { LiveHost, Situation } from './situation.ts';
import type { Stage } from './stage.ts';
import type { Refusal } from './step.ts';
import { unlessAllowed } from './waivers.ts';

type Sight = Pick<Observed, 'hosts' | 'cluster' | 'now' | 'lockedVersions'>;

/**
 * The cluster of hosts that have all lost its record, but still have etcd's data and trust the CAs of one of the
 * `candidates`. The versions are those that the hosts run, and the rest is the site file's.
 */
export function rebuiltCluster(
  site: Site,
  { hosts, cluster, now, lockedVersions }: Sight,
  candidates: { uid: string; keys: KeyPrints }[],
  release: string,
): KnownCluster | undefined {
  const trusts = ({ trustedAuthorities }: HostState, keys: KeyPrints): boolean =>
    trustedAuthorities.includes(keys.cluster) || trustedAuthorities.includes(keys.etcd);
  const clusterIdsUnder = (keys: KeyPrints): string[] =>
    Object.values(hosts).flatMap((state) => {
      const id = state.etcdData?.clusterId;
      return id && id !== UNREADABLE && state.units.etcd && trusts(state, keys) ? id : [];
    });
  const found = candidates.find(({ uid, keys }) => uid === (cluster?.uid ?? uid) && clusterIdsUnder(keys).length > 0);
  if (!found) return undefined;

  const ids = clusterIdsUnder(found.keys);
  const holdersOf = (id: string): number => ids.filter((each) => each === id).length;
  const isMember = (state: HostState | undefined): boolean => !state || trusts(state, found.keys);
  const members = site.hosts.filter((host) => isMember(hosts[host.name]) && !joinsByScript(host));
  const states = members.flatMap(({ name }) => hosts[name] ?? []);
  const defaults = resolveVersions({ pinned: site.versions, locked: lockedVersions, source: site.artifacts.source });
  const [oldest, newest] = [versionsOn(states, defaults, 0), versionsOn(states, defaults, -1)];
  const record: ClusterRecord = {
    // Above that of any record that an unreachable host may still have.
    epoch: Math.floor(now / 1000),
    serial: 0,
    garboard: release,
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

/** A role that the site file has dropped must still be taken off, with its waiver. */
function rolesOn(state: HostState | undefined, { roles }: SiteHost): Role[] {
  if (!state) return roles;
  const { etcd, 'kube-apiserver': apiServer } = state.units;
  const others = (state.record?.host.roles ?? roles).filter((role) => role !== 'etcd' && role !== 'control-plane');
  return [...(apiServer ? ['control-plane' as const] : []), ...(etcd ? ['etcd' as const] : []), ...others];
}

/** `index` picks among each component's versions in use, oldest first. Programs run by a link; images have none. */
function versionsOn(states: HostState[], defaults: Versions, index: number): Versions {
  const paths = states.flatMap(({ files }) =>
    Object.entries(files).flatMap(([path, { text }]) => (path.endsWith(IMAGE_FILE) ? path : (text ?? []))),
  );
  const inUse = (component: Component): string[] =>
    [
      ...new Set(
        paths.filter((path) => path.startsWith(`${ARTIFACTS}/${component}/`)).map((path) => path.split('/')[4] ?? ''),
      ),
    ].sort(compareVersions);
  return Object.fromEntries(COMPONENTS.map((each) => [each, inUse(each).at(index) ?? defaults[each]])) as Versions;
}

const FLAG = /^\s+"?--(?!etcd-servers)/;
/** The lines that hold the settings which the record would have guarded. */
const TELLING_LINES: Record<string, RegExp> = {
  [unitPath('etcd')]: FLAG,
  [unitPath('kube-apiserver')]: FLAG,
  [unitPath('kube-controller-manager')]: FLAG,
  [unitPath('kubelet')]: FLAG,
  [`${KUBERNETES}/kubelet.yaml`]: /^[^#]/,
  '/etc/containerd/config.toml': /^(root|snapshotter) =/,
};

/** With no record to judge an edit by, the site file must be the one that the hosts run. */
export function checkRebuiltRecord(situation: Situation, stage: Stage): Refusal[] {
  const { observed, site, live, allow } = situation;
  if (!observed.cluster?.isRebuilt) return [];
  const differences = [
    ...Object.keys(observed.api?.nodes ?? {})
      .filter((name) => !site.hosts.some((host) => host.name === name))
      .map((name) => `it lacks the Node ${name}`),
    ...live.flatMap((host) => differencesOn(host, stage(host))),
  ];
  if (differences.length === 0) return [];
  const message = `no host has a readable record of the cluster, and the site file differs from what runs: ${[...new Set(differences)].join('; ')}`;
  const fix = 'Apply the file as it was last applied, which writes the record again, and change it afterwards.';
  return unlessAllowed('rebuild-record', allow, message, fix);
}

function differencesOn({ state }: LiveHost, desired: DesiredHost): string[] {
  const lines = Object.entries(TELLING_LINES).flatMap(([path, telling]) => {
    const [content, found] = [desired.files.get(path)?.content, state.files[path]];
    if (content?.kind !== 'text' || found?.condition !== 'intact') return [];
    const [wanted = [], running = []] = [content.text, found.text ?? ''].map((text) =>
      text
        .split('\n')
        .filter((line) => telling.test(line) && !NAMES_CORRUPTION_CHECK.test(line))
        .map((line) => line.replace(/ \\$/, '').trim()),
    );
    // Only the name: a value may be secret.
    return [...wanted, ...running]
      .filter((line) => wanted.includes(line) !== running.includes(line))
      .map((line) => `${line.replace(/"|\s*[=:].*/g, '')} in ${path}`);
  });
  const hasRoutes = desired.units.some(({ name }) => name === 'garboard-routes');
  return state.units.kubelet && hasRoutes !== Boolean(state.units['garboard-routes'])
    ? [...lines, 'network.driver']
    : lines;
}
