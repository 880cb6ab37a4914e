import { isBootstrap, restoreIn } from '../../cluster/in-progress.ts';
import type { HostState } from '../../cluster/observed.ts';
import { flagsIn, unitPath } from '../../render/unit-file.ts';
import { quotaFrom, quotaOf } from '../../render/etcd-quota.ts';
import type { Site } from '../../schema/site.ts';
import { MEBIBYTE } from '../../util/bytes.ts';
import { memoized } from '../../util/memo.ts';
import type { PlanContext } from '../core/context.ts';
import type { Refusal } from '../core/step.ts';

/** A database that is any fuller would raise the alarm again within minutes. */
const MAX_USAGE = 0.8;

export const fits = (dbBytes: number, quota: number): boolean => dbBytes <= quota * MAX_USAGE;

const quotaIn = memoized((unit: string): number => quotaFrom(flagsIn(unit)['quota-backend-bytes']));

export const runningQuotaOf = ({ files }: HostState): number => quotaIn(files[unitPath('etcd')]?.text ?? '');

/** It is the lowering that is refused. A cluster that has grown into its quota keeps it. */
export function checkQuota({ site, live, observed, record }: PlanContext): Refusal[] {
  const running = Math.max(
    ...live.filter(({ state }) => state.units.etcd?.healthyWith).map(({ state }) => runningQuotaOf(state)),
  );
  if (quotaOf(site) >= running || isBootstrap(record) || restoreIn(record)) return [];
  if (observed.etcd)
    return checkRoom(
      site,
      "etcd's database",
      observed.etcd.dbBytes,
      ', or shrink the database first: garboard etcd defrag',
    );
  const message = 'etcd.quota cannot be lowered while etcd is unreachable, because the size of its database is unknown';
  return [
    { code: 'quota-too-small', message, fix: `Set it back to ${mebibytes(running)}, apply, and lower it afterwards.` },
  ];
}

export function checkRoom(site: Site, what: string, bytes: number, otherwise = ''): Refusal[] {
  if (fits(bytes, quotaOf(site))) return [];
  const message = `${what} is ${mebibytes(bytes)}, so with an etcd.quota of ${mebibytes(quotaOf(site))} etcd would soon refuse every write`;
  return [
    { code: 'quota-too-small', message, fix: `Set etcd.quota to ${mebibytes(bytes / MAX_USAGE)} or more${otherwise}.` },
  ];
}

const mebibytes = (bytes: number): string => `${Math.ceil(bytes / MEBIBYTE)}Mi`;
