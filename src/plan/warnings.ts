import { namesOf } from '../cluster/compare.ts';
import { DAY_MS } from '../cluster/keys.ts';
import type { ClusterRecord } from '../cluster/record.ts';
import { isCore, isEtcd } from '../cluster/roles.ts';
import { joinersOf } from './join.ts';
import type { Situation } from './situation.ts';

const ABANDONED_WARNING_MS = 30 * DAY_MS;

/** What the operator should know although no step follows from it. */
export function standingWarnings(situation: Situation): string[] {
  const { observed, record, site, live, members, inScope } = situation;
  const joiners = joinersOf(situation);
  const heldBack = observed.etcd
    ? live.filter(
        (host) =>
          isEtcd(host) &&
          inScope(host) &&
          !joiners.includes(host) &&
          !members.some(({ ip, isLearner }) => ip === host.ip && !isLearner),
      )
    : [];
  const backend = record?.settings.network.backend ?? site.network.backend;
  return [
    ...(observed.etcd?.alarms ?? []).map((alarm) => `etcd has raised the alarm ${alarm}.`),
    ...(record?.abandoned ?? []).filter(({ at }) => observed.now - at < ABANDONED_WARNING_MS).map(explainAbandoned),
    ...(heldBack.length > 0
      ? [`${namesOf(heldBack)} will join etcd together with the other new members, to keep their number odd.`]
      : []),
    ...(backend === site.network.backend
      ? []
      : [
          `Pods on different hosts lose each other until every node has changed from ${backend} to ${site.network.backend}. Running pods keep their MTU.`,
        ]),
  ];
}

export function explainAbandoned(host: ClusterRecord['abandoned'][number]): string {
  const keys = isCore(host) ? " It still holds the cluster's keys or data: destroy its disk, or rotate the CAs." : '';
  return `${host.name} (${host.ip}) was removed while it did not answer. If it comes back it cannot rejoin by itself: re-image it, or list it again and apply.${keys}`;
}
