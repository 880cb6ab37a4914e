import { namesOf } from '../cluster/compare.ts';
import { isControlPlane, isEtcd, isNode } from '../cluster/roles.ts';
import { UNIT_NAMES } from '../cluster/units.ts';
import { bareDrainDraft } from './out-of-service.ts';
import { consentOf, guardPods, POD_DATA_WAIVER } from './pod-data.ts';
import type { RoundBuilder, StepDraft } from './round-builder.ts';
import { type Departure, holdsOurData, servesApi, type Situation } from './situation.ts';
import type { Stage } from './stage.ts';
import type { Action, Refusal, Round } from './step.ts';
import { checkOnlyCopies } from './storage/checks.ts';
import { poolAwaiting } from './storage/pool.ts';
import { count } from './words.ts';

const leavesNodes = ({ host, remains }: Departure): boolean => isNode(host) && !(remains && isNode(remains));

/** Whether nothing is left of the host or role, so that the record may forget it. */
export function isRetired(situation: Situation, stage: Stage, departure: Departure): boolean {
  const { host, remains, state, lostRoles } = departure;
  const { etcd, api } = situation.observed;
  if (!etcd || !api || !situation.inScope(host)) return false;
  if (situation.members.some(({ name, fate }) => name === host.name && fate === 'leaves')) return false;
  if (leavesNodes(departure) && api.nodes[host.name]) return false;
  if (poolAwaiting(situation, host.name) || checkOnlyCopies(situation, [departure]).length > 0) return false;
  if (!remains) return !state;
  return (
    state !== undefined &&
    !surplusOf(situation, stage, departure.host) &&
    !(lostRoles.includes('etcd') && holdsOurData(situation, state))
  );
}

/** The last control-plane host that works also has the hosts' last copy of the keys. */
export function checkApiSuccessor({ site, observed }: Situation, departures: Departure[]): Refusal | undefined {
  const leaving = departures.filter(({ lostRoles }) => lostRoles.includes('control-plane'));
  const staying = site.hosts.filter(isControlPlane);
  if (leaving.length === 0 || staying.some(({ name }) => servesApi(observed.hosts[name]))) return undefined;
  return {
    code: 'last-api-server',
    message: `${namesOf(leaving.map(({ host }) => host))} cannot leave the control plane while no API server runs on ${namesOf(staying)}`,
    fix: 'Check those hosts and their addresses, and leave them in any --limit.',
  };
}

/** A Node that lists its own ways to the API would go on using one that is gone. */
export function checkJoinAddresses({ site }: Situation, departures: Departure[]): Refusal | undefined {
  const isGone = ({ host, lostRoles }: Departure): boolean =>
    lostRoles.includes('control-plane') && !site.hosts.some(({ ip }) => ip === host.ip);
  for (const { host } of departures.filter(isGone)) {
    const users = site.hosts.filter(({ joinAddresses }) => joinAddresses?.includes(host.ip));
    if (users.length === 0) continue;
    const message = `${host.name} cannot leave while ${host.ip} is in the joinAddresses of ${namesOf(users)}`;
    return { code: 'join-address-in-use', message, fix: 'Take that address out of those lists.' };
  }
  return undefined;
}

/** One Node at a time, so that disruption budgets see each move. */
export function drainDrafts(situation: Situation, round: Round, departures: Departure[]): StepDraft[] {
  const nodes = situation.observed.api?.nodes ?? {};
  const toDrain = departures.filter(
    (departure) =>
      leavesNodes(departure) &&
      departure.state &&
      nodes[departure.host.name]?.ready &&
      !nodes[departure.host.name]?.drained,
  );
  return toDrain.map(({ host, waiver }) => {
    const draft = bareDrainDraft(situation, round, host.name);
    return { ...draft, allow: [waiver, ...(draft.allow ?? [])] };
  });
}

/** For hosts that have left etcd: delete the Node, and take off the host what it no longer needs. */
export function planRetirement(situation: Situation, stage: Stage, round: RoundBuilder, departure: Departure): void {
  const { remains, state, waiver } = departure;
  const step = { host: departure.host.name, allow: [waiver] };
  const hasData = state !== undefined && holdsOurData(situation, state);
  const surplus = surplusOf(situation, stage, departure.host);
  const check = departure.lostRoles.includes('control-plane')
    ? ({ kind: 'can-stop-api-server', host: step.host } as const)
    : undefined;
  round.addInOrder([
    leavesNodes(departure) && deleteNodeDraft(situation, round, departure),
    !remains &&
      state && {
        ...step,
        verb: 'clean',
        summary: `take garboard and the cluster's keys off the host${hasData ? `, and move its data aside in ${situation.site.etcd.dataDir}` : ''}`,
        action: { kind: 'clean-host', etcdData: hasData ? 'set-aside' : 'leave', deletes: 'safety-backups' },
        check,
      },
    remains &&
      hasData &&
      !isEtcd(remains) && {
        ...step,
        verb: 'set-aside',
        summary: `stop etcd, and move its data aside in ${situation.site.etcd.dataDir}`,
        action: { kind: 'set-aside-etcd-data' },
      },
    surplus && { ...step, ...pruneDraft(step.host, surplus), check },
  ]);
}

/** A Node that could not be drained still has its pods. Those of a dead host are out of reach already. */
function deleteNodeDraft(
  situation: Situation,
  round: Round,
  { host, state, waiver }: Departure,
): StepDraft | undefined {
  const node = situation.observed.api?.nodes[host.name];
  if (!node) return undefined;
  const draft = { verb: 'delete-node', host: host.name, summary: 'delete the Node' };
  if (state && (node.ready || node.drained)) return { ...draft, allow: [waiver], action: { kind: 'delete-node' } };
  const isGone = !state && !node.ready;
  const asked = isGone ? { ...situation, allow: [POD_DATA_WAIVER] } : situation;
  const waivers = guardPods(asked, round, `removing ${host.name}`, (pod) => pod.node === host.name);
  const action = { kind: 'delete-node', consent: consentOf(asked) } as const;
  return { ...draft, allow: [waiver, ...(isGone ? [] : waivers)], action };
}

/** Takes away what the hosts that stay no longer need, such as the binaries from before an upgrade. */
export function planSurplus(situation: Situation, stage: Stage, round: RoundBuilder): void {
  const { live, departures, inScope } = situation;
  for (const host of live.filter((each) => inScope(each) && !departures.some(({ host }) => host.name === each.name))) {
    const surplus = surplusOf(situation, stage, host);
    // A unit that has yet to restart still runs, and may go back to, what it had.
    const isCurrent = stage(host).units.every(({ name, digest }) => host.state.units[name]?.healthyWith === digest);
    if (surplus && isCurrent) round.add(pruneDraft(host.name, surplus));
  }
}

function pruneDraft(host: string, action: Extract<Action, { kind: 'prune' }>): StepDraft {
  return {
    verb: 'prune',
    host,
    summary: `remove ${[...action.units, count(action.paths.length, 'file')].join(', ')}`,
    action,
  };
}

function surplusOf(
  situation: Situation,
  stage: Stage,
  host: { name: string },
): Extract<Action, { kind: 'prune' }> | undefined {
  const live = situation.live.find(({ name }) => name === host.name);
  if (!live) return undefined;
  const desired = stage(live);
  const units = UNIT_NAMES.filter(
    (name) => live.state.units[name] && !desired.units.some((unit) => unit.name === name),
  );
  const paths = Object.keys(live.state.files).filter((path) => !desired.files.has(path));
  return units.length + paths.length > 0 ? { kind: 'prune', units, paths } : undefined;
}
