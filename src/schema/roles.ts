import { perObject } from '../util/memo.ts';

/** Each is a GlusterFS pool of its own. */
export const POOL_ROLES = ['glusterfs', 'glusterfs-registry'] as const;
export type PoolRole = (typeof POOL_ROLES)[number];
/** Also the types of volumes. */
export const STORAGE_ROLES = ['nfs', ...POOL_ROLES] as const;
export type StorageRole = (typeof STORAGE_ROLES)[number];

export const ROLES = ['control-plane', 'etcd', 'worker', 'lb', ...STORAGE_ROLES] as const;
export type Role = (typeof ROLES)[number];

export interface HasRoles {
  roles: readonly Role[];
}

export const isControlPlane = (host: HasRoles): boolean => host.roles.includes('control-plane');
export const isEtcd = (host: HasRoles): boolean => host.roles.includes('etcd');
export const isWorker = (host: HasRoles): boolean => host.roles.includes('worker');
export const isLoadBalancer = (host: HasRoles): boolean => host.roles.includes('lb');
export const isNfs = (host: HasRoles): boolean => host.roles.includes('nfs');
export const poolRoleOf = (host: HasRoles): PoolRole | undefined =>
  POOL_ROLES.find((role) => host.roles.includes(role));
export const isStorage = (host: HasRoles): boolean => isNfs(host) || poolRoleOf(host) !== undefined;
/** Core hosts keep the whole record and carry the lock. */
export const isCore = (host: HasRoles): boolean => isControlPlane(host) || isEtcd(host);
export const isNode = (host: HasRoles): boolean => isControlPlane(host) || isWorker(host);

/** Of a host in the site file or in the record. */
export const joinsByScript = (host: { name: string; join?: string; settings?: { join?: unknown } }): boolean =>
  (host.join ?? host.settings?.join) === 'script';

export const storageRolesOf = perObject((hosts: readonly { roles: readonly Role[] }[]): StorageRole[] =>
  STORAGE_ROLES.filter((role) => hosts.some(({ roles }) => roles.includes(role))),
);
