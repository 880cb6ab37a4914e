import { httpsUrl } from '../../cluster/addresses.ts';
import { CONFIG, ETCD_BOOTSTRAP } from '../../cluster/paths.ts';
import { type Component, loopbackPort, loopbackProbe } from '../../render/component.ts';
import { controlPlaneDropIn, removeManifest } from '../../render/control-plane-unit.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from '../../render/desired.ts';
import { authorityCert, keyPair, NOTICE, program, secretFile, textFile } from '../../render/files.ts';
import { debugFlag, type Flags, quoteArgument, unitFile } from '../../render/unit-file.ts';
import { isEtcd } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { MEBIBYTE } from '../../util/bytes.ts';
import { textOf } from '../../util/secret.ts';
import { compareMinors } from '../../versions/upgrade-path.ts';
import { etcdUserOf, logFolderOf } from './user.ts';

export const HEALTH_PORT = 2381;

export const etcd: Component = {
  docs: {
    hosts: 'etcd hosts',
    job: "the cluster's data, with mutual TLS and [corruption checks](health.md#what-is-checked)",
  },
  runsOn: isEtcd,
  files: renderEtcd,
  unit: {
    name: 'etcd',
    rollout: 'etcd',
    // An alarm would fail every member's probe, and so hide both the quorum and the alarm.
    probe: () => loopbackProbe(HEALTH_PORT, '/health?exclude=NOSPACE&exclude=CORRUPT'),
    liveness: () => `http://127.0.0.1:${HEALTH_PORT}/livez`,
    metrics: () => ({ job: 'etcd', port: HEALTH_PORT }),
    teardown: { afterStop: `rm -f ${ETCD_BOOTSTRAP}\n${removeManifest('etcd')}` },
  },
  ports: ({ etcd: { clientPort, peerPort } }, { ip: address }) => [
    { what: 'etcd', protocol: 'tcp', port: clientPort, setting: 'etcd.clientPort', address, clients: 'etcd-clients' },
    {
      what: "etcd's members",
      protocol: 'tcp',
      port: peerPort,
      setting: 'etcd.peerPort',
      address,
      clients: 'etcd-clients',
    },
    { ...loopbackPort('etcd', clientPort), setting: 'etcd.clientPort' },
    loopbackPort("etcd's health checks", HEALTH_PORT),
  ],
};

function renderEtcd(cluster: ClusterSpec, host: HostSpec): Part {
  const { etcd } = cluster;
  const { args } = cluster.components.etcd;
  const ca = authorityCert(cluster, 'etcd');
  const [serverCert, serverKey] = ownOrIssued(host, keyPair(cluster, host, 'etcd/server'));
  const [peerCert, peerKey] = keyPair(cluster, host, 'etcd/peer');
  const [clientCert, clientKey] = keyPair(cluster, host, 'etcd/healthcheck-client');
  const [clientUrl, localUrl] = [httpsUrl(host.ip, etcd.clientPort), httpsUrl('127.0.0.1', etcd.clientPort)];
  // With an empty folder and no bootstrap settings, etcd would silently bootstrap a cluster of its own.
  const startGuard = `test -e ${ETCD_BOOTSTRAP} || ls ${etcd.dataDir}/member/wal/*.wal > /dev/null || { echo refusing to start etcd without its data >&2; exit 1; }`;
  const folders = [logFolderOf(etcd) ?? [], etcd.extraPaths ?? []].flat();
  const user = etcdUserOf(cluster, host);
  const unit = unitFile('etcd', {
    description: 'etcd',
    isPrivate: true,
    unit: [`RequiresMountsFor=${[etcd.dataDir, ...(etcd.extraPaths ?? [])].join(' ')}`],
    service: [
      `EnvironmentFile=-${ETCD_BOOTSTRAP}`,
      // The + lets it write anywhere. The - passes over a path that is a file.
      ...(folders.length > 0 ? [`ExecStartPre=-+/bin/mkdir -p ${folders.join(' ')}`] : []),
      `ExecStartPre=+/bin/sh -c ${quoteArgument(startGuard)}`,
      ...user.service,
      'OOMScoreAdjust=-999',
      // A member that has lost its quorum may never finish stopping, and its log makes a kill safe.
      'TimeoutStopSec=15',
      ...confinementOf(etcd, folders),
    ],
    flags: {
      name: host.name,
      'data-dir': etcd.dataDir,
      'listen-client-urls': `${clientUrl},${localUrl}`,
      'advertise-client-urls': clientUrl,
      'listen-peer-urls': httpsUrl(host.ip, etcd.peerPort),
      'initial-advertise-peer-urls': httpsUrl(host.ip, etcd.peerPort),
      'listen-metrics-urls': `http://127.0.0.1:${HEALTH_PORT}`,
      'client-cert-auth': true,
      'trusted-ca-file': user.pathOf(ca),
      'cert-file': user.pathOf(serverCert),
      'key-file': user.pathOf(serverKey),
      'peer-client-cert-auth': true,
      'peer-trusted-ca-file': user.pathOf(ca),
      'peer-cert-file': user.pathOf(peerCert),
      'peer-key-file': user.pathOf(peerKey),
      'snapshot-count': 10000,
      'quota-backend-bytes': etcd.quota,
      'heartbeat-interval': etcd.heartbeatMs,
      'election-timeout': etcd.electionMs,
      ...logFlags(etcd),
      ...debugFlag(cluster),
      ...(host.defersCorruptionChecks ? args : withCorruptionChecks(args, cluster.versions.etcd)),
    },
  });
  const forEtcdctl = { ENDPOINTS: localUrl, CACERT: ca.path, CERT: clientCert.path, KEY: clientKey.path };
  const exports = Object.entries(forEtcdctl).map(([name, value]) => `export ETCDCTL_${name}=${value}\n`);
  return {
    inputs: [
      unit,
      ...program(cluster, host, 'etcd', 'etcd'),
      ca,
      serverCert,
      serverKey,
      peerCert,
      peerKey,
      ...user.files,
    ],
    extras: [
      ...program(cluster, host, 'etcd', 'etcdctl'),
      ...program(cluster, host, 'etcd', 'etcdutl'),
      clientCert,
      clientKey,
      textFile(`${CONFIG}/etcdctl.env`, NOTICE + exports.join(''), 0o644),
      controlPlaneDropIn('etcd', cluster, host),
    ],
  };
}

/** Each with its flag in etcd 3.5. The first runs at a member's start, and the second after every compaction. */
const CORRUPTION_CHECKS = {
  InitialCorruptCheck: 'experimental-initial-corrupt-check',
  CompactHashCheck: 'experimental-compact-hash-check-enabled',
};

export const NAMES_CORRUPTION_CHECK = new RegExp(Object.entries(CORRUPTION_CHECKS).flat().join('|'));

/** The site's own flags win. etcd 3.6 refuses a check that is set both as a flag and as a feature gate. */
function withCorruptionChecks(args: Record<string, string>, version: string): Flags {
  const gates = args['feature-gates'];
  const unset = Object.entries(CORRUPTION_CHECKS).filter(([gate, flag]) => !(flag in args) && !gates?.includes(gate));
  if (compareMinors(version, '3.6') < 0)
    return { ...Object.fromEntries(unset.map(([, flag]) => [flag, true])), ...args };
  return {
    ...args,
    'feature-gates': [...unset.map(([gate]) => `${gate}=true`), gates].filter(Boolean).join(',') || undefined,
  };
}

function ownOrIssued(
  { etcdCertificate: own }: HostSpec,
  [cert, key]: [DesiredFile, DesiredFile],
): [DesiredFile, DesiredFile] {
  return own ? [textFile(cert.path, textOf(own.cert), cert.mode), secretFile(key.path, textOf(own.key))] : [cert, key];
}

function confinementOf({ cpu, memory, extraPaths, dataDir }: Site['etcd'], folders: string[]): string[] {
  return [
    cpu && `CPUQuota=${Math.round(cpu * 100)}%`,
    memory && `MemoryMax=${memory}`,
    // Go would else grow its heap past the limit before it collects.
    memory && `Environment=GOMEMLIMIT=${Math.round(memory * 0.8)}`,
    extraPaths && 'ProtectSystem=strict',
    // Without the -, a missing path would stop even the command that makes it.
    extraPaths && `ReadWritePaths=${[dataDir, ...folders].join(' -')}`,
  ].filter((line) => typeof line === 'string');
}

function logFlags({ log }: Site['etcd']): Flags {
  if (!log) return {};
  const rotation = { maxsize: Math.round(log.maxSize / MEBIBYTE), maxbackups: log.keep, maxage: log.keepDays };
  return {
    'log-outputs': `stderr,${log.file}`,
    'enable-log-rotation': true,
    'log-rotation-config-json': JSON.stringify(rotation),
  };
}
