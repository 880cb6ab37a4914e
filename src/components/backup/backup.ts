import { httpsUrl } from '../../cluster/addresses.ts';
import { osPackage } from '../../cluster/packages.ts';
import { ARTIFACTS, CONFIG } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from '../../render/desired.ts';
import { NOTICE, recipeOf, secretFile, textFile } from '../../render/files.ts';
import { isControlPlane } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { perObject } from '../../util/memo.ts';
import { textOf } from '../../util/secret.ts';
import backupScript from './backup.sh?raw';

type Backup = NonNullable<Site['backup']>;

export const BACKUP_SCRIPT = `${ARTIFACTS}/backup.sh`;
export const backup: Component = {
  docs: { hosts: 'control-plane hosts', job: 'the script that makes every [backup](backups.md)' },
  runsOn: isControlPlane,
  files: renderBackup,
  needs: [{ package: osPackage('age'), when: (site) => (site.backup?.recipients.length ?? 0) > 0 }],
};

function renderBackup({ backup, etcd }: ClusterSpec, host: HostSpec): Part {
  // JSON, which the script reads with jq, so that no setting is ever read as shell.
  const settings = {
    etcd: host.etcdServers.map((ip) => httpsUrl(ip, etcd.clientPort)),
    ...(backup && scheduledSettings(backup)),
  };
  const extras = [
    textFile(BACKUP_SCRIPT, backupScript, 0o755),
    textFile(`${CONFIG}/backup.json`, `${JSON.stringify(settings, null, 2)}\n`),
    ...(backup?.s3 ? [credentialsFile(backup.s3)] : []),
  ];
  return { inputs: [], extras };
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
