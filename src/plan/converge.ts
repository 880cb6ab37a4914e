import { isControlPlane, isCore, isNode } from '../cluster/roles.ts';
import { planAwaits, planNodeMarks, planObjects } from './api-steps.ts';
import { isEstablished, type PreparedHost, prepareHost } from './prepare-host.ts';
import type { RoundBuilder, StepId } from './round-builder.ts';
import { type Situation, servesApi } from './situation.ts';
import type { Stage } from './stage.ts';
import { UnitPlanner } from './units.ts';

export interface ConvergeOptions {
  /** Members are about to join. Only core hosts are touched, so that no broken worker delays that. */
  joining: boolean;
  /** No member or host is left to come or go, so the round ends by waiting for a healthy cluster. */
  settled: boolean;
}

/** Brings the hosts that stay to what the stage says, given an etcd that has its quorum. */
export function planConvergence(
  situation: Situation,
  stage: Stage,
  round: RoundBuilder,
  { joining, settled }: ConvergeOptions,
): void {
  const { observed, members } = situation;
  const hosts = situation.live
    .filter((host) => situation.inScope(host) && (!joining || isCore(host)))
    .map((host) => prepareHost(host, stage(host), observed.now, round));
  const units = new UnitPlanner(situation, round, hosts, joining);

  const isVoter = ({ host }: PreparedHost): boolean =>
    members.some(({ name, fate, isLearner }) => name === host.name && fate === 'stays' && !isLearner);
  const finished = hosts
    .filter((prepared) => prepared.host.state.hasEtcdBootstrap && isVoter(prepared))
    .map(({ host }) => planBootstrapRemoval(host.name, round));
  units.plan('etcd', (host) => (isVoter(host) ? [] : undefined));

  // A new API server waits for the last join, since the members decide its flags.
  const hasApiServer = ({ host }: PreparedHost): boolean =>
    isControlPlane(host) && (!joining || isEstablished(host, 'kube-apiserver'));
  units.plan('kube-apiserver', (host) => (hasApiServer(host) ? [...finished, ...units.stepsOf('etcd')] : undefined));
  const ownApiServer = (host: PreparedHost): StepId[] | undefined =>
    hasApiServer(host) ? [units.stepOf('kube-apiserver', host.host.name)] : undefined;
  units.plan('kube-controller-manager', ownApiServer);
  units.plan('kube-scheduler', ownApiServer);
  if (joining) return;

  const apiSteps = units.stepsOf('kube-apiserver');
  const apiIsUp = Object.values(observed.hosts).some(servesApi);
  if (!apiIsUp && apiSteps.length === 0) return;
  const api = apiIsUp ? [] : apiSteps;
  const objects = planObjects(situation, round, api);
  // A balancer that is told of a new API server should find it ready.
  units.plan('garboard-haproxy', ({ host }) => (host.state.units['garboard-haproxy']?.active ? apiSteps : api));
  units.plan('containerd', () => []);
  const images = new Map(
    hosts.map((prepared) => [prepared, planImages(prepared, round, units.stepOf('containerd', prepared.host.name))]),
  );
  units.plan('kubelet', (prepared) => {
    const { name } = prepared.host;
    return [
      ...api,
      objects['node-policy'],
      units.stepOf('garboard-haproxy', name),
      units.stepOf('containerd', name),
      images.get(prepared),
    ];
  });
  const afterKubelet = ({ host }: PreparedHost): StepId[] => [
    ...api,
    objects.access,
    units.stepOf('garboard-haproxy', host.name),
    units.stepOf('kubelet', host.name),
  ];
  units.plan('kube-proxy', afterKubelet);
  units.plan('garboard-routes', afterKubelet);

  const nodes = hosts
    .filter(({ host }) => isNode(host))
    .map((prepared) => {
      const { name } = prepared.host;
      const work = [
        units.stepOf('kubelet', name),
        units.stepOf('garboard-routes', name),
        units.stepOf('containerd', name),
      ];
      return { host: prepared.host, needs: [...api, ...work], disturbed: work.some((step) => step !== undefined) };
    });
  for (const { host, needs } of nodes) planNodeMarks(situation, round, host, needs);
  planAwaits(situation, round, { nodes, settled, dns: objects.dns });
}

export function planBootstrapRemoval(host: string, round: RoundBuilder, after?: StepId): string {
  return round.add({
    verb: 'finish-bootstrap',
    host,
    summary: "remove etcd's one-use bootstrap file",
    action: { kind: 'remove-etcd-bootstrap' },
    needs: [after],
  });
}

function planImages({ host, desired, steps }: PreparedHost, round: RoundBuilder, containerd: StepId): StepId {
  const images = desired.images.filter(({ name }) => !host.state.images?.includes(name));
  if (images.length === 0) return undefined;
  const summary = `load and pin images: ${images.map(({ name }) => name.replace(/.*\//, '')).join(', ')}`;
  return round.add({
    verb: 'images',
    host: host.name,
    summary,
    action: { kind: 'load-images', images },
    needs: [...steps, containerd],
  });
}
