import type { EtcdState } from '../../../cluster/observed.ts';
import type { ClusterRecord } from '../../../cluster/record.ts';
import { type Vote, whyNotStop } from '../../../cluster/upkeep/quorum.ts';
import { fits } from '../../../cluster/upkeep/quota.ts';
import type { CoreSettings, HostAddress } from '../../../cluster/upkeep/settings.ts';
import { isControlPlane } from '../../../schema/roles.ts';
import { MEBIBYTE } from '../../../util/bytes.ts';
import { isSameAddress } from '../../../util/ip.ts';
import { DAY_MS } from '../../../util/time.ts';
import { toleranceOf } from './clock.ts';
import { lifetimeIn, newestReportOf, type View } from './view.ts';

const WORTH_BYTES = 100 * MEBIBYTE;
/** The new file is written beside the old. */
const ROOM_FACTOR = 1.5;
/** From then on, an API server that stays up is the greater risk. */
const LAST_DAYS_MS = 7 * DAY_MS;

export interface Defragmentation {
  /** The leader last. */
  members: HostAddress[];
  /** etcd has raised NOSPACE. */
  isFull: boolean;
  revision: number;
}

export const memberIdOf = ({ members }: EtcdState, { ip }: HostAddress): string | undefined =>
  members.find((member) => isSameAddress(member.ip, ip))?.id;

/** A majority of these voters shares a host with that of any run. */
export function hasLiveMembership({ record, members, isRemoved }: View): boolean {
  const [state] = Object.values(members);
  return (
    !isRemoved &&
    !record.operation &&
    state?.members.length === record.voters.length &&
    state.members.every(({ isLearner }) => !isLearner) &&
    record.voters.every((voter) => memberIdOf(state, voter))
  );
}

/** A member serves no request while it is defragmented. A full etcd takes no writes anyway. */
export function whyNotPause({ voters }: ClusterRecord, members: View['members'], name: string): string | undefined {
  if (Object.values(members).some(({ alarms }) => alarms.includes('NOSPACE'))) return undefined;
  const votes = voters.map((voter): Vote => ({ name: voter.name, healthy: voter.name in members }));
  const target = votes.find((vote) => vote.name === name);
  return target?.healthy ? whyNotStop(votes, target) : `the member on ${name} is down`;
}

export function pays({ dbBytes, usedBytes = dbBytes }: EtcdState, quota = Number.POSITIVE_INFINITY): boolean {
  const free = dbBytes - usedBytes;
  return free >= Math.min(WORTH_BYTES, quota / 10) && (free >= dbBytes / 2 || !fits(dbBytes, quota));
}

/** It is the work of the leader's daemon alone. */
export function defragmentationFor(view: View, { quota }: CoreSettings['etcd']): Defragmentation | undefined {
  const { self, record, members, reports } = view;
  const [own, state] = [record.voters.find(({ name }) => name === self), members[self]];
  if (!own || !state || memberIdOf(state, own) !== state.leaderId || !hasLiveMembership(view)) return undefined;
  const isFull = state.alarms.includes('NOSPACE');
  const { isBusy, held = [] } = newestReportOf(view) ?? {};
  if (state.alarms.includes('CORRUPT') || (isBusy && !isFull)) return undefined;
  const chosen = record.voters.filter(({ name }) => {
    const member = members[name];
    const room = reports[name]?.disks.find(({ holdsEtcd }) => holdsEtcd)?.free ?? 0;
    if (!member || room < (member.usedBytes ?? member.dbBytes) * ROOM_FACTOR) return false;
    // Under the alarm, what a compaction will free is not counted as free yet.
    return isFull || (pays(member, quota) && !held.includes(name) && !whyNotPause(record, members, name));
  });
  const order = chosen.toSorted((a, b) => Number(a === own) - Number(b === own));
  return order.length > 0 ? { members: order, isFull, revision: state.revision } : undefined;
}

/** Only a restart renews the certificate with which an API server calls itself. */
export function mustRestartApiServer(view: View, { apiServer: settings }: CoreSettings): boolean {
  const { self, record, reports, now } = view;
  const { apiServer, clock = 0 } = reports[self] ?? {};
  if (!settings || !apiServer?.loopback || !apiServer.isSettled || now === undefined) return false;
  // It would date the next one by this host's clock.
  if (Math.abs(clock - now) > toleranceOf(lifetimeIn(record)) || !hasLiveMembership(view)) return false;
  const left = apiServer.loopback.starts > now ? 0 : apiServer.loopback.expires - now;
  const others = record.hosts.filter((host) => isControlPlane(host) && host.name !== self);
  const isSpared = others.length === 0 || others.some(({ name }) => reports[name]?.apiServer?.isReady);
  const isHeld = newestReportOf(view)?.held.includes(self);
  return left < (isSpared && !isHeld ? settings.marginDays * DAY_MS : LAST_DAYS_MS);
}
