import type { OpenStack, Pool } from '../schema/openstack-schema.ts';
import { byKey } from '../util/compare.ts';

export const DEFAULT_SUBNET = '10.0.0.0/24';

/** Links that a machine's user data makes, since the kernel's names for volumes depend on their bus and order. */
export const VOLUME_DEVICES = { etcd: '/dev/disk/garboard/etcd', images: '/dev/disk/garboard/images' } as const;

/** One machine that the site file asks for, with its pool's settings and the defaults filled in. */
export interface PoolHost extends Pool {
  name: string;
  pool: string;
  zone?: string;
}

export const stackNameOf = (siteName: string, { stack }: Pick<OpenStack, 'stack'>): string => stack ?? siteName;

export function poolHostsOf(siteName: string, openstack: OpenStack): PoolHost[] {
  const { image, flavor, keyName, zones, floatingIps, configDrive, pools } = openstack;
  return Object.entries(pools)
    .sort(byKey)
    .flatMap(([pool, own]) => {
      const settings = { image, flavor, keyName, zones, floatingIps, configDrive, ...own };
      return numbersOf(own).map((number) => ({
        ...settings,
        name: `${stackNameOf(siteName, openstack)}-${pool}-${number}`,
        pool,
        zone: settings.zones?.[(number - 1) % settings.zones.length],
      }));
    });
}

function numbersOf({ count, without }: Pool): number[] {
  const candidates = Array.from({ length: count + without.length }, (_, index) => index + 1);
  return candidates.filter((number) => !without.includes(number)).slice(0, count);
}

/** Whether the stack has a load balancer of its own there, and so an address. */
export const isOwnLoadBalancer = (loadBalancer: { pool?: string } | undefined): boolean =>
  loadBalancer !== undefined && loadBalancer.pool === undefined;

export const hasPublicApi = ({ apiBalancer, floatingIps = false }: OpenStack): boolean =>
  isOwnLoadBalancer(apiBalancer) && (apiBalancer?.floatingIp ?? floatingIps);
