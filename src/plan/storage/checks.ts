import type { Observed } from '../../cluster/observed.ts';
import { STORAGE } from '../../cluster/paths.ts';
import type { Volume } from '../../cluster/record.ts';
import { LOCAL_CLASS } from '../../cluster/storage.ts';
import { isNode, poolRoleOf } from '../../schema/roles.ts';
import { perObject } from '../../util/memo.ts';
import type { Departure, PlanContext } from '../core/context.ts';
import type { Refusal } from '../core/step.ts';
import { isAllowed } from '../core/waivers.ts';
import { poolsOf } from './pool.ts';
import { claimOn, isListed, isLost, type PersistentVolume, persistentVolumeOf, volumesOf } from './volumes.ts';

/** Edits that would leave a volume's data behind. */
export function checkStorageEdits({ site, record }: PlanContext): Refusal[] {
  const retyped: Refusal[] = (record?.volumes ?? []).flatMap(({ name, type }) => {
    const now = site.storage?.volumes[name]?.type ?? type;
    const message = `storage.volumes.${name}.type cannot change from ${type} to ${now}: the data is on the former hosts`;
    return now === type
      ? []
      : { code: 'fixed-setting', message, fix: `Set it back to ${type}, and add a volume with another name.` };
  });
  const moved: Refusal[] = (record?.hosts ?? []).flatMap((was) => {
    const host = poolRoleOf(was) && site.hosts.find(({ name }) => name === was.name);
    if (!host || !poolRoleOf(host) || (poolRoleOf(host) === poolRoleOf(was) && host.ip === was.ip)) return [];
    const message = `${host.name} cannot change its ${host.ip === was.ip ? 'pool' : 'address'} while it is in the ${poolRoleOf(was)} pool`;
    return {
      code: 'fixed-setting',
      message,
      fix: 'First apply the file with no GlusterFS role on that host. Then give it the role again.',
    };
  });
  return [...retyped, ...moved];
}

interface Loss {
  leavers: Departure[];
  /** Completes "cannot leave with …". */
  what: string;
  /** For hosts that answer. */
  fix?: string;
}

const lossesOf = perObject((context: PlanContext): Loss[] => [
  ...volumesOf(context).flatMap((volume) => volumeLoss(context, volume) ?? []),
  ...localLosses(context),
]);

/** A host that answers never leaves with the only copy. One that does not may be given up. */
export function checkOnlyCopies(context: PlanContext, departures: Departure[]): Refusal[] {
  if (departures.length === 0) return [];
  const losses = lossesOf(context).filter(({ leavers }) => leavers.some((leaver) => departures.includes(leaver)));
  return losses.flatMap(({ leavers, what, fix }): Refusal[] => {
    const names = leavers.map(({ host }) => host.name).join(', ');
    const message = `${names} cannot leave with ${what}`;
    if (fix && leavers.some(({ state }) => state)) return [{ code: 'only-copy', message, fix }];
    if (isAllowed('abandon-hosts', context.allow)) return [];
    return [
      {
        code: 'only-copy',
        message,
        fix: `Bring ${names} back. To give that data up, add --allow abandon-hosts.`,
        allow: 'abandon-hosts',
      },
    ];
  });
}

function volumeLoss(context: PlanContext, volume: Volume): Loss | undefined {
  const { name, type, hosts } = volume;
  const object = persistentVolumeOf(context, name);
  const user = claimOn(object);
  if (!isListed(context, name) && !user) return undefined;
  const leaving = context.departures.filter(({ lostRoles }) => lostRoles.includes(type));
  // A host that answers without the volume has nothing left to lose.
  const leavers = leaving.filter(({ host, state }) => hosts.includes(host.name) && !(state && isLost(context, volume)));
  const what = `the only copy of the volume ${name}`;
  const release = user ? `Delete the claim ${user}` : 'Take the volume out of the site file';
  if (type === 'nfs') {
    if (leavers.length > 0)
      return { leavers, what, fix: `${release}, or copy ${STORAGE}/nfs/${name} to the same path on the new nfs host.` };
    const serving = leaving.filter(({ host, state }) => state && user && host.ip === object?.spec.nfs?.server);
    const fix = `${release}, and ${object?.kind}/${object?.metadata.name}, which apply then makes anew.`;
    return serving.length > 0
      ? { leavers: serving, what: `the volume ${name} while a claim uses it there`, fix }
      : undefined;
  }
  if (leavers.length === 0) return undefined;
  if (poolsOf(context).some(({ role, staying }) => role === type && staying.length === 0))
    return { leavers, what, fix: `${release}, or give another host the role ${type}.` };
  // A write is taken once half of the copies have it.
  const unreachable = leavers.filter(({ state }) => !state);
  return unreachable.length * 2 >= hosts.length
    ? { leavers: unreachable, what: `what may be the only copy of the last writes to the volume ${name}` }
    : undefined;
}

/** The node-local PersistentVolumes of a Node, with a claim or without. */
export function localVolumesOn({ api }: Observed, host: string): PersistentVolume[] {
  const objects = Object.values(api?.objects ?? {}).filter(
    ({ kind }) => kind === 'PersistentVolume',
  ) as PersistentVolume[];
  return objects.filter(({ spec }) => {
    const node = spec.nodeAffinity?.required.nodeSelectorTerms[0]?.matchExpressions?.[0]?.values?.[0];
    return spec.storageClassName === LOCAL_CLASS && node === host;
  });
}

function localLosses({ site, observed, departures }: PlanContext): Loss[] {
  return departures.flatMap((departure) => {
    const { host, remains } = departure;
    const claims = localVolumesOn(observed, host.name).flatMap((object) => claimOn(object) ?? []);
    if (claims.length === 0 || !isNode(host) || (remains && isNode(remains))) return [];
    const what = `the only copy of the ${LOCAL_CLASS} data of ${claims.join(', ')}`;
    const fix =
      site.openstack && !remains
        ? `Brick what you need from ${STORAGE}/local on that host, and delete those claims. If the host is a pool's, the data is then deleted with its machine.`
        : `Delete those claims. Their data stays in ${STORAGE}/local on that host.`;
    return { leavers: [departure], what, fix };
  });
}
