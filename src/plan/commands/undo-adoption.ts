import { FORM_NAMES } from '../../cluster/adoption.ts';
import { adoptionIn } from '../../cluster/in-progress.ts';
import type { Observed } from '../../cluster/observed.ts';
import { SAFETY_BACKUPS } from '../../cluster/paths.ts';
import type { UnitName } from '../../cluster/units.ts';
import { COMPONENTS } from '../../components/index.ts';
import { unitPath } from '../../render/unit-file.ts';
import { isControlPlane, isCore, isNode } from '../../schema/roles.ts';
import { namesOf, same } from '../../util/compare.ts';
import { planUnfence } from '../adoption/daemon-set.ts';
import { checkFixedSettings } from '../checks/fixed-settings.ts';
import { type LiveHost, type PlanContext, type Request, servesApi } from '../core/context.ts';
import { votersOf } from '../core/members.ts';
import { RoundBuilder, type StepId, type StepSpec } from '../core/round-builder.ts';
import { API_PAUSE, type Precondition, type Refusal, type Round } from '../core/step.ts';
import { awaitNodeStep, planDeletions } from '../hosts/api-steps.ts';
import { desiredStateOf } from '../hosts/desired-state.ts';
import { handOverStep } from '../hosts/units.ts';
import { type Phase, planRound, REQUIRE_CLUSTER, refusing } from '../phases.ts';

// Each component goes back by itself, and none needs the API for that but kube-proxy. So an undo also helps where
// garboard's own etcd or API server is what fails.

const PHASES: Phase[] = [
  REQUIRE_CLUSTER,
  refusing(checkUndo),
  { plan: planUndoRecords },
  // Only kubeadm's kubelet runs its static pods.
  { plan: (context, round) => planNodes(context, round, context.live.filter(isCore)) },
  { plan: planMembers },
  { plan: planApiServers },
  { plan: planControllers },
  { plan: (context, round) => planNodes(context, round, context.live) },
  { plan: planProxies },
  { plan: planObjects },
  { plan: planDeparture },
];

export function planUndoRound(request: Request, observed: Observed): Round {
  const states = Object.values(observed.hosts);
  const isKubeadms =
    observed.foreign !== undefined || (!observed.cluster && states.some(({ predecessors }) => predecessors));
  if (isKubeadms) return new RoundBuilder();
  return planRound({ ...request, adopts: true }, observed, PHASES);
}

function checkUndo({ record, site, observed, departures, live, uid }: PlanContext): Refusal[] {
  if (!record || [undefined, 'finish'].includes(adoptionIn(record))) {
    const message = record?.adopted
      ? 'the adoption was finished, so there is no way back'
      : 'this cluster was not adopted';
    return [{ code: 'no-way-back', message, fix: 'Only an adoption that has not been finished can be undone.' }];
  }
  if (adoptionIn(record) === 'move' && observed.now >= (record.wayBackEnds ?? Infinity)) {
    const message = "a certificate of kubeadm's has expired, so its components would not come up";
    return [{ code: 'no-way-back', message, fix: 'The way is forward: garboard adopt --finish' }];
  }
  const absent = [...site.hosts.filter(({ name }) => !observed.hosts[name]), ...departures.map(({ host }) => host)];
  const others = live.filter(
    ({ name, state }) => state.record && (state.record.uid !== uid || state.record.host.name !== name),
  );
  if (absent.length + others.length === 0) return checkFixedSettings(site, record);
  return [
    {
      code: 'hosts-missing',
      message: `an undo needs every host of the cluster, reachable and in the site file, and lacks ${namesOf([...absent, ...others])}`,
      fix: 'Bring them back. If one is gone for good, the way is forward: garboard adopt --finish',
    },
  ];
}

/** A host that garboard has left gets no record again. */
function planUndoRecords({ record, live }: PlanContext, round: RoundBuilder): void {
  if (!record) return;
  const cluster =
    adoptionIn(record) === 'undo' ? record : { ...record, adoption: 'undo' as const, serial: record.serial + 1 };
  for (const { name, state } of live)
    if (state.record?.cluster && !same(state.record.cluster, cluster))
      round.add({
        verb: 'record',
        host: name,
        summary: 'record the undo of the adoption',
        action: { kind: 'write-record', record: { ...state.record, cluster }, keys: 'leave' },
      });
}

/** Undefined if the predecessor is back and healthy. */
function handBackStep(
  context: PlanContext,
  host: LiveHost,
  unit: UnitName,
  check?: Precondition,
): StepSpec | undefined {
  const { name, state } = host;
  const predecessor = state.predecessors?.units[unit];
  if (!predecessor || !state.predecessors?.isNoted) return undefined;
  const { form, inPlace, active } = predecessor;
  if (inPlace && active && !state.files[unitPath(unit)]) {
    const action = { kind: 'await-predecessor', unit, form } as const;
    const summary = `wait for kubeadm's ${unit} to be healthy`;
    return state.units[unit]?.healthy ? undefined : { verb: `await:${unit}`, host: name, summary, action };
  }
  const paths = desiredStateOf(context)(host).units.find((each) => each.name === unit)?.ownInputs ?? [];
  return {
    verb: `hand-back:${unit}`,
    host: name,
    summary: `hand ${unit} back to kubeadm's ${FORM_NAMES[form]}`,
    action: { kind: 'restore-predecessor', unit, form, paths },
    check,
  };
}

function planNodes(context: PlanContext, round: RoundBuilder, hosts: LiveHost[]): void {
  const steps = hosts.filter(isNode).flatMap((host) => {
    const own = (['containerd', 'kubelet'] as const).flatMap((unit) => handBackStep(context, host, unit) ?? []);
    return own.length > 0 && context.observed.api ? [...own, awaitNodeStep(host.name, undefined, [])] : own;
  });
  round.addInOrder(steps);
}

/** What is down goes back at once, since members wait for each other. What serves then goes one at a time. */
function planInTurn(
  round: RoundBuilder,
  hosts: LiveHost[],
  unit: UnitName,
  stepsOf: (host: LiveHost) => (StepSpec | undefined)[],
): void {
  const serves = ({ state }: LiveHost): boolean => state.units[unit]?.healthy === true;
  const first: StepId[] = hosts.filter((host) => !serves(host)).map((host) => round.addInOrder(stepsOf(host)));
  round.barrier(first.filter(Boolean));
  round.addInOrder(hosts.filter(serves).flatMap(stepsOf));
}

function planMembers(context: PlanContext, round: RoundBuilder): void {
  const voters = votersOf(context.members);
  const leads = ({ state }: LiveHost): number => Number(state.etcdData?.memberId === context.observed.etcd?.leaderId);
  const hosts = context.live.toSorted((a, b) => leads(a) - leads(b));
  planInTurn(round, hosts, 'etcd', (host) => {
    const step = handBackStep(context, host, 'etcd', { kind: 'can-stop-member', host: host.name });
    const member = voters.find(({ name }) => name === host.name);
    if (step?.check && voters.length === 1)
      round.warnings.push(`${API_PAUSE} while the only etcd member, on ${host.name}, goes back.`);
    return [step?.check && member?.healthy ? handOverStep(context, voters, member) : undefined, step];
  });
}

function planApiServers(context: PlanContext, round: RoundBuilder): void {
  const hosts = context.live.filter(isControlPlane);
  planInTurn(round, hosts, 'kube-apiserver', (host) => {
    const step = handBackStep(context, host, 'kube-apiserver', { kind: 'can-stop-api-server', host: host.name });
    if (step && hosts.length === 1 && servesApi(host.state))
      round.warnings.push(`${API_PAUSE} while the only API server, on ${host.name}, goes back.`);
    return [step];
  });
}

function planControllers(context: PlanContext, round: RoundBuilder): void {
  const units = ['kube-controller-manager', 'kube-scheduler'] as const;
  round.addInOrder(units.flatMap((unit) => context.live.map((host) => handBackStep(context, host, unit))));
}

function planProxies(context: PlanContext, round: RoundBuilder): void {
  const nodes = context.live.filter(isNode);
  // What is left of kube-proxy and the objects shows only once the API answers.
  if (!context.observed.api) for (const { name } of nodes.slice(0, 1)) round.add(awaitNodeStep(name, undefined, []));
  else round.addInOrder(nodes.map((host) => handBackStep(context, host, 'kube-proxy')));
}

function planObjects(context: PlanContext, round: RoundBuilder): void {
  planUnfence(context, round);
  const own = COMPONENTS.flatMap(({ objects = [] }) => objects);
  planDeletions(context.observed, round, own, (key) => `delete ${key}`);
}

/** The hosts with the keys go last, so that a rerun has them for as long as any record is left. */
function planDeparture({ live, observed: { rememberedUid }, uid }: PlanContext, round: RoundBuilder): void {
  const hosts = live.filter(({ state }) => state.record);
  const rank = (host: LiveHost): number => Number(isCore(host)) + Number(isControlPlane(host));
  if (hosts.some(({ state }) => state.safetyBackups?.length))
    round.warnings.push(
      `The backups in ${SAFETY_BACKUPS} stay, and hold the cluster's keys. The packages that garboard installed stay too.`,
    );
  let before: StepId[] = [
    round.addInOrder([
      rememberedUid === uid && {
        verb: 'archive-state',
        host: null,
        summary: "archive the cluster's local state",
        action: { kind: 'archive-local-state', uid },
      },
    ]),
  ];
  for (const tier of [0, 1, 2]) {
    const summary = "remove garboard from the host, and put kubeadm's files back";
    const own = hosts
      .filter((host) => rank(host) === tier)
      .map(({ name }) =>
        round.add({ verb: 'leave', host: name, summary, action: { kind: 'leave-to-predecessors' } }, before),
      );
    before = [...before, ...own];
  }
}
