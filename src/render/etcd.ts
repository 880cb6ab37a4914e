import { etcdUrl, PORTS, peerUrl } from '../cluster/addresses.ts';
import type { CertificateSpec } from '../cluster/keys.ts';
import { ETCD_BOOTSTRAP, ETCD_DATA } from '../cluster/paths.ts';
import type { ClusterSpec, HostSpec, Part } from './desired.ts';
import { authorityCert, keyPair, program } from './files.ts';
import { quoteArgument, unitFile } from './unit-file.ts';

// With an empty folder and no bootstrap settings, etcd would silently found a cluster of its own.
const START_GUARD = `test -e ${ETCD_BOOTSTRAP} || ls ${ETCD_DATA}/member/wal/*.wal > /dev/null || { echo refusing to start etcd without its data >&2; exit 1; }`;

export function renderEtcd(cluster: ClusterSpec, host: HostSpec): Part {
  // The JSON gateway and the peers also act as clients with these certificates.
  const member: Omit<CertificateSpec, 'commonName'> = {
    authority: 'etcd',
    usages: ['server', 'client'],
    names: [host.name, 'localhost', host.ip, '127.0.0.1'],
  };
  const ca = authorityCert(cluster, 'etcd');
  const [serverCert, serverKey] = keyPair(cluster, 'etcd/server', { ...member, commonName: 'kube-etcd' });
  const [peerCert, peerKey] = keyPair(cluster, 'etcd/peer', { ...member, commonName: 'kube-etcd-peer' });
  const unit = unitFile('etcd', {
    description: 'etcd',
    unit: [`RequiresMountsFor=${ETCD_DATA}`],
    service: [
      `EnvironmentFile=-${ETCD_BOOTSTRAP}`,
      `ExecStartPre=/bin/sh -c ${quoteArgument(START_GUARD)}`,
      'OOMScoreAdjust=-999',
      // A member that has lost its quorum may never finish stopping, and its log makes a kill safe.
      'TimeoutStopSec=15',
    ],
    flags: {
      name: host.name,
      'data-dir': ETCD_DATA,
      'listen-client-urls': `${etcdUrl(host.ip)},${etcdUrl('127.0.0.1')}`,
      'advertise-client-urls': etcdUrl(host.ip),
      'listen-peer-urls': peerUrl(host.ip),
      'initial-advertise-peer-urls': peerUrl(host.ip),
      'listen-metrics-urls': `http://127.0.0.1:${PORTS.etcdHealth}`,
      'client-cert-auth': true,
      'trusted-ca-file': ca.path,
      'cert-file': serverCert.path,
      'key-file': serverKey.path,
      'peer-client-cert-auth': true,
      'peer-trusted-ca-file': ca.path,
      'peer-cert-file': peerCert.path,
      'peer-key-file': peerKey.path,
      'snapshot-count': 10000,
      ...cluster.components.etcd.args,
    },
  });
  return {
    unit: 'etcd',
    inputs: [unit, ...program(cluster, host, 'etcd', 'etcd'), ca, serverCert, serverKey, peerCert, peerKey],
    extras: [
      ...program(cluster, host, 'etcd', 'etcdctl'),
      ...program(cluster, host, 'etcd', 'etcdutl'),
      ...keyPair(cluster, 'etcd/healthcheck-client', {
        authority: 'etcd',
        commonName: 'kube-etcd-healthcheck-client',
        usages: ['client'],
      }),
    ],
  };
}

/** The one-use settings of a member's first start. With a token it founds a cluster; without, it joins one. */
export function renderEtcdBootstrap(members: { name: string; ip: string }[], foundingToken?: string): string {
  const lines = [
    `ETCD_INITIAL_CLUSTER=${members.map(({ name, ip }) => `${name}=${peerUrl(ip)}`).join(',')}`,
    `ETCD_INITIAL_CLUSTER_STATE=${foundingToken ? 'new' : 'existing'}`,
    ...(foundingToken ? [`ETCD_INITIAL_CLUSTER_TOKEN=${foundingToken}`] : []),
  ];
  return `${lines.join('\n')}\n`;
}
