import { isBootstrap, restoreIn } from '../../cluster/in-progress.ts';
import type { HostState } from '../../cluster/observed.ts';
import { fits, MAX_USAGE, quotaFrom, quotaOf } from '../../cluster/upkeep/quota.ts';
import { flagsIn, unitPath } from '../../render/unit-file.ts';
import type { Site } from '../../schema/site.ts';
import { mebibyteQuantity } from '../../util/bytes.ts';
import { memoized } from '../../util/memo.ts';
import type { PlanContext } from '../core/context.ts';
import type { Refusal } from '../core/step.ts';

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
    {
      code: 'quota-too-small',
      message,
      fix: `Set it back to ${mebibyteQuantity(running)}, apply, and lower it afterwards.`,
    },
  ];
}

export function checkRoom(site: Site, what: string, bytes: number, otherwise = ''): Refusal[] {
  if (fits(bytes, quotaOf(site))) return [];
  const message = `${what} is ${mebibyteQuantity(bytes)}, so with an etcd.quota of ${mebibyteQuantity(quotaOf(site))} etcd would soon refuse every write`;
  return [
    {
      code: 'quota-too-small',
      message,
      fix: `Set etcd.quota to ${mebibyteQuantity(bytes / MAX_USAGE)} or more${otherwise}.`,
    },
  ];
}
