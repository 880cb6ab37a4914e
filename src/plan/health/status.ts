import type { Rotation } from '../../cluster/key-changes.ts';
import { type Observed, objectKey } from '../../cluster/observed.ts';
import type { UnitName } from '../../cluster/units.ts';
import { availableDnsReplicas, DNS_DEPLOYMENT } from '../../components/index.ts';
import { addonsOf } from '../../desired/addons/addon.ts';
import type { Role } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { DAY_MS, isoTime } from '../../util/time.ts';
import type { Versions } from '../../versions/software.ts';
import { missedBy } from '../core/absence.ts';
import { type PlanContext, planContextOf, type Request } from '../core/context.ts';
import { type VolumesStatus, volumesStatusOf } from '../storage/status.ts';
import { areBackupsScheduled } from './backups.ts';
import { quorumOf } from './etcd.ts';
import { type UnitCondition, unitConditionsOf } from './hosts.ts';
import { notesOf } from './notes.ts';
import { type ApiCondition, apiConditionOf, problemsOf } from './problems.ts';

export interface Status {
  site: string;
  /** Null if no reachable host knows of a cluster. */
  uid: string | null;
  /** True when there are no problems. */
  healthy: boolean;
  problems: string[];
  notes: string[];
  versions: Versions | null;
  hosts: HostStatus[];
  etcd: {
    quorum: boolean;
    quorumIsKnown: boolean;
    clusterId: string | null;
    members: MemberStatus[];
    alarms: string[];
  };
  /** `state` says why it is not `available`: `rejecting` is up, but rejects credentials that the hosts hold. */
  api: { available: boolean; state: ApiCondition; dnsReplicas: number | null };
  /** Present where the site has any. Null for one that is not installed. */
  addons?: Record<string, { namespace: string; chart: string; ready: boolean } | null>;
  /** Present where the site has any. `hosts` have a replica. */
  volumes?: VolumesStatus;
  /** The newest scheduled backup that any host reports. `lastGood` is an ISO time. */
  backup: { scheduled: boolean; lastGood: string | null; ageSeconds: number | null };
}

export interface HostStatus {
  name: string;
  ip: string;
  roles: Role[];
  reachable: boolean;
  /** Present while a host that joins by script has yet to do so. */
  awaited?: true;
  /** Out for maintenance. */
  held: boolean;
  /** Present while it has yet to catch up with an upgrade, before which it had `versions`, or with rotations. */
  behind?: { versions: Versions | null; rotations: Rotation[] };
  /** Null if the API is unreachable or has no such Node. */
  node: { ready: boolean; cordoned: boolean; kubeletVersion: string } | null;
  units: Partial<Record<UnitName, UnitCondition>>;
  /** Soonest first. */
  certificates: { path: string; daysLeft: number }[];
}

export interface MemberStatus {
  id: string | null;
  name: string;
  ip: string;
  healthy: boolean;
  /** `unknown`: its host is unreachable. */
  state: 'up' | 'down' | 'damaged' | 'unknown';
  learner: boolean;
  leader: boolean;
}

export function statusOf(request: Request, observed: Observed): Status {
  const context = planContextOf(request, observed);
  const { site, record, members } = context;
  const { etcd, api } = observed;
  const hosts = site.hosts.map((host) => hostStatus(context, host));
  const dnsReplicas = api ? availableDnsReplicas(api.objects[objectKey(DNS_DEPLOYMENT)]) : null;
  const problems = problemsOf(context).map(({ message }) => message);
  const volumes = volumesStatusOf(context);
  return {
    site: site.name,
    uid: observed.cluster?.uid ?? null,
    healthy: problems.length === 0,
    problems,
    notes: notesOf(context),
    versions: record?.versions ?? null,
    hosts,
    etcd: {
      quorum: quorumOf(context) === 'yes',
      quorumIsKnown: quorumOf(context) !== 'unknown',
      clusterId: etcd?.clusterId ?? record?.etcdClusterId ?? null,
      members: members.map(({ id, name, ip, healthy, isLearner, damage }) => ({
        id: id === name ? null : id,
        name,
        ip,
        healthy,
        state: damage ? 'damaged' : healthy ? 'up' : observed.hosts[name] ? 'down' : 'unknown',
        learner: isLearner,
        leader: id === etcd?.leaderId,
      })),
      alarms: etcd?.alarms ?? [],
    },
    api: { available: apiConditionOf(context) === 'up', state: apiConditionOf(context), dnsReplicas },
    ...(observed.addons && api && { addons: addonStatus(context) }),
    ...(volumes && { volumes }),
    backup: backupStatus(context),
  };
}

function addonStatus({ site, observed }: PlanContext): Status['addons'] {
  const installed = Object.entries(observed.addons?.installed ?? {}).map(
    ([name, { namespace, chart, status, unready }]) => [
      name,
      { namespace, chart, ready: status === 'deployed' && !unready },
    ],
  );
  return Object.fromEntries([...addonsOf(site).map(({ name }) => [name, null]), ...installed]);
}

function backupStatus(context: PlanContext): Status['backup'] {
  const { live, observed } = context;
  const times = live.flatMap(({ state }) => state.backup?.lastGood ?? []);
  const newest = times.length > 0 ? Math.max(...times) : undefined;
  return {
    scheduled: areBackupsScheduled(context),
    lastGood: newest === undefined ? null : isoTime(newest),
    ageSeconds: newest === undefined ? null : Math.max(0, Math.round((observed.now - newest) / 1000)),
  };
}

function hostStatus(context: PlanContext, host: SiteHost): HostStatus {
  const { name, ip, roles } = host;
  const { hosts, api, now } = context.observed;
  const [state, node] = [hosts[name], api?.nodes[name]];
  const missed = missedBy(context, name);
  const certificates = Object.entries(state?.files ?? {}).flatMap(([path, { expires }]) =>
    expires ? [{ path, daysLeft: Math.floor((expires - now) / DAY_MS) }] : [],
  );
  return {
    name,
    ip,
    roles,
    reachable: state !== undefined,
    ...(context.observed.awaited?.includes(name) && { awaited: true }),
    held: context.record?.held?.includes(name) === true,
    ...(missed && { behind: { versions: missed.versions ?? null, rotations: missed.rotations ?? [] } }),
    node: node
      ? { ready: node.ready, cordoned: node.cordonedBy !== undefined, kubeletVersion: node.kubeletVersion }
      : null,
    units: state ? Object.fromEntries(unitConditionsOf(context, { ...host, state })) : {},
    certificates: certificates.sort((a, b) => a.daysLeft - b.daysLeft),
  };
}
