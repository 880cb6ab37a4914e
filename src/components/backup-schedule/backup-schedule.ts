import { scheduledBackupsOf } from '../../cluster/backups/settings.ts';
import { STATE, UNITS } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import type { DesiredFile } from '../../render/desired.ts';
import { NOTICE, textFile } from '../../render/files.ts';
import { PROXY_FILE } from '../../render/proxy.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { BACKUP_SCRIPT } from '../backup/backup.ts';

export const BACKUP_UNIT = 'garboard-backup';
const WRAPPER = `${BACKUP_UNIT}.service`;
const TIMER = 'garboard-backup-run.timer';
const JOB = 'garboard-backup-run.service';
const STATUS = `${STATE}/backup-status.json`;

// No later run would clear the last error, and a schedule that comes back is tried anew.
const FORGET_RUNS = `rm -f ${STATE}/backup-tried
if jq -c 'del(.error, .noRoom)' ${STATUS} > ${STATUS}.garboard-new 2> /dev/null; then mv -f ${STATUS}.garboard-new ${STATUS}; fi
rm -f ${STATUS}.garboard-new`;

export const backupSchedule: Component = {
  docs: {
    hosts: 'control-plane hosts, unless `backup.enabled` is `false`',
    job: 'stands for `garboard-backup-run.timer`, which makes [scheduled backups](backups.md#scheduling)',
  },
  runsOn: (host, site) => isControlPlane(host) && scheduledBackupsOf(site) !== undefined,
  files(cluster) {
    const backup = scheduledBackupsOf(cluster);
    return backup && { inputs: units(backup.schedule, cluster.proxy !== undefined) };
  },
  unit: {
    name: BACKUP_UNIT,
    rollout: 'serial',
    since: () => '0.3.0',
    probe: () => ({ kind: 'file', path: '/run/garboard-backup' }),
    helpers: ['garboard-backup-run'],
    teardown: { afterStop: `(umask 077\n${FORGET_RUNS})` },
  },
};

function units(schedule: string, hasProxy: boolean): DesiredFile[] {
  const unit = (name: string, lines: string[]): DesiredFile =>
    textFile(`${UNITS}/${name}`, `${NOTICE}${lines.join('\n')}\n`, 0o644);
  const timer = unit(TIMER, [
    '[Unit]',
    'Description=Schedule of the backups of the cluster',
    `PartOf=${WRAPPER}`,
    '',
    '[Timer]',
    `OnCalendar=${schedule}`,
    'AccuracySec=1s',
    'Persistent=true',
  ]);
  const job = unit(JOB, [
    '[Unit]',
    'Description=One backup of the cluster',
    `PartOf=${WRAPPER}`,
    'Wants=network-online.target',
    'After=network-online.target',
    // Else a few quick failures would stop the timer for good.
    'StartLimitIntervalSec=0',
    '',
    '[Service]',
    'Type=oneshot',
    `ExecStart=/bin/bash ${BACKUP_SCRIPT} scheduled`,
    ...(hasProxy ? [`EnvironmentFile=-${PROXY_FILE}`] : []),
    'TimeoutStartSec=2h',
    // etcd shares the disk and the processors.
    'Nice=10',
    'IOSchedulingPriority=7',
  ]);
  // garboard starts, stops and watches only services, and reloads systemd only when that one file has changed.
  const wrapper = unit(WRAPPER, [
    `# Stands for ${TIMER} (${timer.recipe}) and its service (${job.recipe}).`,
    '[Unit]',
    'Description=Scheduled backups of the cluster',
    `BindsTo=${TIMER}`,
    `After=${TIMER}`,
    '',
    '[Service]',
    'Type=oneshot',
    'RemainAfterExit=yes',
    'ExecStart=/bin/true',
    'RuntimeDirectory=garboard-backup',
    '',
    '[Install]',
    'WantedBy=multi-user.target',
  ]);
  return [wrapper, timer, job];
}
