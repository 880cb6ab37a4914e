import type { HostSpec, HostStorage } from '../../render/desired.ts';
import { isNfs, isNode } from '../../schema/roles.ts';
import { perObject } from '../../util/memo.ts';
import { addressesOf } from '../core/addresses.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import { poolAwaiting, poolsOf } from './pool.ts';
import { hasFolder, isMade, volumesOf } from './volumes.ts';

/** The GlusterFS volumes that every Node mounts. */
const mountsOf = perObject(
  (context: PlanContext): NonNullable<HostStorage['mounts']> =>
    poolsOf(context).flatMap(({ role }) => {
      const servers = addressesOf(context, ({ roles }) => roles.includes(role));
      return volumesOf(context)
        .filter((volume) => volume.type === role && isMade(volume))
        .map(({ name }) => ({ name, servers }));
    }),
);

export function storageSpecOf(
  context: PlanContext,
  host: LiveHost,
): Partial<Pick<HostSpec, 'storage' | 'roles'>> | undefined {
  const hasPools = poolsOf(context).length > 0;
  if (!hasPools && !isNfs(host)) return undefined;
  const awaiting = poolAwaiting(context, host.name);
  return {
    storage: {
      nfs: isNfs(host) ? exportsOf(context, host) : undefined,
      mounts: hasPools && isNode(host) ? mountsOf(context) : undefined,
    },
    // Its daemon and its open ports stay until the pool has no more use for it.
    ...(awaiting && { roles: [...host.roles, awaiting.role] }),
  };
}

const exportsOf = (context: PlanContext, { state }: LiveHost): HostStorage['nfs'] => ({
  exports: volumesOf(context)
    .filter(({ name, type }) => type === 'nfs' && hasFolder(state, name))
    .map(({ name, rootSquash }) => ({ name, rootSquash })),
  clients: addressesOf(context, isNode),
});
