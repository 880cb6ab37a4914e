import { KUBEADM_LEFTOVERS, PROXY_LEFTOVERS } from '../../cluster/adoption.ts';
import { adoptionIn } from '../../cluster/in-progress.ts';
import { runsKubeProxy } from '../../cluster/network.ts';
import { isEtcd, isNode } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import type { PlanContext } from '../core/context.ts';
import { unmovedOn } from '../core/predecessors.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import { planDeletions } from '../hosts/api-steps.ts';
import { planRecords } from '../record/records.ts';

/** From here on hosts may come and go, which is also the way past one that has died. */
export function planPointOfNoReturn(context: PlanContext, round: RoundBuilder): void {
  if (adoptionIn(context.record) !== 'move') return;
  round.warnings.push('After this, garboard adopt --undo no longer works.');
  planRecords(context, round, { change: { adoption: 'finish' }, summary: 'record that the way back is given up' });
}

/** The defaults could cut off a predecessor, so they wait for the last. */
export function planDefaults(context: PlanContext, round: RoundBuilder): void {
  const { record, site, observed, limit } = context;
  if (adoptionIn(record) !== 'finish' || !observed.api || limit) return;
  const left = site.hosts.filter(({ name }) => {
    const state = observed.hosts[name];
    return !state || unmovedOn(state).length > 0;
  });
  if (left.length > 0)
    return void round.warnings.push(
      `The adoption ends once ${namesOf(left)} has been moved, or has left the site file.`,
    );
  round.warnings.push(
    "garboard's defaults come on: an audit log, etcd as its own user, daily backups, the health check and the renewal of certificates.",
    'Anonymous callers get only the health paths from now on, and bootstrap tokens stop working.',
  );
  planRecords(context, round, {
    change: { adoption: undefined, wayBackEnds: undefined },
    summary: 'record the end of the adoption',
  });
}

/** They are the operator's backups, and may be the only ones of their day. So garboard names them and deletes none. */
const etcdCopiesWarning = (hosts: string): string =>
  `Any copies of etcd's data that kubeadm upgrade left on ${hosts} stay, and Secrets that were unencrypted then are readable in them. Once you do not need them, delete /etc/kubernetes/tmp/kubeadm-backup-etcd-* there.`;

/** Also after a restore has brought some back, and once another proxy mode has replaced the DaemonSet's. */
export function planLeftovers(context: PlanContext, round: RoundBuilder): void {
  const { record, site, observed, live, limit, inScope } = context;
  if (!record?.adopted || adoptionIn(record)) return;
  const hasOwnProxy = ({ name }: { name: string }): boolean => {
    const state = observed.hosts[name];
    return state !== undefined && !unmovedOn(state).includes('kube-proxy');
  };
  const replacesProxy = runsKubeProxy(site) && site.hosts.filter(isNode).every(hasOwnProxy);
  const leftovers = limit ? [] : [...KUBEADM_LEFTOVERS, ...(replacesProxy ? PROXY_LEFTOVERS : [])];
  planDeletions(observed, round, leftovers, (key) => `delete kubeadm's ${key}`);
  const moved = live.filter(
    (host) => inScope(host) && host.state.predecessors?.isNoted && unmovedOn(host.state).length === 0,
  );
  const members = moved.filter(isEtcd);
  if (members.length > 0) round.warnings.push(etcdCopiesWarning(namesOf(members)));
  for (const { name } of moved)
    round.add({
      verb: 'forget-predecessors',
      host: name,
      summary: "delete kubeadm's manifests, settings and credentials",
      action: { kind: 'forget-predecessors' },
    });
}
