import { httpsUrl } from '../cluster/addresses.ts';
import { ARTIFACTS, CONFIG, UNITS } from '../cluster/paths.ts';
import type { Site } from '../schema/site.ts';
import { perObject } from '../util/memo.ts';
import { textOf } from '../util/secret.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from './desired.ts';
import { NOTICE, recipeOf, secretFile, textFile } from './files.ts';
import { PROXY_FILE } from './proxy.ts';
import backupScript from './scripts/backup.sh?raw';

type Backup = NonNullable<Site['backup']>;

const SCRIPT = `${ARTIFACTS}/backup.sh`;
const WRAPPER = 'garboard-backup.service';
const TIMER = 'garboard-backup-run.timer';
const JOB = 'garboard-backup-run.service';

export function renderBackup({ backup, etcd, proxy }: ClusterSpec, host: HostSpec): Part {
  // JSON, which the script reads with jq, so that no setting is ever read as shell.
  const settings = {
    etcd: host.etcdServers.map((ip) => httpsUrl(ip, etcd.clientPort)),
    ...(backup && scheduledSettings(backup)),
  };
  const extras = [
    textFile(SCRIPT, backupScript, 0o755),
    textFile(`${CONFIG}/backup.json`, `${JSON.stringify(settings, null, 2)}\n`),
    ...(backup?.s3 ? [credentialsFile(backup.s3)] : []),
  ];
  return backup
    ? { unit: 'garboard-backup', inputs: units(backup.schedule, proxy !== undefined), extras }
    : { inputs: [], extras };
}

/** The digest of where scheduled backups go, and of the means to get there. */
export const backupTargetOf = perObject((backup: Backup): string =>
  recipeOf(JSON.stringify([scheduledSettings({ ...backup, keep: 0 }), backup.s3 && credentialsFile(backup.s3).recipe])),
);

function scheduledSettings({ folder, keep, recipients, s3 }: Backup): object {
  const remote = s3 && { url: `${s3.endpoint}/${s3.bucket}`, prefix: s3.prefix && `${s3.prefix}/`, region: s3.region };
  return { folder, keep, recipients, s3: remote };
}

/** In curl's own format. */
function credentialsFile({ accessKeyId, secretAccessKey }: NonNullable<Backup['s3']>): DesiredFile {
  const user = [accessKeyId, secretAccessKey].map(textOf).join(':');
  return secretFile(`${CONFIG}/backup-s3.conf`, `${NOTICE}user = "${user.replace(/[\\"]/g, '\\$&')}"\n`);
}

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
    `ExecStart=/bin/bash ${SCRIPT} scheduled`,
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
