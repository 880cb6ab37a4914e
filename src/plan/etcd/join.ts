import { whyNotAdd } from '../../cluster/upkeep/quorum.ts';
import { renderEtcdBootstrap } from '../../components/index.ts';
import { isEtcd } from '../../schema/roles.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import { votersOf } from '../core/members.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import { planBootstrapRemoval } from '../hosts/converge.ts';
import { desiredStateOf } from '../hosts/desired-state.ts';
import { diffFiles } from '../hosts/prepare-host.ts';

/** The hosts that are to become voters, in order: a learner that a killed run left goes first. */
export function joinersOf({ live, members, inScope }: PlanContext): LiveHost[] {
  const memberOn = (host: LiveHost): (typeof members)[number] | undefined =>
    members.find(({ ip, fate }) => ip === host.ip && fate === 'stays');
  const joiners = live
    .filter((host) => isEtcd(host) && inScope(host) && memberOn(host)?.isLearner !== false)
    .sort((a, b) => Number(!memberOn(a)) - Number(!memberOn(b)));
  // When some are missing, stop at an odd number: an even one only adds a host that can fail.
  const staying = votersOf(members).filter(({ fate }) => fate === 'stays').length;
  return (staying + joiners.length) % 2 === 0 ? joiners.slice(0, -1) : joiners;
}

/** One join, learner first. Whatever part a killed run did is left out. */
export function planJoin(context: PlanContext, round: RoundBuilder, host: LiveHost): void {
  const { name, ip, state } = host;
  const voters = votersOf(context.members);
  const objection = whyNotAdd(voters);
  if (objection) {
    const fix =
      'Bring back the members that are down, or replace them in the same edit: remove them from the site file and add --allow remove-host.';
    round.refuse({ code: 'quorum', message: `${name} cannot join etcd yet, because ${objection}`, fix });
    return;
  }
  const learner = context.members.find((member) => member.ip === ip);
  const isFirstStart = !learner || !state.etcdData;
  const peers = voters.map((voter) => ({ name: voter.name, ip: voter.ip }));
  const desired = desiredStateOf(context)(host);
  const unit = desired.units.find((candidate) => candidate.name === 'etcd');
  const changes = [...diffFiles(desired, state.files, context).values()].filter(({ file }) =>
    unit?.ownInputs.includes(file.path),
  );
  const run = {
    kind: 'run-unit',
    unit: 'etcd',
    interrupts: false,
    digest: unit?.digest ?? '',
    canRollBack: false,
  } as const;
  const leftovers = state.etcdData !== undefined || state.hasEtcdBootstrap || state.units.etcd?.enabled === true;
  const last = round.addInOrder([
    !learner &&
      leftovers && {
        verb: 'set-aside',
        host: name,
        summary: `stop the old etcd member, and move its data aside in ${context.site.etcd.dataDir}`,
        action: { kind: 'set-aside-etcd-data' },
      },
    !learner && {
      verb: 'check-peers',
      host: name,
      summary: "check that etcd's peer port is reachable in both directions",
      action: { kind: 'check-peers', ip, peers },
    },
    !learner && {
      verb: 'add-learner',
      host: name,
      summary: 'add the host to etcd as a learner',
      action: { kind: 'add-learner', ip },
      check: { kind: 'can-add-member' },
    },
    isFirstStart && {
      verb: 'bootstrap',
      host: name,
      summary: "write etcd's single-use bootstrap file",
      action: {
        kind: 'write-etcd-bootstrap',
        text: renderEtcdBootstrap([...peers, { name, ip }], context.site.etcd.peerPort),
      },
    },
    // A learner reports no health, so its promotion is the wait.
    { verb: 'start:etcd', host: name, summary: 'start etcd', action: { ...run, how: 'restart', changes } },
    {
      verb: 'promote',
      host: name,
      summary: 'promote the learner to a voting member once it has caught up',
      action: { kind: 'promote-learner', ip },
      check: { kind: 'can-add-member' },
    },
    {
      verb: 'await:etcd',
      host: name,
      summary: 'wait for etcd to be healthy',
      action: { ...run, how: 'await', changes: [], keep: unit?.ownInputs },
    },
  ]);
  planBootstrapRemoval(name, round, last);
}
