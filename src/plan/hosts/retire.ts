import type { LayeredHost } from '../../cluster/node-layers.ts';
import { UNIT_NAMES } from '../../desired/units.ts';
import { isControlPlane, isEtcd, isNode } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { indexByName } from '../../util/lists.ts';
import { count } from '../../util/words.ts';
import { type Departure, holdsOurData, type PlanContext, servesApi } from '../core/context.ts';
import { consentOf, guardPods, POD_DATA_WAIVER } from '../core/pod-data.ts';
import type { RoundBuilder, StepSpec } from '../core/round-builder.ts';
import type { Action, Refusal, Round } from '../core/step.ts';
import { checkOnlyCopies } from '../storage/checks.ts';
import { poolAwaiting } from '../storage/pool.ts';
import { planSurplusObjects } from './api-steps.ts';
import { departingBackupSteps } from './departing-backups.ts';
import { desiredStateOf, runsCurrentFiles } from './desired-state.ts';
import { bareDrainSteps } from './out-of-service.ts';

const leavesNodes = ({ host, remains }: Departure): boolean => isNode(host) && !(remains && isNode(remains));

/** Whether nothing is left of the host or role, so that the record may forget it. */
export function isRetired(context: PlanContext, departure: Departure): boolean {
  const { host, remains, state, lostRoles } = departure;
  const { etcd, api } = context.observed;
  if (!etcd || !api || !context.inScope(host)) return false;
  if (context.members.some(({ name, fate }) => name === host.name && fate === 'leaves')) return false;
  if (leavesNodes(departure) && api.nodes[host.name]) return false;
  if (poolAwaiting(context, host.name) || checkOnlyCopies(context, [departure]).length > 0) return false;
  if (!remains) return !state;
  return (
    state !== undefined &&
    !surplusOf(context, departure.host) &&
    !(lostRoles.includes('etcd') && holdsOurData(context, state))
  );
}

/** The last control-plane host that works also has the hosts' last copy of the keys. */
export function checkApiSuccessor({ site, observed }: PlanContext, departures: Departure[]): Refusal | undefined {
  const leaving = departures.filter(({ lostRoles }) => lostRoles.includes('control-plane'));
  const staying = site.hosts.filter(isControlPlane);
  if (leaving.length === 0 || staying.some(({ name }) => servesApi(observed.hosts[name]))) return undefined;
  return {
    code: 'last-api-server',
    message: `${namesOf(leaving.map(({ host }) => host))} cannot leave the control plane while no API server runs on ${namesOf(staying)}`,
    fix: 'Check those hosts and their addresses, and include them in --limit if you use it.',
  };
}

/** A Node that lists its own ways to the API would go on using one that is gone. */
export function checkJoinAddresses({ site }: PlanContext, departures: Departure[]): Refusal | undefined {
  const isGone = ({ host, lostRoles }: Departure): boolean =>
    lostRoles.includes('control-plane') && !site.hosts.some(({ ip }) => ip === host.ip);
  for (const { host } of departures.filter(isGone)) {
    const users = site.hosts.filter(({ joinAddresses }) => joinAddresses?.includes(host.ip));
    if (users.length === 0) continue;
    const message = `${host.name} cannot leave while ${host.ip} is in the joinAddresses of ${namesOf(users)}`;
    return { code: 'join-address-in-use', message, fix: 'Remove that address from joinAddresses on those hosts.' };
  }
  return undefined;
}

/** One Node at a time, so that disruption budgets see each move. */
export function drainSteps(context: PlanContext, round: Round, departures: Departure[]): StepSpec[] {
  const nodes = context.observed.api?.nodes ?? {};
  const toDrain = departures.filter(
    (departure) =>
      leavesNodes(departure) &&
      departure.state &&
      nodes[departure.host.name]?.ready &&
      !nodes[departure.host.name]?.drained,
  );
  return toDrain.flatMap(({ host, waiver }) => {
    // It has left the site file, so its own keys are the record's.
    const { group, hooks } = (host.settings ?? {}) as LayeredHost;
    const steps = bareDrainSteps(context, round, { name: host.name, group, hooks });
    return steps.map((spec) => ({ ...spec, allow: [waiver, ...(spec.allow ?? [])] }));
  });
}

/** For hosts that have left etcd: delete the Node, and take off the host what it no longer needs. */
export function planRetirement(context: PlanContext, round: RoundBuilder, departure: Departure): void {
  const { remains, state, waiver } = departure;
  const step = { host: departure.host.name, allow: [waiver] };
  const hasData = state !== undefined && holdsOurData(context, state);
  const surplus = surplusOf(context, departure.host);
  const check = departure.lostRoles.includes('control-plane')
    ? ({ kind: 'can-stop-api-server', host: step.host } as const)
    : undefined;
  round.addInOrder([
    leavesNodes(departure) && deleteNodeStep(context, round, departure),
    ...departingBackupSteps(context, round, departure),
    !remains &&
      state && {
        ...step,
        verb: 'clean',
        summary: `remove garboard and the cluster's keys from the host${hasData ? `, and move its etcd data aside in ${context.site.etcd.dataDir}` : ''}`,
        action: { kind: 'clean-host', etcdData: hasData ? 'set-aside' : 'leave', deletes: 'safety-backups' },
        check,
      },
    remains &&
      hasData &&
      !isEtcd(remains) && {
        ...step,
        verb: 'set-aside',
        summary: `stop etcd, and move its data aside in ${context.site.etcd.dataDir}`,
        action: { kind: 'set-aside-etcd-data' },
      },
    surplus && { ...step, ...pruneStep(step.host, surplus), check },
  ]);
}

/** A Node that could not be drained still has its pods. Those of a dead host are out of reach already. */
function deleteNodeStep(context: PlanContext, round: Round, { host, state, waiver }: Departure): StepSpec | undefined {
  const node = context.observed.api?.nodes[host.name];
  if (!node) return undefined;
  const spec = { verb: 'delete-node', host: host.name, summary: 'delete the Node' };
  if (state && (node.ready || node.drained)) return { ...spec, allow: [waiver], action: { kind: 'delete-node' } };
  const isGone = !state && !node.ready;
  const asked = isGone ? { ...context, allow: [POD_DATA_WAIVER] } : context;
  const waivers = guardPods(asked, round, `removing ${host.name}`, (pod) => pod.node === host.name);
  const action = { kind: 'delete-node', consent: consentOf(asked) } as const;
  return { ...spec, allow: [waiver, ...(isGone ? [] : waivers)], action };
}

/** Takes away what the hosts that stay no longer need, such as the binaries from before an upgrade. */
export function planSurplus(context: PlanContext, round: RoundBuilder): void {
  const { live, departures, inScope } = context;
  const departing = new Set(departures.map(({ host }) => host.name));
  for (const host of live.filter((each) => inScope(each) && !departing.has(each.name))) {
    const surplus = surplusOf(context, host);
    // A unit that has yet to restart still runs, and may go back to, what it had.
    if (surplus && runsCurrentFiles(context, host)) round.add(pruneStep(host.name, surplus));
  }
  planSurplusObjects(context, round);
}

function pruneStep(host: string, action: Extract<Action, { kind: 'prune' }>): StepSpec {
  return {
    verb: 'prune',
    host,
    summary: `remove ${[...action.units, count(action.paths.length, 'file')].join(', ')}`,
    action,
  };
}

function surplusOf(context: PlanContext, host: { name: string }): Extract<Action, { kind: 'prune' }> | undefined {
  const live = indexByName(context.live).get(host.name);
  if (!live) return undefined;
  const desired = desiredStateOf(context)(live);
  const units = UNIT_NAMES.filter(
    (name) => live.state.units[name] && !desired.units.some((unit) => unit.name === name),
  );
  const paths = Object.keys(live.state.files).filter(
    (path) => !desired.files.has(path) && !live.state.settings?.files[path],
  );
  return units.length + paths.length > 0 ? { kind: 'prune', units, paths } : undefined;
}
