import { DAY_MS, renewalMarginOf } from '../cluster/keys.ts';
import { type HostState, type Observed, objectKey } from '../cluster/observed.ts';
import { isNode } from '../cluster/roles.ts';
import { isoTime } from '../cluster/time.ts';
import type { UnitName } from '../cluster/units.ts';
import { addonsOf } from '../render/addons/addon.ts';
import { availableDnsReplicas, DNS_DEPLOYMENT } from '../render/coredns.ts';
import type { Role, SiteHost } from '../site/site.ts';
import type { Versions } from '../versions/components.ts';
import { addonProblem } from './addons.ts';
import { dnsReplicasToExpect } from './dns.ts';
import { isOurs } from './host-checks.ts';
import { votersOf } from './members.ts';
import { ownCertificateWarnings } from './own-credentials.ts';
import { tally } from './quorum.ts';
import { awaitedNotes } from './script-hosts.ts';
import {
  isFounding,
  isIntact,
  isRestoring,
  missedRestore,
  type Request,
  type Situation,
  situationOf,
} from './situation.ts';
import { type Stage, stageOf } from './stage.ts';
import { healingNotes, storageProblems, type VolumesStatus, volumesStatusOf } from './storage/status.ts';
import { explainAbandoned, explainAlarm, unfinishedWork } from './warnings.ts';

export interface Status {
  site: string;
  /** Null if no host that answered knows of a cluster. */
  uid: string | null;
  /** True when there are no problems. */
  healthy: boolean;
  problems: string[];
  notes: string[];
  versions: Versions | null;
  hosts: HostStatus[];
  etcd: { quorum: boolean; clusterId: string | null; members: MemberStatus[]; alarms: string[] };
  api: { available: boolean; dnsReplicas: number | null };
  /** Present where the site has any. Null for one that is not installed. */
  addons?: Record<string, { namespace: string; chart: string; ready: boolean } | null>;
  /** Present where the site has any. `hosts` have a copy. */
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
  /** Null if the API does not answer or has no such Node. */
  node: { ready: boolean; cordoned: boolean; kubeletVersion: string } | null;
  units: Partial<Record<UnitName, 'healthy' | 'unhealthy' | 'stopped' | 'missing'>>;
  /** Soonest first. */
  certificates: { path: string; daysLeft: number }[];
}

export interface MemberStatus {
  id: string | null;
  name: string;
  ip: string;
  healthy: boolean;
  learner: boolean;
  leader: boolean;
}

export function statusOf(request: Request, observed: Observed): Status {
  const situation = situationOf(request, observed);
  const { site, record, members } = situation;
  const { etcd, api } = observed;
  const stage = stageOf(situation);
  const hosts = site.hosts.map((host) => hostStatus(situation, stage, host));
  const dnsReplicas = api ? availableDnsReplicas(api.objects[objectKey(DNS_DEPLOYMENT)]) : null;
  const present = hosts.filter(({ awaited }) => !awaited);
  const silent = present
    .filter(({ reachable }) => !reachable)
    .map(({ name }) => `${name} did not answer: ${observed.silent[name]?.reason}`);
  const problems = record
    ? [
        ...clusterProblems(situation, dnsReplicas),
        ...silent,
        ...present.flatMap((host) => hostProblems(situation, host)),
        ...storageProblems(situation),
      ]
    : [...(silent.length < present.length ? ['no host that answered has a record of this cluster'] : []), ...silent];
  const volumes = volumesStatusOf(situation);
  const drifted = situation.live.filter(({ state }) => !isIntact(state));
  return {
    site: site.name,
    uid: observed.cluster?.uid ?? null,
    healthy: problems.length === 0,
    problems,
    notes: [
      ...drifted.map(({ name }) => `Files on ${name} were changed by hand: see garboard plan.`),
      ...situation.departures.map(
        ({ host, remains, lostRoles }) =>
          `${host.name} is in the cluster${remains ? ` as ${lostRoles.join(', ')}` : ''}, but not in the site file: see garboard plan.`,
      ),
      ...(record?.abandoned ?? []).map(explainAbandoned),
      ...awaitedNotes(situation),
      ...unfinishedWork(situation),
      ...ownCertificateWarnings(situation),
      ...healingNotes(situation),
      ...(record?.upgrade ? ['An upgrade is unfinished. Finish it with: garboard apply'] : []),
    ],
    versions: record?.versions ?? null,
    hosts,
    etcd: {
      quorum: etcd !== undefined,
      clusterId: etcd?.clusterId ?? record?.etcdClusterId ?? null,
      members: members.map(({ id, name, ip, healthy, isLearner }) => ({
        id: id === name ? null : id,
        name,
        ip,
        healthy,
        learner: isLearner,
        leader: id === etcd?.leaderId,
      })),
      alarms: etcd?.alarms ?? [],
    },
    api: { available: api !== undefined, dnsReplicas },
    ...(observed.addons && api && { addons: addonStatus(situation) }),
    ...(volumes && { volumes }),
    backup: backupStatus(situation),
  };
}

function addonStatus({ site, observed }: Situation): Status['addons'] {
  const installed = Object.entries(observed.addons?.installed ?? {}).map(
    ([name, { namespace, chart, status, unready }]) => [
      name,
      { namespace, chart, ready: status === 'deployed' && !unready },
    ],
  );
  return Object.fromEntries([...addonsOf(site).map(({ name }) => [name, null]), ...installed]);
}

function addonProblems({ site, observed: { addons, api, errors } }: Situation): string[] {
  if (!addons || !api) return errors.addons ? [`the add-ons could not be read (${errors.addons})`] : [];
  return addonsOf(site).flatMap((addon) => addonProblem(addon, addons.installed[addon.name]) ?? []);
}

function backupStatus({ live, site, observed }: Situation): Status['backup'] {
  const times = live.flatMap(({ state }) => state.backup?.lastGood ?? []);
  const newest = times.length > 0 ? Math.max(...times) : undefined;
  return {
    scheduled: site.backup !== undefined,
    lastGood: newest === undefined ? null : isoTime(newest),
    ageSeconds: newest === undefined ? null : Math.max(0, Math.round((observed.now - newest) / 1000)),
  };
}

function hostStatus(situation: Situation, stage: Stage, host: SiteHost): HostStatus {
  const { name, ip, roles } = host;
  const { hosts, api, now } = situation.observed;
  const [state, node] = [hosts[name], api?.nodes[name]];
  const certificates = Object.entries(state?.files ?? {}).flatMap(([path, { expires }]) =>
    expires ? [{ path, daysLeft: Math.floor((expires - now) / DAY_MS) }] : [],
  );
  return {
    name,
    ip,
    roles,
    reachable: state !== undefined,
    ...(situation.observed.awaited?.includes(name) && { awaited: true }),
    held: situation.record?.held?.includes(name) === true,
    node: node
      ? { ready: node.ready, cordoned: node.cordonedBy !== undefined, kubeletVersion: node.kubeletVersion }
      : null,
    units: state
      ? Object.fromEntries(stage({ ...host, state }).units.map((unit) => [unit.name, conditionOf(state, unit.name)]))
      : {},
    certificates: certificates.sort((a, b) => a.daysLeft - b.daysLeft),
  };
}

function conditionOf(state: HostState, name: UnitName): NonNullable<HostStatus['units'][UnitName]> {
  const unit = state.units[name];
  if (!unit) return 'missing';
  return unit.healthy ? 'healthy' : unit.active ? 'unhealthy' : 'stopped';
}

function clusterProblems(situation: Situation, dnsReplicas: number | null): string[] {
  const { observed, members, site } = situation;
  const voters = votersOf(members);
  const wantedReplicas = dnsReplicasToExpect(situation);
  return [
    observed.cluster?.name !== site.name && `these hosts run the cluster ${observed.cluster?.name}, not ${site.name}`,
    Object.values(observed.hosts).some(({ record }) => record?.resetting) && 'a reset was begun and not finished',
    isFounding(situation) && 'founding was begun and not finished',
    isRestoring(situation) && 'a restore or recovery was begun and not finished',
    !observed.hasKeys && "no host that answered has the cluster's keys, so etcd and the API cannot be asked",
    observed.errors.etcd && `etcd does not answer (${observed.errors.etcd}): ${tally(voters)}`,
    observed.etcd && voters.some(({ healthy }) => !healthy) && `etcd is short of members: ${tally(voters)}`,
    ...members.filter(({ isLearner }) => isLearner).map(({ name }) => `${name} is still a learner`),
    ...(observed.etcd?.alarms ?? []).map(explainAlarm),
    observed.errors.api && `the API does not answer (${observed.errors.api})`,
    dnsReplicas !== null &&
      dnsReplicas < wantedReplicas &&
      `${dnsReplicas} of ${wantedReplicas} CoreDNS replicas are available`,
    ...addonProblems(situation),
  ].filter((problem) => typeof problem === 'string');
}

function hostProblems(situation: Situation, host: HostStatus): string[] {
  const {
    name,
    node,
    units,
    certificates: [soonest],
  } = host;
  const state = situation.observed.hosts[name];
  if (state && !isOurs(situation, state))
    return [`${name} ${state.record ? 'belongs to another cluster' : 'has not joined the cluster'}`];
  if (state && missedRestore(situation.record, name, state))
    return [`${name} has the cluster as it was before a restore: apply stops it, and joins it anew`];
  const { observed, site } = situation;
  const expires = (soonest && state?.files[soonest.path]?.expires) ?? Number.POSITIVE_INFINITY;
  return [
    site.backup && state?.backup?.error && `the last scheduled backup on ${name} failed: ${state.backup.error}`,
    ...Object.entries(units).map(
      ([unit, condition]) => condition !== 'healthy' && `${unit} on ${name} is ${condition}`,
    ),
    situation.observed.api &&
      isNode(host) &&
      !node?.ready &&
      `the Node ${name} is ${node ? 'not Ready' : 'not registered'}`,
    soonest &&
      expires - observed.now < renewalMarginOf(site.pki.certificateLifetime) &&
      `${soonest.path} on ${name} ${soonest.daysLeft < 0 ? 'has expired' : `expires in ${soonest.daysLeft} days`}: apply renews it`,
  ].filter((problem) => typeof problem === 'string');
}
