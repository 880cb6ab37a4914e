import { isBootstrap, restoreIn } from '../../cluster/in-progress.ts';
import type { RotationPhase } from '../../cluster/key-changes.ts';
import type { KeyFingerprints } from '../../cluster/keys.ts';
import { type HostState, type Observed, UNREADABLE } from '../../cluster/observed.ts';
import type { ClusterRecord, RecordedHost } from '../../cluster/record.ts';
import { wholeSite } from '../../cluster/served.ts';
import type { Role } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { indexByName } from '../../util/lists.ts';
import { lastPerObject, memoized, perObject } from '../../util/memo.ts';
import { resolveVersions } from '../../versions/resolve.ts';
import type { Versions } from '../../versions/software.ts';
import { type Member, membersOf } from './members.ts';

export interface Request {
  site: Site;
  allow: readonly string[];
  /** Narrows the run to these hosts. */
  limit?: readonly string[];
  /** garboard's own version. */
  release: string;
  /** The identity that a cluster gets if this run bootstraps it. */
  fresh: { uid: string; keys: KeyFingerprints };
  /** The keys that this run holds ready for later rounds. */
  keysAhead?: KeysAhead<KeyFingerprints>;
  /** By which a command that ends, such as a rotation, knows that it has. */
  runId?: string;
  rotating?: boolean;
  /** The command is one of an adoption's, and so may run during one. */
  adopts?: boolean;
  /** There is no site file, so no file, object or setting may change. */
  keepsInstalled?: boolean;
}

/** `fencing` is `rebuilt` with a new etcd CA. */
export type KeysAhead<Keys> = Partial<Record<RotationPhase | 'bootstrap' | 'rebuilt' | 'fencing', Keys>>;

export interface LiveHost extends SiteHost {
  state: HostState;
}

/** A recorded host that the site file no longer lists, or lists with fewer roles. */
export interface Departure {
  host: RecordedHost;
  lostRoles: Role[];
  /** The host as the site file has it, if it stays. */
  remains?: SiteHost;
  /** Absent if the host is unreachable, or the machine there is no longer this host. */
  state?: HostState;
  waiver: string;
}

/** The request and the observation, joined once for every part of the planner. */
export interface PlanContext extends Request {
  /** The site as its file has it. `site` also has what came through `serve`. */
  declared: Site;
  observed: Observed;
  uid: string;
  keys: KeyFingerprints;
  record: ClusterRecord | undefined;
  keysAhead: KeysAhead<KeyFingerprints>;
  /** What hosts are to run now. An upgrade takes it to `target`, one upgrade step at a time. */
  versions: Versions;
  target: Versions;
  /** The site's reachable hosts. */
  live: LiveHost[];
  departures: Departure[];
  members: Member[];
  inScope: (host: { name: string }) => boolean;
}

const versionsOf = memoized(resolveVersions);

export function planContextOf(request: Request, observed: Observed): PlanContext {
  const { limit, fresh } = request;
  const site = wholeSite(request.site, observed);
  const record = observed.cluster?.record;
  const target = versionsOf({
    pinned: site.versions,
    running: record?.versions,
    locked: observed.lockedVersions,
    bundled: observed.bundled,
    source: site.artifacts.source,
  });
  const held = new Set(heldOf(site, record));
  const chosen = limit && new Set(limit);
  return {
    observed,
    ...request,
    site,
    declared: request.site,
    record,
    uid: observed.cluster?.uid ?? fresh.uid,
    keys: record?.keys ?? fresh.keys,
    keysAhead: request.keysAhead ?? {},
    // Until a cluster is bootstrapped it has no data that a version could matter to.
    versions: record && !isBootstrap(record) ? record.versions : target,
    target,
    live: liveHostsOf(site, observed),
    departures: departuresOf(site, observed),
    members: membersOf(site, observed),
    inScope: ({ name }) => (!chosen || chosen.has(name)) && !held.has(name),
  };
}

const liveHostOf = lastPerObject((state: HostState, listed: SiteHost): LiveHost => ({ state, ...listed }));

/** A host that a round has not touched is the same object in the next, so what follows from it can be remembered. */
function liveHostsOf(site: Site, { hosts }: Observed): LiveHost[] {
  const all: LiveHost[] = [];
  for (const listed of site.hosts) {
    const state = hosts[listed.name];
    if (state) all.push(liveHostOf(state, listed));
  }
  return all;
}

/** A hold ends when its host leaves the site file. */
export const heldOf = (site: Site, record: ClusterRecord | undefined): string[] =>
  (record?.held ?? []).filter((name) => indexByName(site.hosts).has(name));

const lossesOf = perObject((site: Site) =>
  perObject((recorded: RecordedHost[]) =>
    recorded.flatMap((host) => {
      const remains = indexByName(site.hosts).get(host.name);
      const lostRoles = host.roles.filter((role) => !remains?.roles.includes(role));
      return lostRoles.length > 0 ? { host, remains, lostRoles } : [];
    }),
  ),
);

function departuresOf(site: Site, observed: Observed): Departure[] {
  return lossesOf(site)(observed.cluster?.record?.hosts ?? []).map(({ host, remains, lostRoles }) => {
    const state = observed.hosts[host.name];
    const cluster = { uid: observed.cluster?.uid ?? '', record: observed.cluster?.record };
    const isThisHost =
      remains || (state && isOurs(cluster, state) && (state.record?.host.name ?? host.name) === host.name);
    return {
      host,
      lostRoles,
      remains,
      state: isThisHost ? state : undefined,
      waiver: `${remains ? 'remove-role' : 'remove-host'}=${host.name}`,
    };
  });
}

export const isBootstrapping = ({ record }: PlanContext): boolean => isBootstrap(record);

export const isRestoring = ({ record }: PlanContext): boolean => restoreIn(record) !== undefined;

/** A host is ours by its record, or, if that was lost, by the CA that it trusts: one in use, or one that a host was left with. */
export function isOurs({ uid, record }: Pick<PlanContext, 'uid' | 'record'>, state: HostState): boolean {
  if (state.record) return state.record.uid === uid;
  const ours = [record?.keys, record?.keys.standby].flatMap((keys) => [keys?.cluster, keys?.etcd]);
  const former = (record?.behind ?? []).map(({ authority }) => authority);
  return state.trustedAuthorities.some((digest) => ours.includes(digest) || former.includes(digest));
}

/** A bootstrap or restore has no cluster ID yet. Data on a voter that was blank when recorded can then only be ours. */
export function holdsOurData({ record, uid }: Pick<PlanContext, 'record' | 'uid'>, state: HostState): boolean {
  if (!state.etcdData || !record) return false;
  if (record.etcdClusterId) return state.etcdData.clusterId === record.etcdClusterId;
  const isSeed = record.voters.some(({ name }) => name === state.record?.host.name) && !holdsFormerData(record, state);
  return state.record?.uid === uid && isSeed;
}

/** Data of an etcd cluster that a restore has replaced. */
export const holdsFormerData = (record: ClusterRecord | undefined, { etcdData }: HostState): boolean =>
  etcdData !== undefined && record?.formerEtcdClusterIds?.includes(etcdData.clusterId) === true;

export const missedRestore = (record: ClusterRecord | undefined, name: string, state: HostState): boolean =>
  record?.fenced?.includes(name) === true || holdsFormerData(record, state);

export function hasForeignData(context: PlanContext, state: HostState): boolean {
  if (!state.etcdData || holdsOurData(context, state) || holdsFormerData(context.record, state)) return false;
  // Where this cluster's member has run, a log that cannot be read is that member's.
  return !(
    state.etcdData.clusterId === UNREADABLE &&
    state.record?.uid === context.uid &&
    state.units.etcd?.healthyWith
  );
}

/** None of garboard's files was edited or deleted by hand. */
export const isIntact = (state: HostState | undefined): boolean =>
  Object.values(state?.files ?? {}).every(({ condition }) => condition === 'intact');

export const servesApi = (state: HostState | undefined): boolean => state?.units['kube-apiserver']?.healthy === true;

/** Stands in for `fresh` where nothing will be bootstrapped. */
export const NOT_BOOTSTRAPPED: Request['fresh'] = {
  uid: 'new',
  keys: { all: 'new', cluster: 'new', etcd: 'new', frontProxy: 'new', serviceAccount: 'new', encryption: 'new' },
};

/** For a command that changes nothing that the site file describes. */
export const withNoHostInScope = (request: Request): Request => ({ ...request, limit: [] });
