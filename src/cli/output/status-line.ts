import type { Status } from '../../plan/health/status.ts';
import { compact } from '../../util/lists.ts';
import { oneLine } from './progress.ts';

const MAX_REASON = 300;

/** As a Nagios plug-in prints it: a verdict, a reason, and figures after a bar. */
export function statusLine({ site, healthy, problems, hosts, etcd, api, backup }: Status): string {
  const verdict = healthy ? 'OK' : api.available && etcd.quorum && etcd.alarms.length === 0 ? 'WARNING' : 'CRITICAL';
  const [first = '', ...others] = problems;
  const more = others.length > 0 ? ` (and ${others.length} more)` : '';
  const reason = healthy
    ? 'is healthy'
    : `is degraded: ${oneLine(first).replaceAll('|', '/').slice(0, MAX_REASON)}${more}`;
  const days = hosts.flatMap(({ certificates }) => certificates[0]?.daysLeft ?? []);
  const figures = compact([
    `problems=${problems.length}`,
    `hosts_reachable=${hosts.filter(({ reachable }) => reachable).length};;;0;${hosts.length}`,
    `members_up=${etcd.members.filter((member) => member.healthy).length};;;0;${etcd.members.length}`,
    days.length > 0 && `certificate_days=${Math.min(...days)}`,
    backup.ageSeconds !== null && `backup_age=${backup.ageSeconds}s`,
  ]);
  return `${verdict}: cluster ${site} ${reason} | ${figures.join(' ')}`;
}
