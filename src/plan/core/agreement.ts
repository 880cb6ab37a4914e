import type { EtcdDamage, EtcdMember, EtcdState, HostState, Observed } from '../../cluster/observed.ts';
import { majorityOf } from '../../cluster/upkeep/quorum.ts';
import { namesOf } from '../../util/compare.ts';
import { remembered } from '../../util/memo.ts';
import type { Member } from './members.ts';
import type { Refusal } from './step.ts';

export const MEMBER_CHOICE =
  'Choose what to keep. To go back to a backup: garboard restore FILE. To keep the data of a member that you trust: garboard recover --member HOST';

/** Each completes "its data …". */
export const DAMAGE: Record<EtcdDamage['kind'], string> = {
  unreadable: 'is damaged or stale',
  differs: 'differs from that of the other members',
};

/** The IDs of the voters that were compared, in groups whose data is equal. */
function groupsOf({ comparison, members }: EtcdState): string[][] {
  const groups = new Map<string, string[]>();
  for (const { id, isLearner } of members) {
    const hash = comparison?.hashes[id];
    if (hash !== undefined && !isLearner) remembered(groups, hash, () => []).push(id);
  }
  return [...groups.values()];
}

/** The voters that agree, if they are a majority of all. Only their data is trusted. */
export function trustedOf(etcd: EtcdState | undefined): string[] | undefined {
  const voters = etcd?.members.filter(({ isLearner }) => !isLearner).length ?? 0;
  return etcd && groupsOf(etcd).find((group) => group.length >= majorityOf(voters));
}

/** A crash on other files than it was last healthy with says nothing about the data. */
export function damageOn({ etcdDamage, units: { etcd } }: HostState): EtcdDamage | undefined {
  return etcd && !etcd.healthy && etcd.healthyWith && etcd.startedWith === etcd.healthyWith ? etcdDamage : undefined;
}

/** What is wrong with a member's data, by its own log or by its hash. */
export function damageOf(
  { id, isLearner }: EtcdMember,
  state: HostState | undefined,
  etcd: EtcdState | undefined,
): EtcdDamage | undefined {
  const isOutvoted = etcd?.comparison?.hashes[id] !== undefined && trustedOf(etcd)?.includes(id) === false;
  if (isOutvoted) return { kind: 'differs', evidence: 'its hash differs from the hash of the majority' };
  if (state?.etcdData?.memberId !== id) return undefined;
  return isLearner ? state.etcdDamage : damageOn(state);
}

/** Whether the other members can give a damaged one its data again. */
export const canReplace = ({ kind }: EtcdDamage, etcd: EtcdState | undefined): boolean =>
  etcd !== undefined && (trustedOf(etcd) !== undefined || (kind === 'unreadable' && groupsOf(etcd).length <= 1));

/** Members differ, and no majority says which are right. */
export function checkAgreement({ etcd }: Observed, members: Member[]): Refusal | undefined {
  const voters = members.filter(({ isLearner }) => !isLearner);
  if (voters.length === 0 || trustedOf(etcd)) return undefined;
  const groups = (etcd ? groupsOf(etcd) : []).map((ids) => namesOf(voters.filter(({ id }) => ids.includes(id))));
  const refusing = voters.filter(({ damage }) => damage?.kind === 'differs');
  if (groups.length < 2 && voters.length - refusing.length >= majorityOf(voters.length)) return undefined;
  const accounts = [
    ...(groups.length > 1 ? [`the hashes of ${groups.join(' and of ')} differ`] : []),
    ...refusing.map(
      ({ name }) => `${name} does not start, because its data differs from that of a peer (its log says which)`,
    ),
  ];
  const message = `etcd's members have different data, and no majority agrees: ${accounts.join('; ')}`;
  return { code: 'members-differ', message, fix: MEMBER_CHOICE };
}
