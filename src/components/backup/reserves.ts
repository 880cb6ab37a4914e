import type { Reserves } from '../../cluster/daemon/backup.ts';
import { layersOf } from '../../cluster/node-layers.ts';
import { quotaOf } from '../../cluster/upkeep/quota.ts';
import type { ClusterSpec, HostSpec } from '../../render/desired.ts';
import { applyEdits } from '../../render/edits/apply.ts';
import { asMap, type Data } from '../../render/edits/data.ts';
import { ALL_OR_NOTHING_DEFAULTS } from '../../render/edits/fields.ts';
import { isEtcd } from '../../schema/roles.ts';

const QUANTITY = /^([\d.]+(?:[eE]\+?\d+)?)(?:([kKMGTPE])(i?))?$/;

export function reservesOf(cluster: ClusterSpec, host: HostSpec): Reserves {
  const quota = quotaOf(cluster);
  const { kubeletDir, containerdDir } = cluster.nodes;
  const folders = { 'nodefs.available': kubeletDir, 'imagefs.available': containerdDir };
  return {
    etcd: isEtcd(host)
      ? { dataDir: cluster.etcd.dataDir, quota: Number.isFinite(quota) ? quota : undefined }
      : undefined,
    evictions: thresholdsOf(cluster, host).flatMap((signals) =>
      Object.entries(folders).flatMap(([signal, folder]) => {
        const amount = amountOf(signals[signal]);
        return amount ? { folder, ...amount } : [];
      }),
    ),
  };
}

/** The hard and the soft ones, by signal. A flag wins over the configuration. */
function thresholdsOf(cluster: ClusterSpec, host: HostSpec): Data[] {
  const edits = layersOf(cluster, host).flatMap((layer) => layer.edits ?? []);
  const { config } = applyEdits({}, edits, cluster.versions.kubernetes);
  const flag = (name: string): Data | undefined => {
    const pairs = cluster.components.kubelet.args[name]?.split(',');
    return pairs && (Object.fromEntries(pairs.map((pair) => pair.split('<').map((part) => part.trim()))) as Data);
  };
  const defaults =
    (!config.evictionHard || config.mergeDefaultEvictionSettings) && ALL_OR_NOTHING_DEFAULTS.evictionHard;
  return [
    flag('eviction-hard') ?? { ...asMap(defaults), ...asMap(config.evictionHard) },
    flag('eviction-soft') ?? asMap(config.evictionSoft),
  ];
}

function amountOf(threshold: unknown): { bytes: number } | { percent: number } | undefined {
  if (typeof threshold !== 'string') return undefined;
  const percent = threshold.endsWith('%') ? Number.parseFloat(threshold) : undefined;
  // To the kubelet, 100% means none, as 0% does.
  if (percent !== undefined) return percent < 100 ? { percent } : undefined;
  const [, number, prefix, binary] = QUANTITY.exec(threshold) ?? [];
  const power = prefix ? 'KMGTPE'.indexOf(prefix.toUpperCase()) + 1 : 0;
  return number ? { bytes: Number(number) * (binary ? 1024 : 1000) ** power } : undefined;
}
