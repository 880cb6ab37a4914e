import { adoptionIn, upgradingFrom } from '../../cluster/in-progress.ts';
import { componentsWith } from '../../desired/units.ts';
import { isControlPlane, isCore } from '../../schema/roles.ts';
import { isRestoring, type PlanContext, servesApi } from '../core/context.ts';
import type { RoundBuilder, StepId } from '../core/round-builder.ts';
import { lacksPodNetwork } from '../objects/addons.ts';
import { managesDns } from '../objects/dns.ts';
import { awaitDnsStep, lacksDnsReplicas, objectPlanner } from './api-steps.ts';
import { planHostSettings } from './host-settings.ts';
import { planDepartingFirewalls } from './host-setup.ts';
import { planNodes } from './node-roll.ts';
import { checkPolicyConsent } from './policy-consent.ts';
import { type PreparedHost, prepareHost } from './prepare-host.ts';
import { planSpentEntries } from './script-hosts.ts';
import { planRelayRestarts, planServices } from './services.ts';
import { isEstablished } from './unit-work.ts';
import { UnitPlanner } from './units.ts';

const CONTROLLERS = componentsWith('controller');

export interface ConvergeOptions {
  /** Members are about to join. Only core hosts are touched, so that no broken worker delays that. */
  joining: boolean;
  /** No member or host is left to come or go, so the round ends by waiting for a healthy cluster. */
  settled: boolean;
}

/** Brings the hosts that stay to their desired state, given an etcd that has its quorum. */
export function planConvergence(
  context: PlanContext,
  round: RoundBuilder,
  { joining, settled }: ConvergeOptions,
): void {
  const { observed, members } = context;
  checkPolicyConsent(context, round);
  const hosts = context.live
    .filter((host) => context.inScope(host) && (!joining || isCore(host)))
    .map((host) => prepareHost(host, context, round));
  // While members join, the hosts in service wait, as their units' restarts do.
  planHostSettings(context, round, joining ? hosts.filter(({ host }) => !isEstablished(host, 'etcd')) : hosts);
  planDepartingFirewalls(context, round);
  const units = new UnitPlanner(context, round, hosts, joining);

  const isVoter = ({ host }: PreparedHost): boolean =>
    members.some(({ name, fate, isLearner }) => name === host.name && fate === 'stays' && !isLearner);
  const finished = hosts
    .filter((prepared) => prepared.host.state.hasEtcdBootstrap && isVoter(prepared))
    .map(({ host }) => planBootstrapRemoval(host.name, round));
  units.plan('etcd', (host) => (isVoter(host) ? [] : undefined));

  // A new API server waits for the last join, since the members decide its flags.
  const startsEarly = (prepared: PreparedHost): boolean =>
    isRestoring(context) ? isVoter(prepared) : isEstablished(prepared.host, 'kube-apiserver');
  const hasApiServer = (prepared: PreparedHost): boolean =>
    isControlPlane(prepared.host) && (!joining || startsEarly(prepared));
  units.plan('kube-apiserver', (host) => (hasApiServer(host) ? [...finished, ...units.stepsOf('etcd')] : undefined));
  // The controllers exit without it, and its restart, as for a new address, may be waiting for a join.
  const ownApiServer = (prepared: PreparedHost): StepId[] | undefined => {
    const step = units.stepOf('kube-apiserver', prepared.host.name);
    return hasApiServer(prepared) && (step || servesApi(prepared.host.state)) ? [step] : undefined;
  };
  for (const { unit } of CONTROLLERS) units.plan(unit.name, ownApiServer);
  if (joining) return;

  const apiSteps = units.stepsOf('kube-apiserver');
  const apiIsUp = Object.values(observed.hosts).some(servesApi);
  const isAdopting = adoptionIn(context.record) !== undefined;
  // Only the API tells which Nodes still have kubeadm's kube-proxy.
  if ((!apiIsUp && apiSteps.length === 0) || (isAdopting && !observed.api)) return;
  const api = apiIsUp ? [] : apiSteps;
  const planGroup = objectPlanner(context, round);
  const [access, nodePolicy] = [planGroup('access', api), isAdopting ? undefined : planGroup('node-policy', api)];
  planGroup('runtimes', api);
  const steps = { api, apiServers: apiSteps, access };
  planServices(context, round, units, steps);
  const controllers = units.stepsOf('kube-controller-manager');
  const needs = { ...steps, nodePolicy, controllers, services: units, settled };
  const { ready, images } = planNodes(context, round, hosts, needs);
  // Pods of a new CoreDNS could land on any Node, and none can pull its image.
  const awaitsImages = upgradingFrom(context.record) ?? context.record?.adopted;
  const dns = managesDns(context) ? planGroup('dns', awaitsImages ? [...api, ...images] : api) : undefined;
  const isDue = dns ? !isRestoring(context) : settled && lacksDnsReplicas(context);
  if (isDue && !lacksPodNetwork(context)) round.addInOrder([awaitDnsStep(context, null, [dns, ...ready])]);
  planRelayRestarts(context, round, units);
  if (context.site.serve) planSpentEntries(context, round);
}

export function planBootstrapRemoval(host: string, round: RoundBuilder, after?: StepId): string {
  return round.add({
    verb: 'finish-bootstrap',
    host,
    summary: "remove etcd's single-use bootstrap file",
    action: { kind: 'remove-etcd-bootstrap' },
    needs: [after],
  });
}
