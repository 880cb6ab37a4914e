import { PKI } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import { siteFlags } from '../../render/component-flags.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { authorityCert, authorityKey, clusterKey, serviceAccountKey } from '../../render/files.ts';
import { kubeController, kubeControllerPart } from '../../render/kube-controller.ts';
import type { Flags } from '../../render/unit-file.ts';
import { familyOf, rangesOf } from '../../util/ip.ts';

const PORT = 10257;
const SIGNERS = ['kube-apiserver-client', 'kubelet-client', 'kubelet-serving', 'legacy-unknown'];

export const controllerManager: Component = {
  docs: { hosts: 'control-plane hosts', job: "Kubernetes' controllers. They use their own host's API server" },
  ...kubeController('controller-manager', PORT),
  files: renderControllerManager,
};

function renderControllerManager(cluster: ClusterSpec, host: HostSpec): Part {
  const [ca, caKey, tokenKey] = [
    authorityCert(cluster, 'cluster'),
    authorityKey(cluster, 'cluster'),
    serviceAccountKey(cluster),
  ];
  // During a rotation ca.crt holds two certificates, and a signer takes only one.
  const signer = clusterKey(cluster, `${PKI}/ca-signer.crt`, { item: 'authority-signer', authority: 'cluster' });
  return kubeControllerPart(cluster, host, 'controller-manager', [signer, caKey, tokenKey], {
    'secure-port': PORT,
    ...(cluster.network.nodeRanges !== false && {
      'allocate-node-cidrs': true,
      'cluster-cidr': cluster.network.pods,
      ...nodePrefixFlags(cluster),
    }),
    'service-cluster-ip-range': cluster.network.services,
    ...(cluster.apiServer.signRequests
      ? signerFlags(cluster.components.controllerManager.args, signer.path, caKey.path)
      : { controllers: '*,-certificatesigningrequest-signing-controller' }),
    'cloud-provider': cluster.cloudProvider && 'external',
    'root-ca-file': ca.path,
    'service-account-private-key-file': tokenKey.path,
    'use-service-account-credentials': true,
    // At the default of 20 a second, its start alone spends seconds waiting for itself.
    'kube-api-qps': 100,
    'kube-api-burst': 200,
    ...siteFlags(cluster, 'controllerManager'),
  });
}

/** The controller manager does not start with both one signer's files and the files for all, so then each gets its own. */
function signerFlags(args: Flags, cert: string, key: string): Flags {
  const filesOf = (prefix: string): Flags => ({ [`${prefix}-cert-file`]: cert, [`${prefix}-key-file`]: key });
  const separate: Flags = Object.assign({}, ...SIGNERS.map((signer) => filesOf(`cluster-signing-${signer}`)));
  return Object.keys(separate).some((flag) => args[flag]) ? separate : filesOf('cluster-signing');
}

function nodePrefixFlags({ network: { pods, nodePrefix, nodePrefix6 } }: ClusterSpec): Flags {
  if (rangesOf(pods).length === 1) return { 'node-cidr-mask-size': familyOf(pods) === 4 ? nodePrefix : nodePrefix6 };
  return { 'node-cidr-mask-size-ipv4': nodePrefix, 'node-cidr-mask-size-ipv6': nodePrefix6 };
}
