import { httpsUrl } from '../../cluster/addresses.ts';
import { type BackupKey, backupSettingsOf } from '../../cluster/backups/settings.ts';
import {
  BACKUP_JOB_FILE,
  type BackupSettings,
  type S3Credentials,
  type S3Location,
} from '../../cluster/daemon/backup.ts';
import type { HostState } from '../../cluster/observed.ts';
import { ARTIFACTS, CONFIG } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import { daemonProgram, ownFile, settingsPathOf } from '../../render/daemon.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from '../../render/desired.ts';
import { recipeOf, secretFile, textFile } from '../../render/files.ts';
import { TRUST_STORES } from '../../render/trusted-cas.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { same } from '../../util/compare.ts';
import { jsonOf, jsonText } from '../../util/json.ts';
import { perObject } from '../../util/memo.ts';
import { textOf } from '../../util/secret.ts';
import backupScript from './backup.sh?raw';
import { reservesOf } from './reserves.ts';

type S3 = NonNullable<BackupKey['s3']>;

/** In JSON, which the script reads with jq, so that no setting is ever read as shell. */
interface ScriptSettings {
  etcd: string[];
  folder?: string;
  recipients?: string[];
  uploads?: boolean;
  /** How to run the daemon's job `backup`, and every file that this takes. */
  daemon?: { command: string[]; files: string[] };
}

export const BACKUP_SCRIPT = `${ARTIFACTS}/backup.sh`;
const SCRIPT_SETTINGS = `${CONFIG}/backup.json`;
const JOB_SETTINGS = settingsPathOf('backup');
const CREDENTIALS = `${CONFIG}/backup-s3.json`;
export const backup: Component = {
  docs: { hosts: 'control-plane hosts', job: 'the script that makes every [backup](backups.md)' },
  runsOn: isControlPlane,
  files: renderBackup,
};

function renderBackup(cluster: ClusterSpec, host: HostSpec): Part {
  const backup = backupSettingsOf(cluster);
  const job = jobOf(cluster, host, backup);
  const settings: ScriptSettings = {
    etcd: host.etcdServers.map((ip) => httpsUrl(ip, cluster.etcd.clientPort)),
    folder: backup.folder,
    recipients: backup.recipients,
    uploads: backup.s3 !== undefined,
    daemon: { command: job.command, files: job.files.map(({ path }) => path) },
  };
  const extras = [
    textFile(BACKUP_SCRIPT, backupScript, 0o755),
    textFile(SCRIPT_SETTINGS, jsonText(settings)),
    ...job.files,
    ...(backup.s3 ? [credentialsFile(backup.s3)] : []),
  ];
  return { inputs: [], extras };
}

function jobOf(
  cluster: ClusterSpec,
  host: HostSpec,
  { folder, keep, s3 }: BackupKey,
): { command: string[]; files: DesiredFile[] } {
  const settings: BackupSettings = {
    folder,
    keep,
    reserves: reservesOf(cluster, host),
    s3: s3 && { ...locationOf(s3), credentials: CREDENTIALS, trustStores: TRUST_STORES },
  };
  const { command, inputs } = daemonProgram(cluster, host, 'backup', settings);
  return { command, files: [...inputs, ownFile(cluster, host, BACKUP_JOB_FILE)] };
}

const settingsOn = ({ files }: HostState): ScriptSettings | undefined =>
  jsonOf(files[SCRIPT_SETTINGS]?.text) as ScriptSettings | undefined;

/** Where the host writes now, which the site file may no longer say. */
export const backupFolderOn = (state: HostState): string | undefined => settingsOn(state)?.folder;

/** It cannot until an apply has finished there, with a release that has the job. */
export function canEncryptBackups(state: HostState): boolean {
  return settingsOn(state)?.daemon?.files?.every((path) => state.files[path]?.condition === 'intact') ?? false;
}

/** Whether the host is set up for the very place that the site file names. */
export function usesS3({ files }: HostState, s3: S3): boolean {
  const { url, prefix, region } = (jsonOf(files[JOB_SETTINGS]?.text) as BackupSettings | undefined)?.s3 ?? {};
  return same({ url, prefix, region }, locationOf(s3));
}

/** The digest of where scheduled backups go, and of the means to get there. Another one means a new trial. */
export const backupTargetOf = perObject(({ folder, recipients, s3 }: BackupKey): string =>
  recipeOf(
    JSON.stringify([{ folder, keep: 0, recipients, s3: s3 && locationOf(s3) }, s3 && credentialsFile(s3).recipe]),
  ),
);

export const locationOf = ({ endpoint, bucket, prefix, region }: S3): S3Location => ({
  url: `${endpoint}/${bucket}`,
  prefix: prefix && `${prefix}/`,
  region,
});

function credentialsFile({ accessKeyId, secretAccessKey }: S3): DesiredFile {
  const credentials: S3Credentials = { accessKeyId: textOf(accessKeyId), secretAccessKey: textOf(secretAccessKey) };
  return secretFile(CREDENTIALS, `${JSON.stringify(credentials)}\n`);
}
