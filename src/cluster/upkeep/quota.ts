import type { Settings } from '../settings.ts';

const DEFAULT_QUOTA = 2 ** 31;

/** A database that is any fuller would raise the alarm again within minutes. */
export const MAX_USAGE = 0.8;

export const fits = (dbBytes: number, quota: number): boolean => dbBytes <= quota * MAX_USAGE;

/** etcd takes 0 for its default, and a negative number for no limit. */
export function quotaFrom(flag: number | string | undefined): number {
  const bytes = Number(flag) || DEFAULT_QUOTA;
  return bytes < 0 ? Number.POSITIVE_INFINITY : bytes;
}

export const quotaOf = ({ etcd, components }: Pick<Settings, 'etcd' | 'components'>): number =>
  quotaFrom(etcd.quota ?? components.etcd.args['quota-backend-bytes']);
