import { scheduledBackupsOf } from '../../cluster/backups/settings.ts';
import { renewalMarginOf } from '../../cluster/keys.ts';
import type { Site } from '../../schema/site.ts';
import { DAY_MS } from '../../util/time.ts';

/** Twice the longest gap of the schedule, where that can be told from its name. Else two days. */
const BACKUP_DAYS: Partial<Record<string, number>> = { hourly: 2 / 24, weekly: 14, monthly: 62 };

const alert = (name: string, expr: string, wait: string, severity: string, summary: string): object => ({
  alert: name,
  expr,
  for: wait,
  labels: { severity },
  annotations: { summary },
});

export function alertsOf(site: Site): object[] {
  const backup = scheduledBackupsOf(site);
  const members = 'count(up{job="etcd"})';
  const following = '(sum(etcd_server_has_leader) or vector(0))';
  const margin = Math.round(renewalMarginOf(site.pki.certificateLifetime) / 1000);
  const oldest = Math.round(((BACKUP_DAYS[backup?.schedule ?? ''] ?? 2) * DAY_MS) / 1000);
  return [
    alert(
      'EtcdQuorumAtRisk',
      `${following} < ${members}`,
      '30s',
      'warning',
      'An etcd member is down or has no leader. See garboard status.',
    ),
    alert(
      'EtcdQuorumLost',
      `${following} <= ${members} / 2`,
      '30s',
      'critical',
      'etcd has no quorum. See garboard diagnose.',
    ),
    alert('TargetDown', 'up == 0', '5m', 'warning', '{{ $labels.job }} on {{ $labels.instance }} does not answer.'),
    alert(
      'CertificateExpiresSoon',
      `min by (instance) (garboard_certificate_expiry_timestamp_seconds) - time() < ${margin}`,
      '1m',
      'warning',
      'A certificate on {{ $labels.instance }} has not renewed itself. garboard apply renews it.',
    ),
    ...(backup
      ? [
          alert(
            'BackupTooOld',
            `time() - (max(garboard_backup_success_timestamp_seconds) or vector(0)) > ${oldest}`,
            '1h',
            'warning',
            'No control-plane host has made a backup lately. See garboard status.',
          ),
        ]
      : []),
  ];
}
