import { httpsUrl } from '../../cluster/addresses.ts';
import { KUBERNETES, PKI } from '../../cluster/paths.ts';
import { FRONT_PROXY_USER, KUBELET_CLIENT_USER } from '../../cluster/upkeep/certificates.ts';
import { ADMIN_USER } from '../../cluster/users.ts';
import type { Component } from '../../render/component.ts';
import { siteFlags } from '../../render/component-flags.ts';
import { controlPlaneDropIn, removeManifest } from '../../render/control-plane-unit.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import {
  adminKubeconfig,
  authorityCert,
  authorityKey,
  clusterKey,
  keyPair,
  program,
  serviceAccountKey,
} from '../../render/files.ts';
import { clusterRoleBinding } from '../../render/rbac.ts';
import { cloudConfigFile } from '../../render/shipped-files.ts';
import { unitFile } from '../../render/unit-file.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { LOCAL_API_URL } from '../local-load-balancer/local-load-balancer.ts';
import { policiesOf } from './policies.ts';

export const apiServer: Component = {
  docs: {
    hosts: 'control-plane hosts',
    job: 'the API, with RBAC, NodeRestriction, and Secrets encrypted with secretbox. Anonymous callers get only the health paths',
  },
  runsOn: isControlPlane,
  files: renderApiServer,
  unit: {
    name: 'kube-apiserver',
    rollout: 'api-server',
    probe: ({ ip, api }) => ({ kind: 'http', url: `${httpsUrl(ip, api.port)}/readyz` }),
    liveness: ({ ip, api }) => `${httpsUrl(ip, api.port)}/livez?exclude=etcd`,
    takesUp: ({ api }) => [{ certificate: 'apiserver-kubelet-client', by: 'calling-kubelet', port: api.port }],
    teardown: { afterStop: removeManifest('kube-apiserver') },
  },
  ports: ({ api }, { ip }) => [
    {
      what: 'the API',
      protocol: 'tcp',
      port: api.port,
      setting: 'api.port',
      address: api.allAddresses ? undefined : ip,
      clients: 'anyone',
    },
  ],
  objects: [
    clusterRoleBinding('garboard:cluster-admins', 'cluster-admin', { kind: 'Group', name: ADMIN_USER.group }),
    clusterRoleBinding('garboard:kubelet-api', 'system:kubelet-api-admin', { kind: 'User', name: KUBELET_CLIENT_USER }),
  ],
};

function renderApiServer(cluster: ClusterSpec, host: HostSpec): Part {
  const [ca, etcdCa, frontProxyCa] = [
    authorityCert(cluster, 'cluster'),
    authorityCert(cluster, 'etcd'),
    authorityCert(cluster, 'frontProxy'),
  ];
  const serving = keyPair(cluster, host, 'apiserver');
  const toEtcd = keyPair(cluster, host, 'apiserver-etcd-client');
  const toKubelet = keyPair(cluster, host, 'apiserver-kubelet-client');
  const toExtensions = keyPair(cluster, host, 'front-proxy-client');
  const tokenKey = serviceAccountKey(cluster);
  const tokenPublicKey = clusterKey(cluster, `${PKI}/sa.pub`, { item: 'service-account-public-key' });
  const encryption = clusterKey(cluster, `${KUBERNETES}/encryption.yaml`, { item: 'encryption-config' });
  const policies = policiesOf(cluster);
  const unit = unitFile('kube-apiserver', {
    description: 'Kubernetes API server',
    isPrivate: true,
    after: ['etcd'],
    service: ['OOMScoreAdjust=-997'],
    flags: {
      'advertise-address': host.ip,
      'bind-address': cluster.api.allAddresses ? undefined : host.ip,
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
      // kubeadm's kubelets sign their own certificates.
      'kubelet-certificate-authority': cluster.isAdopting ? undefined : ca.path,
      'enable-bootstrap-token-auth': cluster.isAdopting,
      'kubelet-client-certificate': toKubelet[0].path,
      'kubelet-client-key': toKubelet[1].path,
      'kubelet-preferred-address-types': 'InternalIP',
      'service-account-issuer': `https://kubernetes.default.svc.${cluster.dns.domain}`,
      'service-account-key-file': tokenPublicKey.path,
      'service-account-signing-key-file': tokenKey.path,
      // Without it, a pod's token is good for a year. With it, a client that never rereads its token fails after an hour.
      'service-account-extend-token-expiration': cluster.hasStrictDefaults && false,
      'requestheader-client-ca-file': frontProxyCa.path,
      'requestheader-allowed-names': FRONT_PROXY_USER,
      'requestheader-username-headers': 'X-Remote-User',
      'requestheader-group-headers': 'X-Remote-Group',
      'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
      'proxy-client-cert-file': toExtensions[0].path,
      'proxy-client-key-file': toExtensions[1].path,
      // It fails /readyz and goes on serving for this long, so the load balancers take it out before it stops.
      'shutdown-delay-duration': '3s',
      // Without this, open watches hold a stopping server for a minute.
      'shutdown-watch-termination-grace-period': '1s',
      'shutdown-send-retry-after': true,
      v: cluster.logLevel,
      ...siteFlags(cluster, 'apiServer'),
    },
  });
  return {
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
      ...(cluster.isAdopting ? [] : [adminKubeconfig(cluster, host, LOCAL_API_URL)]),
      authorityKey(cluster, 'etcd'),
      authorityKey(cluster, 'frontProxy'),
      controlPlaneDropIn('kube-apiserver', cluster, host),
      ...cloudConfigFile(cluster),
    ],
  };
}
