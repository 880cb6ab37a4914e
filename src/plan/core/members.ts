import type { EtcdDamage, EtcdMember, HostState, Observed } from '../../cluster/observed.ts';
import type { Vote } from '../../cluster/upkeep/quorum.ts';
import { isEtcd } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { canReplace, damageOf } from './agreement.ts';

/** An etcd member, matched with the site file and with the data on the hosts. Its name is its host's. */
export interface Member extends EtcdMember, Vote {
  /** `lost`: its host is to run a member, but no longer has this one's data, or has it damaged. */
  fate: 'stays' | 'leaves' | 'lost';
  started: boolean;
  /** Such a member is not `healthy`, although it may run. */
  damage?: EtcdDamage;
  /** Its host is to run a member at another address, and can only once this one has left. */
  moves: boolean;
}

/** From etcd if it has a quorum, else from the record. */
export function membersOf(site: { hosts: Pick<SiteHost, 'name' | 'ip' | 'roles'>[] }, observed: Observed): Member[] {
  const members =
    observed.etcd?.members ??
    (observed.cluster?.record?.voters ?? []).map(({ name, ip }) => ({
      id: observed.hosts[name]?.etcdData?.memberId ?? name,
      name,
      ip,
      isLearner: false,
    }));
  const etcdHosts = site.hosts.filter(isEtcd);
  const recorded = observed.cluster?.record?.hosts ?? [];
  return members.map((member) => {
    // A member that has not started has no name yet, so the address decides.
    const wanted = etcdHosts.find(({ ip }) => ip === member.ip);
    const name = wanted?.name ?? (member.name || recorded.find(({ ip }) => ip === member.ip)?.name || member.ip);
    const state = observed.hosts[name];
    const holdsIt = state?.etcdData?.memberId === member.id;
    const runsHere = wanted ? holdsIt || !state?.etcdData : holdsIt && state.facts.addresses.includes(member.ip);
    const damage = damageOf(member, state, observed.etcd);
    const healthy = runsHere && state?.units.etcd?.healthy === true && !damage;
    const moves = !wanted && holdsIt && etcdHosts.some((host) => host.name === name);
    const fate = !wanted ? 'leaves' : damage && canReplace(damage, observed.etcd) ? 'lost' : fateOf(member, state);
    const { id, ip, isLearner } = member;
    return { id, name, ip, isLearner, healthy, started: member.name !== '', moves, fate, damage };
  });
}

function fateOf(member: EtcdMember, state: HostState | undefined): Member['fate'] {
  // There is room for one learner only, so an unreachable one must not hold it.
  if (!state) return member.isLearner ? 'lost' : 'stays';
  if (state.etcdData) return state.etcdData.memberId === member.id ? 'stays' : 'lost';
  return member.isLearner && member.name === '' ? 'stays' : 'lost';
}

export const votersOf = (members: Member[]): Member[] => members.filter(({ isLearner }) => !isLearner);
