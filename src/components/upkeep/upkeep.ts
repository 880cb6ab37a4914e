import { scheduledBackupsOf } from '../../cluster/backups/settings.ts';
import { CONFIG, STATE } from '../../cluster/paths.ts';
import { holdsCertificates } from '../../cluster/upkeep/certificates.ts';
import { quotaOf } from '../../cluster/upkeep/quota.ts';
import {
  CORE_HOST_FILE,
  type CoreSettings,
  type UpkeepSettings,
  type UpkeepStart,
  type Webhook,
} from '../../cluster/upkeep/settings.ts';
import { type Component, loopbackPort, loopbackProbe, type Port } from '../../render/component.ts';
import { daemonProgram, ownFile } from '../../render/daemon.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from '../../render/desired.ts';
import { authorityCert, pemFile, secretFile, textFile } from '../../render/files.ts';
import { ownPortsOf } from '../../render/own-ports.ts';
import { proxyVariables } from '../../render/proxy.ts';
import { TRUST_STORES } from '../../render/trusted-cas.ts';
import { unitFile } from '../../render/unit-file.ts';
import { isControlPlane, isCore, isEtcd } from '../../schema/roles.ts';
import { jsonText } from '../../util/json.ts';
import { compact } from '../../util/lists.ts';
import { textOf } from '../../util/secret.ts';

const UPKEEP_UNIT = 'garboard-upkeep';
const WEBHOOK = `${CONFIG}/webhook.json`;
const SETTINGS = `${CONFIG}/upkeep.json`;
export const UPKEEP_FAULTS = `/run/${UPKEEP_UNIT}/faults`;
export const AWAITED_RESTARTS = `/run/${UPKEEP_UNIT}/awaited-restarts`;

export const upkeep: Component = {
  docs: {
    hosts: 'core hosts, Nodes and storage hosts',
    job: '[renews certificates](unattended.md). On core hosts it also defragments etcd and sends alerts',
  },
  runsOn: holdsCertificates,
  files: renderUpkeep,
  unit: {
    name: UPKEEP_UNIT,
    rollout: 'serial',
    probe: (target) => loopbackProbe(ownPortsOf(target).upkeepMetrics, '/healthz'),
    metrics: (site) => ({ job: 'garboard', port: ownPortsOf(site).upkeepMetrics }),
    since: () => '0.3.0',
  },
  ports: (site, host) => [
    ...(isCore(host) ? [renewalPort(host.ip, ownPortsOf(site).renewal)] : []),
    loopbackPort("the upkeep daemon's health and metrics", ownPortsOf(site).upkeepMetrics),
  ],
  // Node.js compiles as it runs. RHEL lets unconfined programs do that, and Debian only with this.
  needs: [{ selinuxBoolean: 'allow_execmem' }],
};

const renewalPort = (address: string, port: number): Port => ({
  what: 'the renewal of certificates, on core hosts only',
  protocol: 'tcp',
  port,
  address,
  clients: 'cluster',
  ifClosed: 'certificates are renewed only by apply',
});

function renderUpkeep(cluster: ClusterSpec, host: HostSpec, neighbours: readonly Component[]): Part {
  const webhook = isCore(host) ? webhookFile(cluster, host) : undefined;
  const settings: UpkeepSettings = {
    signers: cluster.apiServers,
    takeUps: neighbours.flatMap(
      ({ unit }) => unit?.takesUp?.(cluster).map((each) => ({ unit: unit.name, ...each })) ?? [],
    ),
    core: isCore(host) ? { ...coreSettingsOf(cluster, host), webhook: webhook?.path } : undefined,
  };
  const start: UpkeepStart = {
    name: host.name,
    ip: host.ip,
    isCore: isCore(host),
    port: ownPortsOf(cluster).renewal,
    metricsPort: ownPortsOf(cluster).upkeepMetrics,
    settings: SETTINGS,
    faults: UPKEEP_FAULTS,
    awaited: AWAITED_RESTARTS,
  };
  const { command, inputs } = daemonProgram(cluster, host, 'upkeep', start);
  const unit = unitFile(UPKEEP_UNIT, {
    description: "Renews this host's certificates",
    command,
    service: [`RuntimeDirectory=${UPKEEP_UNIT}`, 'OOMScoreAdjust=-900'],
  });
  return {
    inputs: compact([unit, ...inputs, isCore(host) && ownFile(cluster, host, CORE_HOST_FILE)]),
    extras: compact([
      textFile(SETTINGS, jsonText(settings)),
      authorityCert(cluster, 'cluster'),
      pemFile(cluster, host, 'identity'),
      webhook,
    ]),
  };
}

function coreSettingsOf(cluster: ClusterSpec, host: HostSpec): CoreSettings {
  const { etcd, api, components } = cluster;
  const backup = scheduledBackupsOf(cluster);
  const dataDir = isEtcd(host) ? etcd.dataDir : undefined;
  const quota = quotaOf(cluster);
  return {
    folders: compact([STATE, dataDir, isControlPlane(host) && backup?.folder]),
    etcd: {
      port: etcd.clientPort,
      quota: Number.isFinite(quota) ? quota : undefined,
      mayCompact: /[1-9]/.test(components.apiServer.args['etcd-compaction-interval'] ?? '5m'),
      dataDir,
    },
    apiServer: isControlPlane(host) ? { port: api.port, marginDays: 60 } : undefined,
    watchesBackups: isControlPlane(host) && backup !== undefined,
  };
}

function webhookFile(cluster: ClusterSpec, host: HostSpec): DesiredFile | undefined {
  if (!cluster.alerts) return undefined;
  const webhook: Webhook = {
    url: textOf(cluster.alerts.webhook),
    format: cluster.alerts.format,
    proxyVariables: proxyVariables(cluster, host, []),
    trustStores: TRUST_STORES,
  };
  return secretFile(WEBHOOK, `${JSON.stringify(webhook)}\n`);
}
