import { adoptionIn } from '../../cluster/in-progress.ts';
import type { HostState } from '../../cluster/observed.ts';
import { type ClusterRecord, type HostRecord, RECORD_VERSION, type RecordedHost } from '../../cluster/record.ts';
import { type Served, servedOf } from '../../cluster/served.ts';
import { settingsOf } from '../../cluster/settings.ts';
import { isControlPlane, isCore, isEtcd, isNode, joinsByScript, type Role } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { byName, same, sameItems } from '../../util/compare.ts';
import { indexByName, unique } from '../../util/lists.ts';
import { lastPerObject, memoized, perObject } from '../../util/memo.ts';
import { withoutSecrets } from '../../util/secret.ts';
import {
  type Departure,
  hasForeignData,
  holdsOurData,
  isBootstrapping,
  isOurs,
  isRestoring,
  type LiveHost,
  type PlanContext,
} from '../core/context.ts';
import { linkMtuOf } from '../core/host-network.ts';
import { votersOf } from '../core/members.ts';
import type { RoundBuilder, StepId } from '../core/round-builder.ts';
import { isRetired } from '../hosts/retire.ts';
import { awaitedOf } from '../hosts/script-hosts.ts';
import { recordedAddons } from '../objects/addons.ts';
import { volumesOf } from '../storage/volumes.ts';

const MAX_ABANDONED = 50;

/** How a command moves on from one phase to the next. */
export interface RecordUpdate {
  change?: Partial<ClusterRecord>;
  summary?: string;
  allow?: string[];
  after?: StepId[];
}

/**
 * Brings every record up to date, and makes all other steps of the round wait for that. So the core hosts know of a
 * host before anything is put on it, and a killed run leaves nothing that the next cannot find.
 */
export function planRecords(context: PlanContext, round: RoundBuilder, update: RecordUpdate = {}): void {
  const { after = [], change, summary } = update;
  const retired = context.departures.filter((departure) => isRetired(context, departure));
  const cluster = desiredRecord(context, retired, change);
  const allow = [...retired.map(({ waiver }) => waiver), ...(update.allow ?? [])];
  if (context.observed.cluster && context.observed.cluster.name !== context.site.name) allow.push('rename-site');

  const states = new Map<string, HostState | undefined>(context.live.map(({ name, state }) => [name, state]));
  for (const { host, state } of context.departures) states.set(host.name, state);
  const plan = (hosts: RecordedHost[], needs: StepId[]): Map<string, StepId> =>
    new Map(
      hosts.map((host) => [
        host.name,
        planRecord(context, round, { host, state: states.get(host.name), cluster, needs, allow, summary }),
      ]),
    );

  // With new keys, the hosts that keep them go first: a record whose keys are nowhere would be of no use.
  const isFirst = (host: RecordedHost): boolean =>
    isBootstrapping(context) || change?.keys
      ? isControlPlane(host)
      : states.get(host.name)?.record?.cluster !== undefined;
  const first = [
    ...plan(
      cluster.hosts.filter((host) => isCore(host) && isFirst(host)),
      after,
    ).values(),
  ];
  const core = [
    ...first,
    ...plan(
      cluster.hosts.filter((host) => isCore(host) && !isFirst(host)),
      [...after, ...first],
    ).values(),
  ];
  const workers = plan(
    cluster.hosts.filter(
      (host) => !isCore(host) && context.inScope(host) && !isRecorded(context, host, states.get(host.name)),
    ),
    [...after, ...core],
  );
  round.barrier(core, workers);
}

/** A worker that needs no step of `planRecord`, as most do in most rounds. */
function isRecorded({ site, uid }: PlanContext, host: RecordedHost, state: HostState | undefined): boolean {
  return (
    state !== undefined && !state.etcdData && state.keysDigest === undefined && holdsRecord(state, host, uid, site.name)
  );
}

const holdsRecord = lastPerObject((state: HostState, host: RecordedHost, uid: string, site: string) =>
  same(state.record, ownRecordOf(state, host, uid, site)),
);

const ownRecordOf = (state: HostState, { name, roles }: RecordedHost, uid: string, site: string): HostRecord => ({
  version: RECORD_VERSION,
  uid,
  site,
  host: { name, machineId: state.facts.machineId, roles },
});

/** For a host that the join service installs, which can write to no other. */
export function planOwnRecord(context: PlanContext, round: RoundBuilder, host: LiveHost, cluster: ClusterRecord): void {
  const task = { host: recordedHost(host, host.roles), state: host.state, cluster, needs: [], allow: [] };
  round.barrier([planRecord(context, round, task)]);
}

interface RecordTask {
  host: RecordedHost;
  state: HostState | undefined;
  cluster: ClusterRecord;
  needs: StepId[];
  allow: string[];
  summary?: string;
}

function planRecord(
  context: PlanContext,
  round: RoundBuilder,
  { host, state, cluster, needs, allow, summary }: RecordTask,
): StepId {
  if (!state) return undefined;
  const { name } = host;
  const record = ownRecordOf(state, host, context.uid, context.site.name);
  if (isCore(host)) record.cluster = cluster;
  const wantedKeys = isControlPlane(host) ? cluster.keys.all : undefined;
  const keys = state.keysDigest === wantedKeys ? 'leave' : wantedKeys ? 'write' : 'remove';
  const listed = indexByName(context.site.hosts).get(name);
  const joinsEtcd = listed !== undefined && isEtcd(listed) && context.inScope(listed);
  const update = state.record ? (isCore(host) && summary) || 'update the record' : firstRecordSummary(context, state);
  return round.addInOrder([
    joinsEtcd &&
      hasForeignData(context, state) && {
        verb: 'set-aside-foreign',
        host: name,
        summary: `move another cluster's data aside in ${context.site.etcd.dataDir}`,
        action: { kind: 'set-aside-etcd-data' },
        needs,
        allow: ['foreign-data'],
      },
    (keys !== 'leave' || !same(state.record, record)) && {
      verb: 'record',
      host: name,
      summary:
        update + { write: ", with the cluster's keys", remove: ", and remove the cluster's keys", leave: '' }[keys],
      action: { kind: 'write-record', record, keys },
      needs,
      allow: isCore(host) ? allow : [],
    },
  ]);
}

function firstRecordSummary(context: PlanContext, state: HostState): string {
  if (!context.record) return 'record the bootstrap of the cluster';
  if (adoptionIn(context.record) === 'prepare') return 'record the adoption of the cluster';
  return isOurs(context, state) ? 'rewrite the lost or damaged record' : 'record that the host belongs to the cluster';
}

function desiredRecord(context: PlanContext, retired: Departure[], change: RecordUpdate['change']): ClusterRecord {
  const { record, site, observed } = context;
  const numbered = (next: ClusterRecord): ClusterRecord =>
    record && same(record, next) ? record : { ...next, serial: next.serial + 1 };
  if (record && context.keepsInstalled) return numbered({ ...record, ...change });
  const hosts = recordedHosts(context, retired);
  const lost = retired.filter(({ host, remains }) => !remains && observed.unreachable[host.name]);
  const abandoned = [
    ...(record?.abandoned ?? []),
    ...lost.map(({ host: { name, ip, roles } }) => ({ name, ip, roles, at: observed.now })),
  ];
  const stillListed = (names: string[] = []): string[] | undefined => {
    const kept = names.filter((each) => indexByName(hosts).has(each));
    return kept.length > 0 ? kept : undefined;
  };
  const behind = record?.behind?.filter(({ name }) => indexByName(hosts).has(name));
  const next: ClusterRecord = {
    ...record,
    held: stillListed(record?.held),
    behind: behind?.length ? behind : undefined,
    // One that is reachable has been stopped by now.
    fenced: stillListed(record?.fenced?.filter((each) => !observed.hosts[each])),
    epoch: record?.epoch ?? 1,
    serial: record?.serial ?? 0,
    // No restore can have raised the revision by more than it is.
    revisionBumps: observed.cluster?.isRebuilt ? observed.etcd?.revision : record?.revisionBumps,
    garboard: context.release,
    bootstrappedBy: record ? record.bootstrappedBy : context.release,
    ...etcdFields(context),
    hosts,
    abandoned: abandoned.filter((gone) => !hosts.some(({ ip }) => ip === gone.ip)).slice(-MAX_ABANDONED),
    addons: recordedAddons(context),
    volumes: volumesOf(context).length > 0 ? volumesOf(context) : undefined,
    served: recordedEntries(context),
    settings: recordedSettingsOf(site),
    versions: context.versions,
    keys: context.keys,
    ...change,
  };
  return numbered(next);
}

function recordedEntries({ site, declared, observed }: PlanContext): Served | undefined {
  const served = site.serve || observed.cluster?.record?.served ? servedOf(declared, observed) : {};
  return Object.keys(served).length > 0 ? served : undefined;
}

/** The bootstrap ends when etcd has a quorum and every initial member has its data. */
export function isBootstrapDone(context: PlanContext): boolean {
  return (
    context.observed.etcd !== undefined &&
    context.live.filter(isEtcd).every(({ state }) => holdsOurData(context, state))
  );
}

function etcdFields(context: PlanContext): Pick<ClusterRecord, 'operation' | 'etcdClusterId' | 'voters'> {
  const { record, site, observed, members, uid } = context;
  const address = ({ name, ip }: { name: string; ip: string }): { name: string; ip: string } => ({ name, ip });
  if (isBootstrapping(context) && !isBootstrapDone(context)) {
    return {
      operation: record?.operation ?? { kind: 'founding', token: `garboard-${uid}` },
      voters: site.hosts.filter(isEtcd).map(address),
    };
  }
  return {
    operation: isRestoring(context) ? record?.operation : undefined,
    etcdClusterId: record?.etcdClusterId ?? observed.etcd?.clusterId,
    voters: votersOf(members).map(address).sort(byName),
  };
}

function recordedHosts(context: PlanContext, retired: Departure[]): RecordedHost[] {
  const hosts = new Map((context.record?.hosts ?? []).map((host) => [host.name, host]));
  for (const { host, remains } of retired) {
    if (remains) hosts.set(host.name, { ...host, roles: host.roles.filter((role) => remains.roles.includes(role)) });
    else hosts.delete(host.name);
  }
  // A new host enters once it has been reached, so that a mistyped address needs no waiver to be taken back.
  for (const host of context.live.filter(context.inScope)) {
    // One that was removed while unreachable still runs its former roles, which must be taken off like any other.
    const own = host.state.record?.uid === context.uid ? host.state.record.host : undefined;
    const former = (hosts.get(host.name) ?? own)?.roles ?? [];
    const extra = former.filter((role) => !host.roles.includes(role));
    hosts.set(
      host.name,
      extra.length > 0 ? recordedHost(host, unique([...host.roles, ...extra]).sort()) : entryOf(host),
    );
  }
  // One that joins by script does so between two runs, and must be found if it has left the site file by then.
  for (const host of awaitedOf(context)) hosts.set(host.name, recordedHost(host, host.roles));
  // So is one that came through the join service and has gone off since, or nothing could note what it misses.
  for (const host of context.site.hosts.filter(({ name }) => !hosts.has(name) && context.observed.api?.nodes[name]))
    if (joinsByScript(host) && context.observed.unreachable[host.name])
      hosts.set(host.name, { ...recordedHost(host, host.roles), joined: true });
  const all = [...hosts.values()];
  // A list that stays the same object is quick to compare and to search.
  return context.record && sameItems(all, context.record.hosts) ? context.record.hosts : all.sort(byName);
}

const entryOf = perObject((host: LiveHost) => recordedHost(host, unique(host.roles).sort()));

export function recordedHost(host: SiteHost & Partial<LiveHost>, roles: Role[]): RecordedHost {
  const { name, ip, externalIp, roles: _roles, state, ssh, ...own } = host;
  const { address, user, port, bastion } = ssh;
  const settings = Object.keys(own).length > 0 ? withoutSecrets(own) : undefined;
  const joined = state && joinsByScript(host) ? true : undefined;
  const mtu = state && isNode(host) ? linkMtuOf(ip, state) : undefined;
  return { name, ip, externalIp, roles, ssh: { address, user, port, bastion }, settings, joined, mtu };
}

// Equal settings share one object, which makes comparing records cheap.
const shared = memoized((settings: object) => withoutSecrets(settings) as ClusterRecord['settings']);

export const recordedSettingsOf = perObject((site: Site) => {
  const { apiVersion, kind, upgrade, pki } = site;
  return shared({
    apiVersion,
    kind,
    ...settingsOf(site),
    upgrade,
    pki: { certificateLifetime: pki.certificateLifetime },
  });
});
