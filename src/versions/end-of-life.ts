import { isoTime } from '../util/time.ts';
import { minorOf } from './minors.ts';
import type { Software, Versions } from './software.ts';

/** The last day of each minor's support, from Kubernetes' release schedule and containerd's RELEASES.md. etcd publishes no dates. */
const LAST_DAYS: Partial<Record<Software, Record<string, string>>> = {
  kubernetes: {
    '1.32': '2026-02-28',
    '1.33': '2026-06-28',
    '1.34': '2026-10-27',
    '1.35': '2027-02-28',
    '1.36': '2027-06-28',
    '1.37': '2027-10-28',
  },
  containerd: {
    '1.7': '2026-09-30',
    '2.0': '2027-03-31',
    '2.1': '2026-07-03',
    '2.2': '2026-11-06',
    '2.3': '2028-04-30',
  },
};

export function endOfLifeWarnings(versions: Versions, now: number): string[] {
  const today = isoTime(now).slice(0, 10);
  return Object.entries(LAST_DAYS).flatMap(([component, lastDays]) => {
    const minor = minorOf(versions[component as Software]);
    const lastDay = lastDays[minor];
    return lastDay && lastDay < today
      ? `${component} ${minor} reached its end of life on ${lastDay}, and its makers no longer fix it. Raise versions.${component}.`
      : [];
  });
}
