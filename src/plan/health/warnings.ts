import { adoptionIn, rotationIn } from '../../cluster/in-progress.ts';
import { type Rotation, rotateCommand } from '../../cluster/key-changes.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import { isControlPlane, isCore, isEtcd } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { DAY_MS, inSeconds, isoTime } from '../../util/time.ts';
import { behindWarnings } from '../absent/notes.ts';
import { heldOf, type PlanContext } from '../core/context.ts';
import { joinersOf } from '../etcd/join.ts';
import { backupsLeftBehind } from '../hosts/departing-backups.ts';
import { keptLoginWarnings, ownCertificateWarnings } from '../hosts/own-credentials.ts';
import { awaitedNotes } from '../hosts/script-hosts.ts';
import { noRoomNotes } from './backups.ts';
import { explainAlarm } from './etcd.ts';
import { shortLifetimeWarnings, upkeepWarnings } from './upkeep.ts';

const ABANDONED_WARNING_MS = 30 * DAY_MS;
const AUTHORITY_WARNING_DAYS = 180;

/** What the operator should know although no step follows from it. */
export function standingWarnings(context: PlanContext): string[] {
  const { observed, record, live, members, inScope } = context;
  const joiners = joinersOf(context);
  const heldBack = observed.etcd
    ? live.filter(
        (host) =>
          isEtcd(host) &&
          inScope(host) &&
          !joiners.includes(host) &&
          !members.some(({ ip, isLearner }) => ip === host.ip && !isLearner),
      )
    : [];
  return [
    ...(observed.etcd?.alarms ?? []).map((alarm) => explainAlarm(context, alarm)),
    ...unfinishedWork(context),
    ...awaitedNotes(context),
    ...behindWarnings(context),
    ...backupsLeftBehind(context),
    ...noRoomNotes(context),
    ...keptLoginWarnings(context),
    ...ownCertificateWarnings(context),
    ...shortLifetimeWarnings(context),
    ...upkeepWarnings(context),
    ...networkWarnings(context),
    ...(record?.abandoned ?? []).filter(({ at }) => observed.now - at < ABANDONED_WARNING_MS).map(explainAbandoned),
    ...(heldBack.length > 0
      ? [`${namesOf(heldBack)} will join etcd together with the other new members, to keep their number odd.`]
      : []),
  ];
}

function networkWarnings({ record, site }: PlanContext): string[] {
  const { backend, mtu } = record?.settings.network ?? site.network;
  return [
    backend !== site.network.backend &&
      `Pods on different hosts cannot reach each other until every node has changed from ${backend} to ${site.network.backend}. Running pods keep their MTU.`,
    mtu !== site.network.mtu && 'Running pods keep their MTU until they are replaced.',
  ].filter((text) => typeof text === 'string');
}

export function explainAbandoned(host: ClusterRecord['abandoned'][number]): string {
  const rotations: Rotation[] = isControlPlane(host) ? ['ca', 'service-account-key', 'encryption-key'] : ['ca'];
  const holds = isControlPlane(host) ? "the cluster's keys" : isCore(host) ? "etcd's data" : 'its credentials';
  const keys = ` Its disk still holds ${holds}. Destroy the disk, or revoke its access with: ${rotations.map(rotateCommand).join(' && ')}`;
  const secrets = isControlPlane(host)
    ? ' If someone else has had access to the disk, also change the values of your Secrets.'
    : '';
  return `${host.name} (${host.ip}) was removed while it was unreachable. If it comes back it cannot rejoin by itself: re-image it, or add it to the site file again and apply.${secrets}${keys}`;
}

/** What only another command can finish. */
export function unfinishedWork({ record, site, observed, rotating, limit }: PlanContext): string[] {
  const held = limit ? [] : heldOf(site, record);
  const { expires = Number.POSITIVE_INFINITY } = record?.keys ?? {};
  const rotation = rotationIn(record);
  const daysLeft = Math.floor((expires - observed.now) / DAY_MS);
  return [
    !rotating &&
      rotation &&
      `The rotation of the ${rotation.what} is unfinished. Finish it with: ${rotateCommand(rotation.what)}`,
    !rotating &&
      daysLeft < AUTHORITY_WARNING_DAYS &&
      `A CA ${daysLeft < 0 ? 'has expired' : `expires in ${daysLeft} days`}. Replace it with: ${rotateCommand('ca')}`,
    adoptionIn(record) === 'move' &&
      'The way back to kubeadm is open, so there are no daily backups and only apply renews certificates. End that with: garboard adopt --finish',
    record?.wayBackEnds !== undefined &&
      `adopt --undo works only until ${inSeconds(isoTime(record.wayBackEnds))}, when the first of kubeadm's certificates expires.`,
    !rotating &&
      !adoptionIn(record) &&
      record?.keys.isPlain &&
      `Secrets are stored unencrypted. Encrypt them with: ${rotateCommand('encryption-key')}`,
    held.length > 0 &&
      `Held for maintenance, so garboard does not change them: ${held.join(', ')}. End the maintenance with: garboard maintain ${held.join(' ')} --release`,
  ].filter((text) => typeof text === 'string');
}
