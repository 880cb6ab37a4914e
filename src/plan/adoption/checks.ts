import type { ForeignCluster } from '../../cluster/adoption.ts';
import { adoptionIn } from '../../cluster/in-progress.ts';
import { allLayersOf } from '../../cluster/host-settings.ts';
import { runsKubeProxy } from '../../cluster/network.ts';
import type { Observed } from '../../cluster/observed.ts';
import type { UnitName } from '../../cluster/units.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { isControlPlane, isEtcd, isLoadBalancer, isNode, isStorage, joinsByScript } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { namesOf } from '../../util/compare.ts';
import { compact } from '../../util/lists.ts';
import { movedBetween } from '../../versions/upgrade-path.ts';
import type { PlanContext } from '../core/context.ts';
import { proxyDaemonSetIn, unmovedOn } from '../core/predecessors.ts';
import type { Refusal } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';
import { etcdProblems } from '../health/etcd.ts';
import { differencesFrom } from './sameness.ts';

const cannotAdopt = ({ message, fix }: Diagnostic): Refusal => ({ code: 'cannot-adopt', message, fix });

/** These come first, since without its keys or with such a version nothing else can be judged. */
export const checkObstacles = ({ foreign }: Observed): Refusal[] => (foreign?.obstacles ?? []).map(cannotAdopt);

/** Why this round of an adoption must not run. */
export function checkAdoption(context: PlanContext): Refusal[] {
  const { observed, record } = context;
  const phase = adoptionIn(record);
  const mismatches = observed.foreign ? mismatchesOf(context, observed.foreign) : [];
  if (mismatches.length > 0) return mismatches.map(cannotAdopt);
  const unhealthy = phase === 'prepare' ? unhealthyPartsOf(context) : [];
  const fix = 'Repair it first. An adoption starts only from a healthy cluster.';
  return [
    ...unhealthy.map((part) => cannotAdopt(new Diagnostic(`the cluster is unhealthy: ${part}`, fix))),
    ...(phase === 'finish' ? [] : changesWithNoWayBack(context).map(noWayBack)),
  ];
}

export function checkConsent({ record, live, allow, site }: PlanContext): Refusal[] {
  const isLeft = adoptionIn(record) !== 'move' && adoptionIn(record) !== 'finish';
  if (!isLeft && live.every(({ state }) => unmovedOn(state).length === 0)) return [];
  const message = `kubeadm runs components of the cluster ${site.name}, and garboard would take them over`;
  return unlessAllowed(
    'adopt',
    allow,
    message,
    'Until garboard adopt --finish, garboard adopt --undo hands them back.',
  );
}

const noWayBack = (what: string): Refusal => ({
  code: 'adoption-open',
  message: `${what} would close the way back to kubeadm`,
  fix: 'Take that out of the site file for now. After garboard adopt --finish, put it back.',
});

const LATER_KEYS = [
  'addons',
  'ingress',
  'monitoring',
  'metricsServer',
  'dashboard',
  'storage',
  'loadBalancer',
  'serve',
  'firewall',
  'openstack',
] as const satisfies (keyof Site)[];
const LATER_HOST_KEYS = ['sysctls', 'modules', 'packages', 'files', 'runtimes', 'staticPods'] as const;

/** What an undo would leave behind, or what kubeadm's components could not live with. */
function changesWithNoWayBack(context: PlanContext): string[] {
  const { site, record, versions, target, departures, live } = context;
  const isNew = (host: SiteHost): boolean =>
    !host.roles.every((role) =>
      record?.hosts.some(({ name, ip, roles }) => name === host.name && ip === host.ip && roles.includes(role)),
    );
  const isOwnKind = (host: SiteHost): boolean =>
    isLoadBalancer(host) || isStorage(host) || joinsByScript(host) || host.disks !== undefined;
  const isBlank = adoptionIn(record) === 'move' ? live.filter(({ state }) => !state.predecessors?.isNoted) : [];
  return [
    ...movedBetween(versions, target).map((component) => `changing ${component} to ${target[component]}`),
    ...departures.map(({ host }) => `removing ${host.name}, or a role of it,`),
    ...site.hosts.filter(isNew).map(({ name }) => `adding ${name}, or a role or an address of it,`),
    ...site.hosts.filter(isOwnKind).map(({ name }) => `the role, disk or way to join of ${name}`),
    ...isBlank.map(({ name }) => `installing ${name} anew`),
    ...LATER_KEYS.filter((key) => site[key]).map((key) => `the key ${key}`),
    ...LATER_HOST_KEYS.filter((key) => allLayersOf(site).some((layer) => layer[key])).map(
      (key) => `the host setting ${key}`,
    ),
    ...compact([site.cloudProvider?.openstack && 'the key cloudProvider.openstack']),
  ];
}

const NEEDED: [(host: SiteHost) => boolean, role: string, UnitName[]][] = [
  [isEtcd, 'etcd', ['etcd']],
  [isControlPlane, 'control-plane', ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler']],
  [isNode, 'worker', ['containerd', 'kubelet']],
];

/** The site file must name the very hosts that the cluster has, in their roles, and keep what makes it this cluster. */
function mismatchesOf(context: PlanContext, foreign: ForeignCluster): Diagnostic[] {
  const { site, observed, live } = context;
  const { api, etcd } = observed;
  const again = 'garboard adopt HOST prints a site file that fits.';
  const roles = live.flatMap((host) =>
    NEEDED.map(([hasRole, role, units]) => {
      const running = units.filter(
        (unit) => foreign.programs[host.name]?.[unit] ?? host.state.predecessors?.units[unit],
      );
      if (hasRole(host) && running.length < units.length)
        return `${host.name} does not run ${units.filter((unit) => !running.includes(unit)).join(', ')}`;
      return (
        !hasRole(host) &&
        running.length > 0 &&
        role !== 'worker' &&
        `${host.name} runs ${running.join(', ')}, and lacks the role ${role}`
      );
    }),
  );
  const nodes = site.hosts.filter(isNode);
  const unlisted = Object.keys(api?.nodes ?? {}).filter((name) => !nodes.some((host) => host.name === name));
  const unknown = api ? nodes.filter(({ name }) => !api.nodes[name]) : [];
  const members = (etcd?.members ?? []).filter(({ ip }) => !site.hosts.some((host) => isEtcd(host) && host.ip === ip));
  const { desiredNumberScheduled: proxies = Infinity } = (proxyDaemonSetIn(api)?.status ?? {}) as Record<
    string,
    number
  >;
  const hosts = compact([
    ...roles,
    unlisted.length > 0 && `the site file lacks the Nodes ${unlisted.join(', ')}`,
    unknown.length > 0 && `the cluster has no Node named ${namesOf(unknown)}`,
    members.length > 0 && `the site file has no etcd host at ${members.map(({ ip }) => ip).join(', ')}`,
    api &&
      runsKubeProxy(site) &&
      !proxyDaemonSetIn(api) &&
      'the cluster has no DaemonSet kube-proxy, so network.proxyMode must be none',
    runsKubeProxy(site) &&
      proxies < Object.keys(api?.nodes ?? {}).length &&
      'the DaemonSet kube-proxy does not run on every Node, so network.proxyMode must be none',
  ]);
  return [...hosts.map((message) => new Diagnostic(message, again)), ...differencesFrom(context, foreign)];
}

function unhealthyPartsOf(context: PlanContext): string[] {
  const { site, observed, live, members } = context;
  const { unreachable, errors, api } = observed;
  return compact([
    ...site.hosts.map(({ name }) => unreachable[name] && `${name} is unreachable: ${unreachable[name].reason}`),
    ...live.flatMap(({ name, state }) =>
      unmovedOn(state).map((unit) => !state.units[unit]?.healthy && `${unit} on ${name} is not healthy`),
    ),
    ...etcdProblems(context).map(({ message }) => message),
    ...members.map(({ name, isLearner }) => isLearner && `the etcd member ${name} is a learner`),
    errors.api && `the API is unreachable (${errors.api})`,
    ...Object.entries(api?.nodes ?? {}).map(([name, { ready }]) => !ready && `the Node ${name} is not Ready`),
  ]);
}
