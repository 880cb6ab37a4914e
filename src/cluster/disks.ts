import { isEtcd, isNode } from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';
import { STORAGE } from './paths.ts';

export interface Disk {
  use: 'etcd' | 'images' | 'storage';
  device: string;
  folder: string;
}

export function disksOf(
  { etcd, nodes }: Pick<Site, 'etcd' | 'nodes'>,
  host: Pick<SiteHost, 'disks' | 'roles'>,
): Disk[] {
  const { disks } = host;
  return [
    ...(disks?.etcd && isEtcd(host) ? [{ use: 'etcd' as const, device: disks.etcd, folder: etcd.dataDir }] : []),
    ...(disks?.images && isNode(host)
      ? [{ use: 'images' as const, device: disks.images, folder: nodes.containerdDir }]
      : []),
    ...(disks?.storage ? [{ use: 'storage' as const, device: disks.storage, folder: STORAGE }] : []),
  ];
}
