import type { EtcdState } from '../../cluster/observed.ts';
import type { Action, ActionOf } from '../core/step.ts';
import { type Effect, UNKNOWN } from './effect.ts';
import { changeUnits, etcdClusterIdOf } from './on-host.ts';

/** An effect on etcd, if it has a quorum. */
export const onEtcd =
  <Kind extends Action['kind']>(
    change: (action: ActionOf<Kind>, etcd: EtcdState, name: string) => Partial<EtcdState>,
  ): Effect<Kind> =>
  (action, name, { etcd }) => {
    if (etcd) Object.assign(etcd, change(action, etcd, name));
  };

export const quorumReached: Effect<'await-etcd'> = (_action, _name, next) => {
  const { etcd, hosts, cluster } = next;
  if (etcd) return;
  const members = (cluster?.record?.voters ?? []).map((voter) => ({
    ...voter,
    id: hosts[voter.name]?.etcdData?.memberId ?? `lost-${voter.name}`,
    isLearner: false,
  }));
  next.etcd = { clusterId: etcdClusterIdOf(next), leaderId: UNKNOWN, members, alarms: [], revision: 0, dbBytes: 0 };
  // A member that was running all along lacked only the quorum.
  for (const { name, ip } of members) {
    const state = hosts[name];
    if (state?.units.etcd?.active && state.etcdData && state.facts.addresses.includes(ip))
      hosts[name] = { ...state, units: changeUnits(state, ['etcd'], { healthy: true }) };
  }
};

export const learnerAdded = onEtcd<'add-learner'>(({ ip }, { members }, name) => ({
  members: [...members, { id: `${UNKNOWN}-${name}`, name: '', ip, isLearner: true }],
}));

export const learnerPromoted = onEtcd<'promote-learner'>(({ ip }, { members }, name) => ({
  members: members.map((member) => (member.ip === ip ? { ...member, name, isLearner: false } : member)),
}));

export const memberRemoved: Effect<'remove-member'> = ({ memberId }, name, { hosts, etcd }) => {
  const state = hosts[name];
  if (state?.etcdData?.memberId === memberId)
    hosts[name] = { ...state, units: changeUnits(state, ['etcd'], { healthy: false }) };
  if (etcd) etcd.members = etcd.members.filter(({ id }) => id !== memberId);
};

export const leadershipHandedOver = onEtcd<'hand-over-leadership'>(({ memberId, successorId }, { leaderId }) => ({
  leaderId: leaderId === memberId ? successorId : leaderId,
}));
