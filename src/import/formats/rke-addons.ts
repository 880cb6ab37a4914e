import type { Setting } from '../core/setting.ts';
import { carryCloudProvider, carryIngress } from '../map/addons.ts';
import { type Draft, defaultOf } from '../write/draft.ts';

const DEFAULT = defaultOf('RKE');

export function carryAddons(draft: Draft, root: Setting): void {
  const [metrics, ingress] = [root.get('monitoring', 'provider'), root.get('ingress', 'provider')];
  for (const off of [metrics, ingress].filter(({ text }) => text === 'none'))
    draft.report.add('carried', off, 'it is off here too');
  if (metrics.text !== 'none') draft.set('metricsServer', {}, metrics.isSet ? metrics : DEFAULT);
  if (ingress.text !== 'none') carryIngress(draft, ingress.isSet ? ingress : DEFAULT, 'ingress-nginx');
  draft.report.drop(root.get('ingress'), 'it is for ingress-nginx; see ingress.args and ingress.group');
  draft.report.drop(root.get('monitoring'), 'see metricsServer.values');
  for (const key of ['addons', 'addons_include'])
    draft.report.drop(root.get(key), 'save the manifests as files, and list them in addons.*.manifests');
  carryCloudProvider(draft, root.get('cloud_provider', 'name'));
  draft.report.drop(root.get('cloud_provider'), "put the cloud controller's settings in cloudProvider.config");
  carryBackups(draft, root.get('services', 'etcd'));
}

function carryBackups(draft: Draft, etcd: Setting): void {
  const config = etcd.get('backup_config');
  const [enabled, interval] = [config.get('enabled'), config.get('interval_hours')];
  if (enabled.toggle !== undefined) draft.set('backup.enabled', `${enabled.toggle}`, enabled);
  if (config.isSet && enabled.toggle !== false) {
    const hours = Number(interval.text ?? 12);
    const schedule = hours === 24 ? 'daily' : hours === 1 ? 'hourly' : `*-*-* 00/${hours}:00:00`;
    if (Number.isInteger(hours) && 24 % hours === 0)
      draft.set('backup.schedule', schedule, interval.isSet ? interval : DEFAULT);
    else draft.report.drop(interval, 'it does not divide a day evenly, so set backup.schedule');
    draft.carry('backup.keep', config.get('retention'));
    draft.set('backup.keep', '6', DEFAULT);
    carryS3(draft, config.get('s3backupconfig'));
  }
  for (const key of ['snapshot', 'creation', 'retention'])
    draft.report.drop(etcd.get(key), "it is for RKE's legacy snapshots; see backup.schedule and backup.keep");
}

function carryS3(draft: Draft, s3: Setting): void {
  const [bucket, endpoint] = [s3.get('bucket_name'), s3.get('endpoint')];
  if (!bucket.text) return;
  const { text: server = 's3.amazonaws.com' } = endpoint;
  draft.set(
    'backup.s3.endpoint',
    server.includes('://') ? server : `https://${server}`,
    endpoint.isSet ? endpoint : DEFAULT,
  );
  draft.carry('backup.s3.bucket', bucket);
  draft.carry('backup.s3.prefix', s3.get('folder'));
  draft.carry('backup.s3.region', s3.get('region'));
  const secrets = [
    ['accessKeyId', s3.get('access_key'), 'S3_ACCESS_KEY_ID', "the ID of a key for the backups' bucket"],
    ['secretAccessKey', s3.get('secret_key'), 'S3_SECRET_ACCESS_KEY', 'the secret of that key'],
  ] as const;
  for (const [key, setting, name, meaning] of secrets) {
    const target = ['backup', 's3', key];
    if (setting.isSet) draft.carrySecret(target, setting, name, meaning);
    else draft.set(target, draft.variable(name, meaning), bucket, 'S3 needs a key, so it is a variable');
  }
  const recipient = draft.variable('BACKUP_RECIPIENT', 'an age public key, to which backups are encrypted');
  draft.append('backup.recipients', recipient, bucket, 'backups in S3 are always encrypted, so the key is a variable');
}
