import type { Sample } from '../renewal/metrics.ts';
import type { Finding } from './findings.ts';
import type { View } from './view.ts';

/** The metrics of a core host. */
export function samplesOf(view: View | undefined, findings: Finding[]): Sample[] {
  const { disks = [], backup } = view?.reports[view.self] ?? {};
  const seconds = (name: string, ms: number | undefined): Sample[] =>
    ms ? [{ name, value: Math.floor(ms / 1000) }] : [];
  // There would else be one for each worker.
  const alerts = findings.filter(({ name, holds }) => holds || name !== 'RenewalFailed');
  return [
    ...alerts.map(({ name, labels, holds }) => ({ name: 'alert', labels: { name, ...labels }, value: Number(holds) })),
    ...disks.flatMap(({ folder, size, free }) => [
      { name: 'disk_size_bytes', labels: { folder }, value: size },
      { name: 'disk_free_bytes', labels: { folder }, value: free },
    ]),
    ...seconds('authority_expiry_timestamp_seconds', view?.record.keys.expires),
    ...seconds('backup_success_timestamp_seconds', backup?.lastGood),
  ];
}
