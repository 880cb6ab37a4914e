import type { Observed } from '../../cluster/observed.ts';
import { STORAGE } from '../../cluster/paths.ts';
import type { Volume } from '../../cluster/record.ts';
import { LOCAL_CLASS } from '../../cluster/storage.ts';
import { isNode, poolRoleOf } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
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
    const message = `storage.volumes.${name}.type cannot change from ${type} to ${now}: its data is on the ${type} hosts`;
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
      fix: 'First apply the site file with no GlusterFS role on that host. Then give it the role again.',
    };
  });
  return [...retyped, ...moved];
}

interface Loss {
  leavers: Departure[];
  /** Completes "cannot be removed while holding …". */
  what: string;
  /** For reachable hosts. */
  fix?: string;
}

const lossesOf = perObject((context: PlanContext): Loss[] => [
  ...volumesOf(context).flatMap((volume) => volumeLoss(context, volume) ?? []),
  ...localLosses(context),
]);

/** A reachable host never leaves with the only copy of some data. An unreachable one may be abandoned. */
export function checkOnlyCopies(context: PlanContext, departures: Departure[]): Refusal[] {
  if (departures.length === 0) return [];
  const losses = lossesOf(context).filter(({ leavers }) => leavers.some((leaver) => departures.includes(leaver)));
  return losses.flatMap(({ leavers, what, fix }): Refusal[] => {
    const names = namesOf(leavers.map(({ host }) => host));
    const message = `${names} cannot be removed while holding ${what}`;
    if (fix && leavers.some(({ state }) => state)) return [{ code: 'only-copy', message, fix }];
    if (isAllowed('abandon-hosts', context.allow)) return [];
    return [
      {
        code: 'only-copy',
        message,
        fix: `Bring ${names} back. To accept the loss of that data, add --allow abandon-hosts.`,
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
  // A reachable host without the volume has nothing left to lose.
  const leavers = leaving.filter(({ host, state }) => hosts.includes(host.name) && !(state && isLost(context, volume)));
  const what = `the only copy of the volume ${name}`;
  const release = user ? `Delete the claim ${user}` : 'Remove the volume from the site file';
  if (type === 'nfs') {
    if (leavers.length > 0)
      return { leavers, what, fix: `${release}, or copy ${STORAGE}/nfs/${name} to the same path on the new nfs host.` };
    const serving = leaving.filter(({ host, state }) => state && user && host.ip === object?.spec.nfs?.server);
    const fix = `${release}, and ${object?.kind}/${object?.metadata.name}, which apply then creates again.`;
    return serving.length > 0
      ? { leavers: serving, what: `the volume ${name}, which the claim ${user} still mounts from there`, fix }
      : undefined;
  }
  if (leavers.length === 0) return undefined;
  if (poolsOf(context).some(({ role, staying }) => role === type && staying.length === 0))
    return { leavers, what, fix: `${release}, or give another host the role ${type}.` };
  // A write is taken once half of the bricks have it.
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
        ? `Copy what you need from ${STORAGE}/local on that host, and delete those claims. If the host belongs to one of openstack.pools, the data is then deleted with its machine.`
        : `Delete those claims. Their data stays in ${STORAGE}/local on that host.`;
    return { leavers: [departure], what, fix };
  });
}
