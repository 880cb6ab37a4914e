import type { CredentialVerdict, HostState } from '../../cluster/observed.ts';
import type { UnitName } from '../../cluster/units.ts';
import { unitNamed } from '../../desired/units.ts';
import { isNode } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { DAY_MS, isoTime } from '../../util/time.ts';
import { compareVersions } from '../../versions/upgrade-path.ts';
import { hasExpired } from '../checks/cluster-checks.ts';
import { isOurs, type LiveHost, missedRestore, type PlanContext } from '../core/context.ts';
import { desiredStateOf } from '../hosts/desired-state.ts';
import { renewalTimeOf } from '../hosts/prepare-host.ts';
import { backupProblem } from './backups.ts';
import { type HealthProblem, passing, problemsAmong } from './problem.ts';

export type UnitCondition = 'healthy' | 'unhealthy' | 'stopped' | 'missing';

export const unitConditionsOf = (context: PlanContext, host: LiveHost): [UnitName, UnitCondition][] =>
  desiredStateOf(context)(host)
    .units.filter(({ name }) => !isYetToCome(context, host, name))
    .map(({ name }) => [name, conditionOf(host.state, name)]);

export const unitsYetToCome = (context: PlanContext, host: LiveHost): UnitName[] =>
  desiredStateOf(context)(host).units.flatMap(({ name }) => (isYetToCome(context, host, name) ? name : []));

function isYetToCome({ site, record }: PlanContext, { state }: LiveHost, unit: UnitName): boolean {
  if (state.units[unit] || !record) return false;
  const since = unitNamed(unit).since?.(site, state.facts);
  return since !== undefined && compareVersions(record.garboard, since) < 0;
}

function conditionOf(state: HostState, name: UnitName): UnitCondition {
  const unit = state.units[name];
  if (!unit) return 'missing';
  return unit.healthy ? 'healthy' : unit.active ? 'unhealthy' : 'stopped';
}

export function hostProblems(context: PlanContext, host: LiveHost): HealthProblem[] {
  const { observed, record } = context;
  const { name, state } = host;
  if (!isOurs(context, state))
    return problemsAmong([`${name} ${state.record ? 'belongs to another cluster' : 'has not joined the cluster'}`]);
  if (missedRestore(record, name, state))
    return problemsAmong([
      `${name} still has the cluster's state from before a restore: apply stops it, and joins it to the cluster again`,
    ]);

  const problems = problemsAmong([
    backupProblem(context, host),
    ...unitConditionsOf(context, host).map(
      ([unit, condition]) =>
        condition !== 'healthy' && `${unit} on ${name} is ${state.units[unit]?.hung ? 'hung' : condition}`,
    ),
    !hasExpired(context) && certificateProblem(context, host),
    ...Object.entries(state.units).map(
      ([unit, { shownUntil = Number.POSITIVE_INFINITY } = {}]) =>
        shownUntil < renewalTimeOf(context) &&
        `${unit} on ${name} still shows a certificate that ends at ${isoTime(shownUntil)}: apply restarts it`,
    ),
  ]);
  const [rejected, unanswered] = [credentialsOn(state, 'rejected'), credentialsOn(state, 'unanswered')];
  // These have a better explanation if anything else is wrong.
  const isOtherwiseHealthy = observed.api && problems.length === 0;
  return [
    ...problems,
    ...passing(
      problemsAmong([
        rejected && `the API rejects the credentials of ${name}: ${rejected}`,
        isOtherwiseHealthy && unanswered && `${name} cannot reach the API with ${unanswered}`,
      ]),
    ),
  ];
}

export const credentialsOn = ({ credentials = {}, files }: HostState, verdict: CredentialVerdict): string =>
  Object.keys(credentials)
    .filter((path) => files[path] && credentials[path] === verdict)
    .sort()
    .join(', ');

export function nodeProblems({ observed: { api } }: PlanContext, host: SiteHost): HealthProblem[] {
  const node = api?.nodes[host.name];
  return [
    ...problemsAmong([
      api && isNode(host) && !node?.ready && `the Node ${host.name} is ${node ? 'not Ready' : 'not registered'}`,
    ]),
    ...passing(
      problemsAmong([
        node?.ready &&
          node.pressures &&
          `the Node ${host.name} has ${node.pressures.join(' and ')}, so it evicts pods and turns new ones away`,
      ]),
    ),
  ];
}

function certificateProblem(context: PlanContext, { name, state }: LiveHost): string | undefined {
  const { now } = context.observed;
  let soonest = { path: '', expires: renewalTimeOf(context) };
  for (const path in state.files) {
    const expires = state.files[path]?.expires;
    if (expires && expires < soonest.expires) soonest = { path, expires };
  }
  if (!soonest.path) return undefined;
  const daysLeft = Math.floor((soonest.expires - now) / DAY_MS);
  return `${soonest.path} on ${name} ${daysLeft < 0 ? 'has expired' : `expires in ${daysLeft} days`}: apply renews it`;
}
