import { apiServiceIp, httpsUrl, LOCAL_API_URL } from '../cluster/addresses.ts';
import { KUBERNETES, PKI } from '../cluster/paths.ts';
import type { Settings } from '../cluster/settings.ts';
import { ADMIN_USER, KUBELET_CLIENT_USER } from './access.ts';
import { policiesOf } from './api-policies.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from './desired.ts';
import { authorityCert, authorityKey, clusterKey, keyPair, kubeconfigFile, program } from './files.ts';
import { cloudConfigFile } from './shipped-files.ts';
import { noProxy, unitFile } from './unit-file.ts';

const FRONT_PROXY_USER = 'front-proxy-client';

export function serviceAccountKey(cluster: ClusterSpec): DesiredFile {
  return clusterKey(cluster, `${PKI}/sa.key`, { item: 'service-account-key' });
}

export function renderApiServer(cluster: ClusterSpec, host: HostSpec): Part {
  const [ca, etcdCa, frontProxyCa] = [
    authorityCert(cluster, 'cluster'),
    authorityCert(cluster, 'etcd'),
    authorityCert(cluster, 'frontProxy'),
  ];
  const serving = keyPair(cluster, 'apiserver', {
    authority: 'cluster',
    commonName: 'kube-apiserver',
    usages: ['server'],
    names: servingNames(cluster, host),
  });
  const toEtcd = keyPair(cluster, 'apiserver-etcd-client', {
    authority: 'etcd',
    commonName: 'kube-apiserver-etcd-client',
    usages: ['client'],
  });
  const toKubelet = keyPair(cluster, 'apiserver-kubelet-client', {
    authority: 'cluster',
    commonName: KUBELET_CLIENT_USER,
    usages: ['client'],
  });
  const toExtensions = keyPair(cluster, 'front-proxy-client', {
    authority: 'frontProxy',
    commonName: FRONT_PROXY_USER,
    usages: ['client'],
  });
  const tokenKey = serviceAccountKey(cluster);
  const tokenPublicKey = clusterKey(cluster, `${PKI}/sa.pub`, { item: 'service-account-public-key' });
  const encryption = clusterKey(cluster, `${KUBERNETES}/encryption.yaml`, { item: 'encryption-config' });
  const policies = policiesOf(cluster);
  const unit = unitFile('kube-apiserver', {
    description: 'Kubernetes API server',
    after: ['etcd'],
    service: ['OOMScoreAdjust=-997'],
    flags: {
      'advertise-address': host.ip,
      'bind-address': host.ip,
      'secure-port': cluster.api.port,
      'service-cluster-ip-range': cluster.network.services,
      'authorization-mode': 'Node,RBAC',
      ...policies.flags,
      'encryption-provider-config': encryption.path,
      profiling: false,
      'client-ca-file': ca.path,
      'tls-cert-file': serving[0].path,
      'tls-private-key-file': serving[1].path,
      'etcd-servers': host.etcdServers.map((ip) => httpsUrl(ip, cluster.etcd.clientPort)).join(','),
      'etcd-cafile': etcdCa.path,
      'etcd-certfile': toEtcd[0].path,
      'etcd-keyfile': toEtcd[1].path,
      'kubelet-certificate-authority': ca.path,
      'kubelet-client-certificate': toKubelet[0].path,
      'kubelet-client-key': toKubelet[1].path,
      'kubelet-preferred-address-types': 'InternalIP',
      'service-account-issuer': `https://kubernetes.default.svc.${cluster.dns.domain}`,
      'service-account-key-file': tokenPublicKey.path,
      'service-account-signing-key-file': tokenKey.path,
      'requestheader-client-ca-file': frontProxyCa.path,
      'requestheader-allowed-names': FRONT_PROXY_USER,
      'requestheader-username-headers': 'X-Remote-User',
      'requestheader-group-headers': 'X-Remote-Group',
      'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
      'proxy-client-cert-file': toExtensions[0].path,
      'proxy-client-key-file': toExtensions[1].path,
      // It fails /readyz and goes on serving for this long, so the balancers take it out before it stops.
      'shutdown-delay-duration': '3s',
      // Without this, open watches hold a stopping server for a minute.
      'shutdown-watch-termination-grace-period': '1s',
      'shutdown-send-retry-after': true,
      v: cluster.logLevel,
      ...cluster.components.apiServer.args,
    },
  });
  return {
    unit: 'kube-apiserver',
    inputs: [
      unit,
      ...program(cluster, host, 'kubernetes', 'kube-apiserver'),
      ...policies.files,
      encryption,
      ca,
      etcdCa,
      frontProxyCa,
      tokenKey,
      tokenPublicKey,
      ...serving,
      ...toEtcd,
      ...toKubelet,
      ...toExtensions,
    ],
    extras: [
      ...program(cluster, host, 'kubernetes', 'kubectl'),
      ...program(cluster, host, 'etcd', 'etcdctl'),
      kubeconfigFile(cluster, 'admin', LOCAL_API_URL, ADMIN_USER),
      authorityKey(cluster, 'etcd'),
      authorityKey(cluster, 'frontProxy'),
      noProxy('kube-apiserver'),
      ...cloudConfigFile(cluster),
    ],
  };
}

export function servingNames(
  { api, dns, network }: Settings,
  host: Pick<HostSpec, 'name' | 'ip' | 'externalIp'>,
): string[] {
  const service = [
    'kubernetes',
    'kubernetes.default',
    'kubernetes.default.svc',
    `kubernetes.default.svc.${dns.domain}`,
  ];
  const names = [
    host.name,
    host.ip,
    host.externalIp,
    'localhost',
    '127.0.0.1',
    ...service,
    apiServiceIp(network.services),
    api.address,
    ...api.extraNames.toSorted(),
  ];
  return [...new Set(names.filter((name) => name !== undefined))];
}
