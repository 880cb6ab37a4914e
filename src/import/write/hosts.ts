import { hostName, ipAddress } from '../../schema/fields/address-fields.ts';
import { isControlPlane, isEtcd, isNode, ROLES, type Role } from '../../schema/roles.ts';
import { isIp } from '../../util/ip.ts';
import { quoted } from '../../util/words.ts';
import { badSource } from '../core/bad-source.ts';
import { MAX_HOSTS, tooManyHosts } from '../core/limits.ts';
import { hasVariable, variablesIn } from '../core/placeholders.ts';
import { type Origin, type Setting, UNSET } from '../core/setting.ts';
import type { Draft, Key } from './draft.ts';

export interface Sourced {
  text: string;
  from: Origin;
  why?: string;
}

export interface HostPlan {
  name: Sourced;
  roles: { role: Role; from: Origin; why?: string }[];
  /** The address for the other hosts, if the source has a setting for it. */
  ip?: Setting;
  /** Said of `ip`, or of `reach` in its place, where the choice may be wrong. */
  doubt?: string;
  externalIp?: Setting;
  /** Where the other tool connects. It stands in for `ip`, if it is an address that other hosts can reach. */
  reach?: Sourced;
  /** Sets its other keys, once the host has its place in the list. */
  describe?: (at: Key[], host: { name: string; isNode: boolean }) => void;
}

export interface PlacedHost {
  name: string;
  roles: Role[];
}

const rolesOf = (plan: HostPlan): { roles: Role[] } => ({ roles: plan.roles.map(({ role }) => role) });

export const sourced = (setting: Setting): Sourced | undefined =>
  setting.text === undefined ? undefined : { text: setting.text, from: setting };

/** The nearest valid name of a site or group. With `dots`, of a host. */
export function nearestName(text: string, dots = false): string {
  const labels = (dots ? text.split('.') : [text]).map((label) =>
    label
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .replace(/[^a-z0-9-]+/g, '-')
      .slice(0, 63)
      .replace(/^-+|-+$/g, ''),
  );
  const whole = labels.filter(Boolean).join('.');
  return whole.length <= 63 ? whole : (labels[0] ?? '');
}

export function addHosts(draft: Draft, plans: HostPlan[], source: string): PlacedHost[] {
  const surplus = plans[MAX_HOSTS]?.name.from.place;
  if (surplus) throw tooManyHosts(surplus);
  if (!plans.some((plan) => isControlPlane(rolesOf(plan))))
    throw badSource(source, 'no host here is part of a control plane', 'Pass all the files of the cluster.');
  fitEtcd(draft, plans);
  const taken = new Map<string, HostPlan>();
  const reached = new Map<string | undefined, number>();
  for (const { reach } of plans) reached.set(reach?.text, (reached.get(reach?.text) ?? 0) + 1);
  return plans
    .filter((plan) => plan.roles.length > 0)
    .map((plan, index) => {
      const at = ['hosts', index];
      const name = setName(draft, at, plan, taken);
      setAddresses(draft, at, plan, variablesIn(name)[0] ?? name, reached.get(plan.reach?.text) !== 1);
      for (const { role, from, why } of plan.roles.toSorted((a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role)))
        draft.append([...at, 'roles'], role, from, why);
      plan.describe?.(at, { name, isNode: isNode(rolesOf(plan)) });
      return { name, ...rolesOf(plan) };
    });
}

/** A site has 1, 3 or 5 members. */
export const etcdSizeFor = (hosts: number): number => [5, 3, 1].find((size) => size <= hosts) ?? 0;

function fitEtcd(draft: Draft, plans: HostPlan[]): void {
  const members = plans.filter((plan) => isEtcd(rolesOf(plan)));
  if (members.length === 0) {
    const hosts = plans.filter((plan) => isControlPlane(rolesOf(plan)));
    const why = 'no host runs etcd, so the control plane does';
    for (const { roles } of hosts.slice(0, etcdSizeFor(hosts.length)))
      roles.push({ role: 'etcd', from: { path: 'etcd' }, why });
  }
  for (const plan of members.slice(etcdSizeFor(members.length))) {
    plan.roles = plan.roles.filter(({ role }) => role !== 'etcd');
    const fate = plan.roles.length > 0 ? 'is not an etcd member' : 'is left out';
    const why = `etcd needs 1, 3 or 5 members and the source has ${members.length}, so this host ${fate}`;
    draft.report.add('changed', { path: plan.name.text, place: plan.name.from.place }, why);
  }
}

function setName(draft: Draft, at: Key[], plan: HostPlan, taken: Map<string, HostPlan>): string {
  const { text, from, why } = plan.name;
  const name = hasVariable(text) ? text : (hostName.safeParse(text).data ?? (nearestName(text, true) || text));
  const other = taken.get(name)?.name;
  if (other) {
    const where = other.from.place ? ` (line ${other.from.place.line})` : '';
    if (other.text === text) {
      const message = `${from.path} gives the name ${quoted(text)} to a second host${other.from.place ? `; the first is at line ${other.from.place.line}` : ''}`;
      throw badSource(from.place ?? from.path, message, 'List each host once, with a name of its own.');
    }
    const message = `the hosts ${quoted(other.text)}${where} and ${quoted(text)} would both get the Node name ${name}`;
    throw badSource(from.place ?? from.path, message, 'List each host once, and spell it the same everywhere.');
  }
  taken.set(name, plan);
  const changed =
    name === text.toLowerCase() || hasVariable(text) ? why : `${text} is not a valid Node name, so it becomes ${name}`;
  draft.set([...at, 'name'], name, from, changed);
  return name;
}

const isUsable = (text: string | undefined): text is string => ipAddress.safeParse(text).success;

/** `isShared`: other hosts are reached at the same address, as behind forwarded ports. */
function setAddresses(draft: Draft, at: Key[], plan: HostPlan, name: string, isShared: boolean): void {
  const { ip = UNSET, externalIp = UNSET, reach, doubt } = plan;
  const given = ip.isSet ? sourced(ip) : reach;
  if (given && (ip.isSet ? isUsable(given.text) || hasVariable(given.text) : isUsable(given.text) && !isShared)) {
    draft.set([...at, 'ip'], given.text, given.from, doubt);
  } else {
    const cause =
      given && isIp(given.text) ? 'other hosts cannot reach it at that address' : 'the source gives no IP address';
    const from = ip.isSet ? ip : { path: "a host's address", place: plan.name.from.place };
    const variable = draft.variable(`${name}_IP`, `the address of ${name}`);
    draft.set([...at, 'ip'], variable, from, `${ip.trouble ?? cause}, so it is a variable`);
  }
  if (externalIp.data?.open) {
    const variable = draft.variable(`${name}_EXTERNAL_IP`, `the external address of ${name}`);
    draft.set([...at, 'externalIp'], variable, externalIp, `${externalIp.trouble}, so it is a variable`);
  } else {
    draft.carry([...at, 'externalIp'], externalIp);
  }
  if (reach) draft.set([...at, 'ssh', 'address'], reach.text, reach.from, reach.why);
}
