import { holdsCertificates } from '../../../cluster/upkeep/certificates.ts';
import { MAX_USAGE } from '../../../cluster/upkeep/quota.ts';
import type { CoreSettings } from '../../../cluster/upkeep/settings.ts';
import { isControlPlane } from '../../../schema/roles.ts';
import { compact, unique } from '../../../util/lists.ts';
import { DAY_MS, isoTime, MINUTE_MS } from '../../../util/time.ts';
import { toleranceOf } from './clock.ts';
import type { Alert } from './surroundings.ts';
import { lifetimeIn, newestReportOf, recordedHost, type View } from './view.ts';

const AUTHORITY_WARNING_MS = 180 * DAY_MS;
/** An alert ends lower than it starts, so that it does not flap. */
const DISK_USAGE = { starts: 0.9, ends: 0.85 };

/** One alert's condition, as far as it is known. What cannot be seen has no finding, and so neither starts nor ends. */
export interface Finding extends Alert {
  holds: boolean;
  /** How long it must hold before it is told. */
  waitMs: number;
}

export const keyOf = ({ name, labels }: Pick<Alert, 'name' | 'labels'>): string =>
  [name, ...Object.values(labels)].join(' ');

type IsFiring = (key: string) => boolean;

export const findingsOf = (view: View, settings: CoreSettings, isFiring: IsFiring): Finding[] => [
  ...hostFindings(view),
  ...etcdFindings(view, settings),
  ...renewalFindings(view),
  ...reportFindings(view, isFiring),
];

function finding(
  name: string,
  labels: Alert['labels'],
  holds: unknown,
  summary: string,
  more?: Partial<Finding>,
): Finding {
  return { name, labels, holds: Boolean(holds), summary, severity: 'warning', waitMs: 0, ...more };
}

/** A restart in a rolling change is over within this. */
const LASTING = { waitMs: MINUTE_MS };

const isHeld = (view: View, name: string): boolean => newestReportOf(view)?.held.includes(name) === true;

function hostFindings(view: View): Finding[] {
  const { record, reports } = view;
  const isUp = (name: string): boolean => Object.values(reports).some(({ membersUp }) => membersUp.includes(name));
  const severity = record.voters.some(({ name }) => isUp(name)) ? 'warning' : 'critical';
  const cause = severity === 'critical' ? 'has no quorum' : 'is down';
  return [
    ...record.voters.map(({ name: host }) =>
      finding(
        'EtcdMemberDown',
        { host },
        !isUp(host) && !isHeld(view, host),
        `The etcd member on ${host} ${cause}. See garboard status.`,
        { ...LASTING, severity },
      ),
    ),
    ...record.hosts.filter(isControlPlane).map(({ name: host }) => {
      const summary = `${reports[host] ? `The API server on ${host} is not ready` : `The control-plane host ${host} does not answer`}. See garboard status.`;
      return finding(
        'ControlPlaneDown',
        { host },
        !reports[host]?.apiServer?.isReady && !isHeld(view, host),
        summary,
        LASTING,
      );
    }),
  ];
}

function etcdFindings({ members }: View, { etcd: { quota = Number.POSITIVE_INFINITY } }: CoreSettings): Finding[] {
  const states = Object.values(members);
  if (states.length === 0) return [];
  const usage = Math.max(...states.map(({ usedBytes = 0 }) => usedBytes)) / quota;
  return [
    ...['NOSPACE', 'CORRUPT'].map((alarm) =>
      finding(
        'EtcdAlarm',
        { alarm },
        states.some(({ alarms }) => alarms.includes(alarm)),
        `etcd has raised the alarm ${alarm}, and refuses all writes. See garboard status.`,
        { severity: 'critical' },
      ),
    ),
    finding(
      'EtcdFilling',
      {},
      usage > MAX_USAGE,
      `etcd's data takes ${percent(usage)} of its quota. Delete some, or raise etcd.quota.`,
      { waitMs: 15 * MINUTE_MS },
    ),
  ];
}

function renewalFindings(view: View): Finding[] {
  const { record, reports, now } = view;
  const accounts = compact(Object.values(reports).map(({ overdue }) => overdue));
  const hosts = unique([
    ...record.hosts.filter(holdsCertificates).map(({ name }) => name),
    ...accounts.flatMap(Object.keys),
  ]);
  // A host needs only one signer, so it is late only if all of them say so.
  const late = (accounts.length > 0 ? hosts : []).map((host) => {
    const isLate = accounts.every((overdue) => Object.hasOwn(overdue, host)) && !isHeld(view, host);
    const summary = `${host} has not renewed its certificates. ${isLate ? accounts[0]?.[host] : ''}`;
    // A new host is recorded before it is installed.
    return finding('RenewalFailed', { host }, isLate, summary, {
      waitMs: Math.min(30 * MINUTE_MS, lifetimeIn(record) / 10),
    });
  });
  const { expires } = record.keys;
  if (now === undefined || expires === undefined) return late;
  const summary = `A CA of the cluster ends at ${isoTime(expires)}. Replace it with: garboard rotate ca --allow restart-pods`;
  return [...late, finding('AuthorityExpiring', {}, expires - now < AUTHORITY_WARNING_MS, summary)];
}

function reportFindings({ reports, record, now }: View, isFiring: IsFiring): Finding[] {
  const clocks = Object.entries(reports).map(([host, { clock }]) => {
    const isOff = now === undefined || Math.abs(clock - now) > toleranceOf(lifetimeIn(record));
    return finding(
      'ClockWrong',
      { host },
      isOff,
      `The clock of ${host} differs from those of the other hosts.`,
      LASTING,
    );
  });
  const backups = Object.entries(reports).map(([host, { backup }]) =>
    finding('BackupFailed', { host }, backup?.error, `The last backup on ${host} failed: ${backup?.error}`),
  );
  const disks = Object.entries(reports).flatMap(([host, report]) =>
    report.disks.map(({ folder, size, free }) => {
      const [name, labels, usage] = ['DiskFilling', { host, folder }, 1 - free / size];
      const limit = isFiring(keyOf({ name, labels })) ? DISK_USAGE.ends : DISK_USAGE.starts;
      return finding(name, labels, usage >= limit, `The disk of ${folder} on ${host} is ${percent(usage)} full.`);
    }),
  );
  return [...clocks, ...backups, ...disks];
}

/** Whether an alert is about something that the cluster no longer has. */
export function hasLostSubject({ name, labels: { host, folder } }: Alert, { record, reports }: View): boolean {
  if (host === undefined) return false;
  if (name === 'EtcdMemberDown') return !record.voters.some((voter) => voter.name === host);
  const recorded = recordedHost(record, host);
  if (!recorded && name === 'RenewalFailed')
    return Object.values(reports).some(({ overdue }) => overdue && !Object.hasOwn(overdue, host));
  if (!recorded || (name === 'ControlPlaneDown' && !isControlPlane(recorded))) return true;
  return folder !== undefined && reports[host]?.disks.every((disk) => disk.folder !== folder) === true;
}

const percent = (share: number): string => `${Math.round(share * 100)}%`;
