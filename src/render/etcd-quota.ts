import type { Site } from '../schema/site.ts';

const DEFAULT_QUOTA = 2 ** 31;

/** etcd takes 0 for its default, and a negative number for no limit. */
export function quotaFrom(flag: number | string | undefined): number {
  const bytes = Number(flag) || DEFAULT_QUOTA;
  return bytes < 0 ? Number.POSITIVE_INFINITY : bytes;
}

export const quotaOf = ({ etcd, components }: Pick<Site, 'etcd' | 'components'>): number =>
  quotaFrom(etcd.quota ?? components.etcd.args['quota-backend-bytes']);
