import { httpsUrl, PORTS } from '../cluster/addresses.ts';
import { PKI } from '../cluster/paths.ts';
import { familyOf, rangesOf } from '../util/ip.ts';
import { serviceAccountKey } from './api-server.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from './desired.ts';
import { authorityCert, authorityKey, clusterKey, keyPair, kubeconfigFile, program } from './files.ts';
import { type Flags, noProxy, unitFile } from './unit-file.ts';

export function renderControllerManager(cluster: ClusterSpec, host: HostSpec): Part {
  const [ca, caKey, tokenKey] = [
    authorityCert(cluster, 'cluster'),
    authorityKey(cluster, 'cluster'),
    serviceAccountKey(cluster),
  ];
  // During a rotation ca.crt holds two certificates, and a signer takes only one.
  const signer = clusterKey(cluster, `${PKI}/ca-signer.crt`, { item: 'authority-signer', authority: 'cluster' });
  return controller(cluster, host, 'controller-manager', [ca, signer, caKey, tokenKey], {
    'secure-port': PORTS.controllerManager,
    'allocate-node-cidrs': true,
    'cluster-cidr': cluster.network.pods,
    ...nodePrefixFlags(cluster),
    'service-cluster-ip-range': cluster.network.services,
    ...(cluster.apiServer.signRequests
      ? { 'cluster-signing-cert-file': signer.path, 'cluster-signing-key-file': caKey.path }
      : { controllers: '*,-certificatesigningrequest-signing-controller' }),
    'cloud-provider': cluster.cloudProvider && 'external',
    'root-ca-file': ca.path,
    'service-account-private-key-file': tokenKey.path,
    'use-service-account-credentials': true,
    // At the default of 20 a second, its start alone spends seconds waiting for itself.
    'kube-api-qps': 100,
    'kube-api-burst': 200,
    ...cluster.components.controllerManager.args,
  });
}

function nodePrefixFlags({ network: { pods, nodePrefix, nodePrefix6 } }: ClusterSpec): Flags {
  if (rangesOf(pods).length === 1) return { 'node-cidr-mask-size': familyOf(pods) === 4 ? nodePrefix : nodePrefix6 };
  return { 'node-cidr-mask-size-ipv4': nodePrefix, 'node-cidr-mask-size-ipv6': nodePrefix6 };
}

export function renderScheduler(cluster: ClusterSpec, host: HostSpec): Part {
  return controller(cluster, host, 'scheduler', [], {
    'secure-port': PORTS.scheduler,
    ...cluster.components.scheduler.args,
  });
}

function controller(
  cluster: ClusterSpec,
  host: HostSpec,
  role: 'controller-manager' | 'scheduler',
  inputs: DesiredFile[],
  flags: Flags,
): Part {
  const name = `kube-${role}` as const;
  // Its own host's API server, not the balancer: the skew rules forbid it to reach an older one.
  const kubeconfig = kubeconfigFile(cluster, role, httpsUrl(host.ip, cluster.api.port), {
    commonName: `system:${name}`,
  });
  const [cert, key] = keyPair(cluster, role, {
    authority: 'cluster',
    commonName: name,
    usages: ['server'],
    names: ['localhost', '127.0.0.1'],
  });
  const unit = unitFile(name, {
    description: `Kubernetes ${role.replace('-', ' ')}`,
    after: ['kube-apiserver'],
    flags: {
      kubeconfig: kubeconfig.path,
      'authentication-kubeconfig': kubeconfig.path,
      'authorization-kubeconfig': kubeconfig.path,
      'bind-address': '127.0.0.1',
      'tls-cert-file': cert.path,
      'tls-private-key-file': key.path,
      profiling: false,
      v: cluster.logLevel,
      ...flags,
    },
  });
  return {
    unit: name,
    inputs: [unit, ...program(cluster, host, 'kubernetes', name), kubeconfig, cert, key, ...inputs],
    extras: [noProxy(name)],
  };
}
