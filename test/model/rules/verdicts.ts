import type { UnitName } from '../../../src/cluster/units.ts';
import type { Refusal } from '../../../src/plan/core/step.ts';
import type { Plan } from '../../../src/plan/forecast.ts';
import type { Role } from '../../../src/schema/roles.ts';
import type { ComponentName, Site, SiteHost } from '../../../src/schema/site.ts';
import type { Software } from '../../../src/versions/software.ts';
import { addonDifferences } from '../addons/verdicts.ts';
import type { Datacenter } from '../datacenter.ts';
import { answers, unitsOf } from '../machine.ts';
import type { Result, Scenario } from '../scenario.ts';

const NODE_UNITS: UnitName[] = ['garboard-haproxy', 'containerd', 'kubelet', 'kube-proxy', 'garboard-routes'];
const UNITS: Record<Role, UnitName[]> = {
  etcd: ['etcd', 'garboard-health'],
  lb: ['garboard-lb', 'garboard-vip'],
  'control-plane': [
    'kube-apiserver',
    'kube-controller-manager',
    'kube-scheduler',
    'garboard-health',
    'garboard-api-health',
    ...NODE_UNITS,
  ],
  worker: NODE_UNITS,
  nfs: ['garboard-nfs'],
  glusterfs: ['garboard-glusterfs'],
  'glusterfs-registry': ['garboard-glusterfs'],
};
const TAKES_ARGS: [UnitName, ComponentName][] = [
  ['etcd', 'etcd'],
  ['kube-apiserver', 'apiServer'],
  ['kubelet', 'kubelet'],
];

const has = (role: Role) => (host: SiteHost) => host.roles.includes(role);
const sorted = (names: string[]): string => [...new Set(names)].sort().join();

function unitsFor(site: Site, host: SiteHost): UnitName[] {
  const units = host.roles
    .flatMap((role) =>
      UNITS[role].map((unit) =>
        unit === 'garboard-routes' && site.network.driver !== 'builtin' ? 'garboard-rules' : unit,
      ),
    )
    .filter((unit) => unit !== 'kube-proxy' || site.network.proxyMode !== 'none');
  if (site.etcd.frontend && host.roles.includes('etcd')) units.push('garboard-etcd-health');
  if (units.includes('kubelet') && site.hosts.some(({ roles }) => roles.join().includes('glusterfs')))
    units.push('garboard-mounts');
  if (site.storage?.local && host.roles.includes('control-plane')) units.push('garboard-volumes');
  if (host.roles.some((role) => role !== 'lb')) units.push('garboard-upkeep');
  if (site.firewall) units.push('garboard-firewall');
  const isGuarded =
    site.firewall || /nfs|gluster/.test(host.roles.join()) || (site.monitoring && units.includes('etcd'));
  if (isGuarded && !units.includes('kubelet')) units.push('garboard-rules');
  if (site.trustedCas.length > 0) units.push('garboard-trust');
  if (site.names.domain || site.names.entries.length > 0 || host.domain || host.externalIp)
    units.push('garboard-names');
  if (site.backup?.enabled !== false && host.roles.includes('control-plane')) units.push('garboard-backup');
  if (site.monitoring && units.includes('kubelet')) units.push('garboard-facts', 'garboard-metrics');
  if (site.monitoring && host.roles.includes('etcd')) units.push('garboard-metrics');
  if (site.loadBalancer && host.roles.includes('control-plane')) units.push('garboard-allocator');
  if (site.loadBalancer && units.includes('kubelet') && [undefined, host.group].includes(site.loadBalancer.group))
    units.push('garboard-vrrp', 'garboard-speaker');
  if (host.join === 'script') units.push('garboard-agent');
  if (host.roles.includes('control-plane') && (site.serve || site.hosts.some(({ join }) => join === 'script')))
    units.push('garboard-serve');
  return site.healthCheck.enabled ? units : units.filter((unit) => unit !== 'garboard-health');
}

/** How the machines differ from the site file, judged without the planner. Dead hosts excuse only what they hold up. */
export function differences({ datacenter, site }: Scenario): string[] {
  const { etcd, api } = datacenter;
  const found = addonDifferences(api, site);
  const alive = site.hosts.filter(({ name }) => answers(datacenter.machine(name)));
  const etcdHosts = site.hosts.filter(has('etcd'));
  const isWhole = etcdHosts.every((host) => alive.includes(host));
  const hasApi = alive.some(has('control-plane'));
  if (!etcd.leaderId) found.push('etcd has no quorum');
  if (etcd.alarms.length > 0) found.push(`etcd has the alarm ${etcd.alarms.join()}`);
  if (new Set([...etcd.connected.keys()].map(({ data }) => data?.altered)).size > 1)
    found.push("etcd's members differ");
  // Nothing leaves while no API server can be told to do without it.
  if (etcd.members.some(({ ip, isLearner }) => isLearner || (hasApi && !etcdHosts.some((host) => host.ip === ip))))
    found.push('etcd has a learner, or a member that the file lacks');
  if (isWhole && !etcdHosts.every(({ ip }) => [...etcd.connected.values()].some((member) => member.ip === ip)))
    found.push('etcd lacks a member');
  for (const name in api.nodes)
    if (
      !site.hosts.some(
        (host) =>
          host.name === name &&
          host.roles.some((role) =>
            UNITS[role]
              .map((unit) =>
                unit === 'garboard-routes' && site.network.driver !== 'builtin' ? 'garboard-rules' : unit,
              )
              .includes('kubelet'),
          ),
      )
    )
      found.push(`the Node ${name} is left`);
  const abandoned = alive.flatMap(({ name }) => datacenter.machine(name).record?.cluster?.abandoned ?? []);
  for (const { label, record, keys } of datacenter.machines)
    if (hasApi && (record ?? keys) && ![...site.hosts, ...abandoned].some(({ name }) => name === label))
      found.push(`${label} was neither cleaned nor noted as abandoned`);

  // A dead host that missed a restore is out of the load balancers, and one that died since is still in.
  const optional = datacenter.clusters.length > 1 ? site.hosts.filter((host) => !alive.includes(host)) : [];
  const required = (ips: string[]) => sorted(ips.filter((ip) => !optional.some((host) => host.ip === ip)));
  const balanced = required(site.hosts.filter(has('control-plane')).map(({ ip }) => ip));
  for (const host of alive) {
    const machine = datacenter.machine(host.name);
    const wanted = unitsFor(site, host);
    const say = (problem: string) => found.push(`${host.name} ${problem}`);
    const awaitsJoin = !isWhole && !datacenter.memberOn(machine);
    for (const [unit] of unitsOf(machine)) if (!wanted.includes(unit)) say(`still has ${unit}`);
    for (const unit of wanted.filter((each) => hasApi || each === 'etcd'))
      if (!(datacenter.isHealthy(machine, unit) && machine.units[unit]?.enabled) && !(unit === 'etcd' && awaitsJoin))
        say(`has no healthy ${unit}`);
    for (const [unit, component] of TAKES_ARGS) {
      const text = unit === 'etcd' && awaitsJoin ? undefined : machine.units[unit]?.process?.text;
      for (const [flag, value] of Object.entries(site.components[component].args))
        if (text && !text.includes(`--${flag}=${value}`)) say(`runs ${unit} without --${flag}=${value}`);
    }
    for (const [unit, { process }] of unitsOf(machine)) {
      const component = unit.startsWith('kube') ? 'kubernetes' : (unit as Software);
      const pinned = site.versions[component];
      if (pinned && process && process.version !== pinned && !(unit === 'etcd' && awaitsJoin))
        say(`runs ${unit} ${process.version}`);
    }
    if (has('control-plane')(host) !== (machine.keys !== undefined)) say('has the wrong share of the keys');
    if (machine.data && !has('etcd')(host)) say("still has a member's data");
    if (machine.bootstrap && !awaitsJoin) say('still has a bootstrap file');
    if (!wanted.includes('kubelet') || !hasApi) continue;
    if (!api.nodes[host.name]?.ready || api.nodes[host.name].cordonedBy === 'garboard') say('takes no pods');
    if (required(machine.units['garboard-haproxy']?.process?.backends ?? []) !== balanced)
      say('has a stale load balancer');
  }
  return found;
}

const votesLeft = ({ etcd, machines }: Datacenter): number =>
  etcd.voters.filter(({ id, ip }) =>
    machines.some(
      (machine) => machine.data?.memberId === id && !machine.data.damaged && machine.ip === ip && answers(machine),
    ),
  ).length;

export const canHaveQuorum = (datacenter: Datacenter): boolean =>
  votesLeft(datacenter) > datacenter.etcd.voters.length / 2;

/** Whether the datacenter bears out the reason for a refusal. */
export function isTrue({ code }: Refusal, { datacenter, site }: Scenario): boolean {
  const listed = site.hosts.map(({ name }) => datacenter.machine(name));
  const isDead = ({ name }: SiteHost) => !answers(datacenter.machine(name));
  const knowsCluster = listed.some((machine) => answers(machine) && machine.record?.cluster);
  switch (code) {
    case 'quorum':
      return !canHaveQuorum(datacenter) || site.hosts.filter(has('etcd')).some(isDead);
    case 'members-differ': {
      const members = datacenter.machines.filter(({ data }) =>
        datacenter.etcd.voters.some(({ id }) => id === data?.memberId),
      );
      return new Set(members.map(({ data }) => data?.altered)).size > 1;
    }
    case 'rebuild-record':
    case 'record-lost':
      return !knowsCluster;
    case 'data-lost':
      return !knowsCluster || votesLeft(datacenter) === 0;
    case 'new-cluster':
      return !listed.some((machine) => answers(machine) && machine.record);
    case 'founding-needs-all':
      return !knowsCluster && site.hosts.some(isDead);
    case 'keys-lost':
      return datacenter.localState.length === 0 && !datacenter.machines.some((each) => each.keys && answers(each));
    case 'last-api-server':
      return site.hosts.filter(has('control-plane')).some(isDead);
    default:
      return false;
  }
}

/** The steps that were forecast and did not run, and those that ran unannounced. */
export function surprises(plan: Plan, { ran }: Result): string[] {
  const left = plan.steps.map(({ id }) => id.replace(/#\d+$/, ''));
  const extra = ran.filter((id) => !left.includes(id) || !left.splice(left.indexOf(id), 1));
  return [...left.map((id) => `forecast only: ${id}`), ...extra.map((id) => `ran only: ${id}`)];
}

/** A change of members that was never recorded cannot be seen without a quorum, so the plan can only warn of it. */
export const lacksQuorumAsWarned = (datacenter: Datacenter, { error, shown }: Pick<Result, 'error' | 'shown'>) =>
  error?.code === 'timeout' &&
  shown[0]?.warnings.some((warning) => /voting members.*garboard recover/.test(warning)) &&
  !canHaveQuorum(datacenter);
