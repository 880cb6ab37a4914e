import { CERTIFICATES } from '../../cluster/upkeep/certificates.ts';
import { adoptionIn } from '../../cluster/in-progress.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepId } from '../core/round-builder.ts';
import { objectPlanner } from '../hosts/api-steps.ts';
import { type PreparedHost, prepareHost } from '../hosts/prepare-host.ts';
import { planSafetyBackup } from '../hosts/safety-backup.ts';
import { planRecords } from '../record/records.ts';

/** The records, and then each host's notes. No file may be written before those. */
export function planNotes(context: PlanContext, round: RoundBuilder): void {
  if (adoptionIn(context.record) !== 'prepare') return;
  // Naming the keys makes the hosts that keep them go first.
  planRecords({ ...context, inScope: () => true }, round, { change: { keys: context.keys }, allow: ['adopt'] });
  for (const { name } of context.live.filter(({ state }) => !state.predecessors?.isNoted))
    round.add({
      verb: 'note-predecessors',
      host: name,
      summary: "note what kubeadm runs, for the way back, and hold the distribution's packages",
      action: { kind: 'note-predecessors' },
    });
}

/** All that interrupts nothing, and then the backup. */
export function planPreparation(whole: PlanContext, round: RoundBuilder): void {
  if (adoptionIn(whole.record) !== 'prepare') return;
  const context = { ...whole, inScope: () => true };
  const prepared = context.live.map((host) => prepareHost(host, context, round));
  const steps = prepared.flatMap((host) => [...host.steps, planEtcdClient(host, round)]);
  const saved = planSafetyBackup(context, round, 'before-adoption', steps);
  const access = objectPlanner(context, round)('access', [saved]);
  planRecords(context, round, {
    change: { adoption: 'move' },
    summary: 'record that the components may move',
    after: [saved, access],
  });
}

/** A backup needs this pair of the API server's, which Kubespray does not have. */
function planEtcdClient({ host, changes }: PreparedHost, round: RoundBuilder): StepId {
  const { path, keyPath } = CERTIFICATES['apiserver-etcd-client'];
  const pair = [path, keyPath].flatMap((each) => changes.get(each) ?? []);
  return round.addInOrder([
    pair.length > 0 && {
      verb: 'etcd-client',
      host: host.name,
      summary: 'write a client certificate for etcd',
      action: { kind: 'write-files', changes: pair, readers: [] },
    },
  ]);
}

/** An undo that has taken garboard off no host yet can be turned round. */
export function planUndoReversal(context: PlanContext, round: RoundBuilder): void {
  if (adoptionIn(context.record) !== 'undo') return;
  const isWhole = context.live.every(({ state }) => state.predecessors?.isNoted);
  if (
    isWhole &&
    context.live.some(({ state }) => Object.values(state.predecessors?.units ?? {}).some((each) => !each?.inPlace))
  )
    return planRecords(context, round, { change: { adoption: 'move' }, summary: 'record that the adoption goes on' });
  round.refuse({
    code: 'unfinished',
    message: 'the undo of the adoption was started but did not finish',
    fix: 'Finish it first, with: garboard adopt --undo',
  });
}
