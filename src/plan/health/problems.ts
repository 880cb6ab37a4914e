import { dnsServiceIp } from '../../cluster/addresses.ts';
import { adoptionIn, DEGRADING, unfinishedOperations } from '../../cluster/in-progress.ts';
import { servicesUnitOf } from '../../cluster/network.ts';
import { objectKey } from '../../cluster/observed.ts';
import { availableDnsReplicas, DNS_DEPLOYMENT } from '../../components/index.ts';
import { addonsOf } from '../../desired/addons/addon.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { CA_EXPIRED, hasExpired, NOT_ADOPTED } from '../checks/cluster-checks.ts';
import { missedBy } from '../core/absence.ts';
import type { PlanContext } from '../core/context.ts';
import { unmovedOn } from '../core/predecessors.ts';
import { addonProblem } from '../objects/addons.ts';
import { dnsReplicasToExpect } from '../objects/dns.ts';
import { storageProblems } from '../storage/status.ts';
import { etcdProblems } from './etcd.ts';
import { credentialsOn, hostProblems, nodeProblems } from './hosts.ts';
import { networkProblems } from './network.ts';
import { type HealthProblem, passing, problemsAmong } from './problem.ts';

/** The one judgement of health: a cluster is healthy if this finds nothing. `status`, `plan`, `apply` and `diagnose` use it. */
export function problemsOf(context: PlanContext): HealthProblem[] {
  const { site, observed, record, live } = context;
  if (observed.foreign) return problemsAmong([NOT_ADOPTED.message]);
  const present = site.hosts.filter(({ name }) => !observed.awaited?.includes(name));
  const unreachable = present
    .filter(({ name }) => !observed.hosts[name])
    .map(({ name }) => `${name} is unreachable: ${observed.unreachable[name]?.reason}`);
  if (!record)
    return problemsAmong([
      live.length > 0 && 'no reachable host has a readable record of this cluster',
      ...live.map(
        ({ name, state: { unreadableRecord } }) =>
          unreadableRecord && `the record on ${name} cannot be read: ${unreadableRecord.reason}`,
      ),
      ...unreachable,
    ]);
  return [
    ...recordProblems(context),
    ...etcdProblems(context),
    ...problemsAmong([observed.errors.api && `the API is unreachable (${observed.errors.api})`]),
    ...dnsProblems(context),
    ...problemsAmong([...addonProblems(context), ...unreachable]),
    ...live.flatMap((host) => hostProblems(context, host)),
    ...present.flatMap((host) => nodeProblems(context, host)),
    ...networkProblems(context),
    ...problemsAmong(storageProblems(context)),
  ];
}

export type ApiCondition = 'up' | 'rejecting' | 'down' | 'unknown';

export function apiConditionOf(context: PlanContext): ApiCondition {
  const { observed, live } = context;
  // It is right to reject a host that has missed new CAs.
  const current = live.filter(({ name }) => !missedBy(context, name)?.authority);
  if (current.some(({ state }) => credentialsOn(state, 'rejected'))) return 'rejecting';
  if (observed.api) return 'up';
  return observed.hasKeys && live.some(isControlPlane) ? 'down' : 'unknown';
}

function recordProblems(context: PlanContext): HealthProblem[] {
  const { observed, site } = context;
  return problemsAmong([
    observed.cluster?.name !== site.name && `these hosts run the cluster ${observed.cluster?.name}, not ${site.name}`,
    observed.cluster?.isRebuilt && 'no reachable host has a readable record of the cluster: apply writes it again',
    hasExpired(context) && `${CA_EXPIRED.message}. ${CA_EXPIRED.fix}`,
    ...unfinishedOperations(observed).map(
      ({ kind, what }) => DEGRADING.includes(kind) && `${what} was started but did not finish`,
    ),
    isAdoptionMidway(context) && 'the adoption, or its undo, was started but did not finish',
    !observed.hasKeys && "no reachable host has the cluster's keys, so etcd and the API cannot be checked",
  ]);
}

const isAdoptionMidway = ({ record, live }: PlanContext): boolean =>
  adoptionIn(record) !== undefined &&
  (adoptionIn(record) !== 'move' || live.some(({ state }) => unmovedOn(state).length > 0));

function dnsProblems(context: PlanContext): HealthProblem[] {
  const { observed, live, site } = context;
  if (!observed.api) return [];
  const wanted = dnsReplicasToExpect(context);
  const available = availableDnsReplicas(observed.api.objects[objectKey(DNS_DEPLOYMENT)]);
  if (available < wanted) return problemsAmong([`${available} of ${wanted} CoreDNS replicas are available`]);

  const asked = live.filter(
    ({ state }) => state.resolvesNames !== undefined && state.units[servicesUnitOf(site)]?.healthy,
  );
  const failing = asked.filter(({ state }) => !state.resolvesNames);
  // Another pod network may have policies that keep a host from the pods of other Nodes.
  const counts = site.network.driver === 'builtin' || failing.length === asked.length;
  const message = `the cluster's DNS at ${dnsServiceIp(site)} is unreachable from ${namesOf(failing)}`;
  return passing(problemsAmong([failing.length > 0 && counts && message]));
}

function addonProblems({ site, observed: { addons, api, errors } }: PlanContext): string[] {
  if (!addons || !api) return errors.addons ? [`the add-ons could not be read (${errors.addons})`] : [];
  return addonsOf(site).flatMap((addon) => addonProblem(addon, addons.installed[addon.name]) ?? []);
}
