import { byName, same } from '../cluster/compare.ts';
import { memoized, perObject } from '../cluster/memo.ts';
import type { HostState } from '../cluster/observed.ts';
import { type ClusterRecord, type HostRecord, RECORD_VERSION, type RecordedHost } from '../cluster/record.ts';
import { isControlPlane, isCore, isEtcd, joinsByScript } from '../cluster/roles.ts';
import { withoutSecrets } from '../cluster/secrets.ts';
import { type Served, servedOf } from '../cluster/served.ts';
import { settingsOf } from '../cluster/settings.ts';
import type { Role, Site, SiteHost } from '../site/site.ts';
import { recordedAddons } from './addons.ts';
import { votersOf } from './members.ts';
import { isRetired } from './retire.ts';
import type { RoundBuilder, StepId } from './round-builder.ts';
import { awaitedOf } from './script-hosts.ts';
import {
  type Departure,
  hasForeignData,
  holdsOurData,
  isFounding,
  isOurs,
  isRestoring,
  type LiveHost,
  type Situation,
} from './situation.ts';
import type { Stage } from './stage.ts';
import { volumesOf } from './storage/volumes.ts';

const MOST_ABANDONED = 50;

/** How a command moves on from one phase to the next. */
export interface News {
  change?: Partial<ClusterRecord>;
  summary?: string;
  allow?: string[];
  after?: StepId[];
}

/**
 * Brings every record up to date, and makes all other steps of the round wait for that. So the core hosts know of a
 * host before anything is put on it, and a killed run leaves nothing that the next cannot find.
 */
export function planRecords(situation: Situation, stage: Stage, round: RoundBuilder, news: News = {}): void {
  const { after = [], change, summary } = news;
  const retired = situation.departures.filter((departure) => isRetired(situation, stage, departure));
  const cluster = desiredRecord(situation, retired, change);
  const allow = [...retired.map(({ waiver }) => waiver), ...(news.allow ?? [])];
  if (situation.observed.cluster && situation.observed.cluster.name !== situation.site.name) allow.push('rename-site');

  const states = new Map<string, HostState | undefined>(situation.live.map(({ name, state }) => [name, state]));
  for (const { host, state } of situation.departures) states.set(host.name, state);
  const plan = (hosts: RecordedHost[], needs: StepId[]): Map<string, StepId> =>
    new Map(
      hosts.map((host) => [
        host.name,
        planRecord(situation, round, { host, state: states.get(host.name), cluster, needs, allow, summary }),
      ]),
    );

  // With new keys, the hosts that keep them go first: a record whose keys are nowhere would be of no use.
  const isFirst = (host: RecordedHost): boolean =>
    isFounding(situation) || change?.keys ? isControlPlane(host) : states.get(host.name)?.record?.cluster !== undefined;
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
    cluster.hosts.filter((host) => !isCore(host) && situation.inScope(host)),
    [...after, ...core],
  );
  round.gate = (host) => {
    const own = workers.get(host ?? '');
    return own ? [own] : core;
  };
}

/** For a host that the join service installs, which can write to no other. */
export function planOwnRecord(situation: Situation, round: RoundBuilder, host: LiveHost, cluster: ClusterRecord): void {
  const task = { host: recordedHost(host, host.roles), state: host.state, cluster, needs: [], allow: [] };
  const step = planRecord(situation, round, task);
  round.gate = () => [step];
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
  situation: Situation,
  round: RoundBuilder,
  { host, state, cluster, needs, allow, summary }: RecordTask,
): StepId {
  if (!state) return undefined;
  const { name, roles } = host;
  const record: HostRecord = {
    version: RECORD_VERSION,
    uid: situation.uid,
    site: situation.site.name,
    host: { name, machineId: state.facts.machineId, roles },
  };
  if (isCore(host)) record.cluster = cluster;
  const wantedKeys = isControlPlane(host) ? cluster.keys.all : undefined;
  const keys = state.keysDigest === wantedKeys ? 'leave' : wantedKeys ? 'write' : 'remove';
  const joinsEtcd = situation.live.some((live) => live.name === name && isEtcd(live) && situation.inScope(live));
  const news = state.record ? (isCore(host) && summary) || 'update the record' : firstRecordSummary(situation, state);
  return round.addInOrder([
    joinsEtcd &&
      hasForeignData(situation, state) && {
        verb: 'set-aside-foreign',
        host: name,
        summary: `move another cluster's data aside in ${situation.site.etcd.dataDir}`,
        action: { kind: 'set-aside-etcd-data' },
        needs,
        allow: ['foreign-data'],
      },
    (keys !== 'leave' || !same(state.record, record)) && {
      verb: 'record',
      host: name,
      summary:
        news + { write: ", with the cluster's keys", remove: ", and remove the cluster's keys", leave: '' }[keys],
      action: { kind: 'write-record', record, keys },
      needs,
      allow: isCore(host) ? allow : [],
    },
  ]);
}

function firstRecordSummary(situation: Situation, state: HostState): string {
  if (!situation.record) return 'record the founding of the cluster';
  return isOurs(situation, state)
    ? 'write the record again, which is lost or damaged'
    : 'claim the host for the cluster';
}

function desiredRecord(situation: Situation, retired: Departure[], change: News['change']): ClusterRecord {
  const { record, site, observed } = situation;
  const hosts = recordedHosts(situation, retired);
  const lost = retired.filter(({ host, remains }) => !remains && observed.silent[host.name]);
  const abandoned = [
    ...(record?.abandoned ?? []),
    ...lost.map(({ host: { name, ip, roles } }) => ({ name, ip, roles, at: observed.now })),
  ];
  const stillListed = (names: string[] = []): string[] | undefined => {
    const kept = names.filter((each) => hosts.some((host) => host.name === each));
    return kept.length > 0 ? kept : undefined;
  };
  const next: ClusterRecord = {
    ...record,
    held: stillListed(record?.held),
    // One that answers has been stopped by now.
    fenced: stillListed(record?.fenced?.filter((each) => !observed.hosts[each])),
    epoch: record?.epoch ?? 1,
    serial: record?.serial ?? 0,
    // No restore can have raised the revision by more than it is.
    revisionBumps: observed.cluster?.isRebuilt ? observed.etcd?.revision : record?.revisionBumps,
    garboard: situation.release,
    ...etcdFields(situation),
    hosts,
    abandoned: abandoned.filter((gone) => !hosts.some(({ ip }) => ip === gone.ip)).slice(-MOST_ABANDONED),
    addons: recordedAddons(situation),
    volumes: volumesOf(situation).length > 0 ? volumesOf(situation) : undefined,
    served: recordedEntries(situation),
    settings: recordedSettingsOf(site),
    versions: situation.versions,
    keys: situation.keys,
    ...change,
  };
  return record && same(record, next) ? record : { ...next, serial: next.serial + 1 };
}

function recordedEntries({ site, declared, observed }: Situation): Served | undefined {
  const served = site.serve || observed.cluster?.record?.served ? servedOf(declared, observed) : {};
  return Object.keys(served).length > 0 ? served : undefined;
}

/** Founding ends when etcd has a quorum and every founder has its data. */
export function isFoundingDone(situation: Situation): boolean {
  return (
    situation.observed.etcd !== undefined &&
    situation.live.filter(isEtcd).every(({ state }) => holdsOurData(situation, state))
  );
}

function etcdFields(situation: Situation): Pick<ClusterRecord, 'operation' | 'etcdClusterId' | 'voters'> {
  const { record, site, observed, members, uid } = situation;
  const address = ({ name, ip }: { name: string; ip: string }): { name: string; ip: string } => ({ name, ip });
  if (isFounding(situation) && !isFoundingDone(situation)) {
    return {
      operation: record?.operation ?? { kind: 'founding', token: `garboard-${uid}` },
      voters: site.hosts.filter(isEtcd).map(address),
    };
  }
  return {
    operation: isRestoring(situation) ? record?.operation : undefined,
    etcdClusterId: record?.etcdClusterId ?? observed.etcd?.clusterId,
    voters: votersOf(members).map(address).sort(byName),
  };
}

function recordedHosts(situation: Situation, retired: Departure[]): RecordedHost[] {
  const hosts = new Map((situation.record?.hosts ?? []).map((host) => [host.name, host]));
  for (const { host, remains } of retired) {
    if (remains) hosts.set(host.name, { ...host, roles: host.roles.filter((role) => remains.roles.includes(role)) });
    else hosts.delete(host.name);
  }
  // A new host enters once it has answered, so that a mistyped address needs no waiver to be taken back.
  for (const host of situation.live.filter(situation.inScope)) {
    // One that was removed while it was silent still runs its former roles, which must be taken off like any other.
    const own = host.state.record?.uid === situation.uid ? host.state.record.host : undefined;
    const former = (hosts.get(host.name) ?? own)?.roles ?? [];
    hosts.set(host.name, recordedHost(host, [...new Set([...host.roles, ...former])].sort()));
  }
  // One that joins by script does so between two runs, and must be found if it has left the site file by then.
  for (const host of awaitedOf(situation)) hosts.set(host.name, recordedHost(host, host.roles));
  return [...hosts.values()].sort(byName);
}

export function recordedHost(host: SiteHost & Partial<LiveHost>, roles: Role[]): RecordedHost {
  const { name, ip, externalIp, roles: _roles, state, ssh, ...own } = host;
  const { address, user, port, bastion } = ssh;
  const settings = Object.keys(own).length > 0 ? withoutSecrets(own) : undefined;
  const joined = state && joinsByScript(host) ? true : undefined;
  return { name, ip, externalIp, roles, ssh: { address, user, port, bastion }, settings, joined };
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
