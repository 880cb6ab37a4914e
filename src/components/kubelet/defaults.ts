import { entriesOf } from '../../cluster/host-settings.ts';
import type { ClusterSpec, DesiredFile, HostSpec } from '../../render/desired.ts';
import { asList, asMap, type Data } from '../../render/edits/data.ts';
import { milliseconds } from '../../render/edits/scalars.ts';
import { NOTICE, textFile } from '../../render/files.ts';
import type { NodeLayer } from '../../schema/node-schema.ts';
import { isCore } from '../../schema/roles.ts';
import { GIBIBYTE, MEBIBYTE } from '../../util/bytes.ts';

// These lines of the kubelet's configuration tell it of a cluster that has lost its record.
export const STRICT_DEFAULTS_NOTE = '# This cluster has the defaults for new clusters.\n';
export const ADOPTED_NOTE = '# This cluster was adopted from kubeadm.\n';

/** Every container that follows a log or a ConfigMap takes some, and all that run as one user share them. */
export const NODE_LIMITS = { 'fs.inotify.max_user_instances': 8192, 'fs.inotify.max_user_watches': 524288 };

/** The site's own sysctl wins. */
export function limitsOf(layers: NodeLayer[]): [sysctl: string, least: number][] {
  const own = entriesOf(layers, 'sysctls').map(([name]) => name.replaceAll('/', '.'));
  return Object.entries(NODE_LIMITS).filter(([name]) => !own.includes(name));
}

/** The steps lie at 0.8 of each power of two, away from the sizes in which machines are sold. */
export const memoryClassOf = (bytes: number): number => 2 ** Math.floor(Math.log2(bytes / 0.8));

type Reservations = Partial<Record<'kubeReserved' | 'systemReserved', object>>;

/** The control plane and etcd run outside of pods, so the scheduler knows of them only by this. */
export function defaultReservations(cluster: ClusterSpec, host: HostSpec, layers: NodeLayer[]): Reservations {
  const { memoryClass: size } = host;
  // The memory manager insists that its own figures add up to these.
  if (!cluster.hasStrictDefaults || !size || mentions(cluster, layers, /reservedMemory|reserved-memory/)) return {};
  const share = (fraction: number, gibibytes: number): number => Math.min(size * fraction, gibibytes * GIBIBYTE);
  const amounts = (cpu: number, memory: number): object => ({ cpu: `${cpu}m`, memory: `${memory / MEBIBYTE}Mi` });
  return {
    kubeReserved: isCore(host) ? amounts(400, share(1 / 8, 2) + share(1 / 4, 4)) : amounts(100, share(1 / 8, 2)),
    systemReserved: amounts(100, share(1 / 16, 1)),
  };
}

/** The kubelet does not start with half of this and half of the site's, or with the feature turned off. */
export const defaultShutdown = (cluster: ClusterSpec, layers: NodeLayer[]): Data =>
  cluster.hasStrictDefaults && !mentions(cluster, layers, /shutdownGracePeriod|GracefulNodeShutdown\W+false/)
    ? { shutdownGracePeriod: '120s', shutdownGracePeriodCriticalPods: '30s' }
    : {};

/**
 * Every Node watches all Nodes, so reports that tell of no change would grow with their square. A kubelet still reports
 * a change at once, and shows by its lease that it is alive. A site that has timed either may count on the reports.
 */
export const defaultStatusReports = (cluster: ClusterSpec, layers: NodeLayer[]): Data =>
  mentions(cluster, layers, /nodeStatusUpdateFrequency|node-status-update-frequency|nodeLeaseDurationSeconds/)
    ? {}
    : { nodeStatusReportFrequency: '8760h' };

function mentions({ components, featureGates }: ClusterSpec, layers: NodeLayer[], pattern: RegExp): boolean {
  const edits = layers.flatMap(({ edits = [] }) => edits).map(({ key, value }) => [key, value]);
  return pattern.test(JSON.stringify([edits, components.kubelet.args, featureGates]));
}

/**
 * The kubelet writes such a file itself and has logind read it, but unattended-upgrades has one that sorts later, and
 * graceful shutdown is then off.
 */
export function inhibitDelayFiles({ shutdownGracePeriod, shutdownGracePeriodByPodPriority }: Data): DesiredFile[] {
  const seconds = asList(shutdownGracePeriodByPodPriority).reduce<number>(
    (sum, item) => sum + Number(asMap(item).shutdownGracePeriodSeconds ?? 0),
    typeof shutdownGracePeriod === 'string' ? Math.ceil(milliseconds(shutdownGracePeriod) / 1000) : 0,
  );
  const text = `${NOTICE}[Login]\nInhibitDelayMaxSec=${seconds}\n`;
  return seconds > 0 ? [textFile('/etc/systemd/logind.conf.d/zz-garboard.conf', text, 0o644)] : [];
}
