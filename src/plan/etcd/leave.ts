import { majorityOf, whyNotRemove } from '../../cluster/upkeep/quorum.ts';
import { CONTROL_PLANE_UNITS } from '../../desired/units.ts';
import { isControlPlane, isEtcd } from '../../schema/roles.ts';
import { byName, namesOf } from '../../util/compare.ts';
import { count } from '../../util/words.ts';
import { DAMAGE } from '../core/agreement.ts';
import { isIntact, type PlanContext } from '../core/context.ts';
import { type Member, votersOf } from '../core/members.ts';
import type { RoundBuilder, StepSpec } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';
import { stopStep } from '../hosts/out-of-service.ts';
import { snapshotStep } from '../hosts/safety-backup.ts';

/** Members that are to go, the most broken first and the leader last. */
export function leaversOf({ members, observed, inScope }: PlanContext): Member[] {
  const rank = (member: Member): number =>
    member.isLearner ? 0 : !member.healthy ? 1 : isFailedMember(member) ? 2 : 3;
  const leads = (member: Member): number => Number(member.id === observed.etcd?.leaderId);
  return members
    .filter((member) => member.fate !== 'stays' && (member.isLearner || inScope(member)))
    .sort((a, b) => rank(a) - rank(b) || leads(a) - leads(b) || byName(a, b));
}

/** Such a member goes before anything else happens. A healthy one goes only after the joins. */
export const isFailedMember = (member: Member): boolean =>
  member.isLearner || !member.healthy || member.fate === 'lost' || member.moves;

export function checkRemoval(context: PlanContext, member: Member): Refusal | undefined {
  if (member.isLearner) return undefined;
  const { site, members, allow } = context;
  const voters = votersOf(members);
  const missing = site.hosts.filter((host) => isEtcd(host) && !voters.some(({ ip }) => ip === host.ip));
  const objection =
    whyNotRemove(voters, member) ??
    (!isFailedMember(member) && missing.length > 0
      ? `${namesOf(missing)} must join first: etcd has ${count(voters.length, 'voting member')} now, and quorum needs ${majorityOf(voters.length)}`
      : undefined);
  if (objection) {
    const fix =
      'First bring back the hosts that are down, or replace them, keeping the healthy members in the site file.';
    return { code: 'quorum', message: `${member.name} cannot leave etcd, because ${objection}`, fix };
  }
  const [waiver] = waiversFor(context, member);
  return waiver
    ? unlessAllowed(
        waiver,
        allow,
        `etcd has a voting member ${member.name} at ${member.ip} that is not in the site file`,
        'To keep it, add it to the site file.',
      )[0]
    : undefined;
}

/** One removal. The host is cleaned later, and only once etcd has confirmed that the member is gone. */
export function planRemoval(context: PlanContext, round: RoundBuilder, member: Member): void {
  const { name, id } = member;
  const allow = waiversFor(context, member);
  const survivors = votersOf(context.members).filter((other) => other !== member && other.healthy);
  const successor = survivors.find(({ fate }) => fate === 'stays') ?? survivors[0];
  // A snapshot needs etcdctl and its certificate, and may be due before any drift is repaired.
  const keeper =
    survivors.find((other) => other.fate === 'stays' && isIntact(context.observed.hosts[other.name])) ?? successor;
  const departure = context.departures.find(({ host }) => host.name === name);
  const state = context.observed.hosts[name];
  const isUp = member.healthy || (member.damage !== undefined && state?.units.etcd?.healthy === true);
  // Its API server reads from this member alone, and remembers what a damaged one has served.
  const units =
    state && (member.damage || (member.healthy && departure?.lostRoles.includes('control-plane')))
      ? CONTROL_PLANE_UNITS.filter((unit) => state.units[unit]?.enabled)
      : [];
  const check = { kind: 'can-remove-member', memberId: id } as const;
  round.addInOrder([
    !member.isLearner && keeper && snapshotStep(`snapshot-before-${name}`, keeper.name, `before-removing-${name}`),
    isUp &&
      successor && {
        verb: 'hand-over',
        host: name,
        summary: `transfer etcd leadership to ${successor.name}, if this member is the leader`,
        action: { kind: 'hand-over-leadership', memberId: id, successorId: successor.id },
      },
    ...(member.damage ? staleCacheSteps(context) : []),
    units.length > 0 && {
      ...stopStep('stop-control-plane', name, units),
      action: { kind: 'stop-units', units, abruptly: member.damage && true },
      allow,
      check,
    },
    {
      verb: 'remove-member',
      host: name,
      summary: `remove ${describe(member)} from etcd`,
      action: { kind: 'remove-member', memberId: id },
      allow,
      check,
    },
  ]);
}

function describe({ isLearner, damage, fate, healthy }: Member): string {
  if (isLearner) return 'the leftover learner';
  if (damage) return `the member whose data ${DAMAGE[damage.kind]}`;
  return fate === 'lost' ? 'the member that lost its data' : healthy ? 'the member' : 'the failed member';
}

/** An API server with no member of its own may have read from the damaged one. It restarts after the join. */
function staleCacheSteps({ live, inScope }: PlanContext): StepSpec[] {
  return live
    .filter(
      (host) =>
        isControlPlane(host) && !isEtcd(host) && inScope(host) && host.state.units['kube-apiserver']?.startedWith,
    )
    .map(({ name }) => ({
      verb: 'expire-cache',
      host: name,
      summary: 'record that kube-apiserver must restart to clear its cache',
      action: { kind: 'write-files', changes: [], readers: ['kube-apiserver'] },
    }));
}

function waiversFor({ departures, site }: PlanContext, { name, isLearner }: Member): string[] {
  if (isLearner || site.hosts.some((host) => host.name === name && isEtcd(host))) return [];
  return [departures.find(({ host }) => host.name === name)?.waiver ?? `remove-host=${name}`];
}
