import { randomBytes } from 'node:crypto';
import { CONTROL_PLANE_TAINT } from '../render/node.ts';
import { callOn, onHost, openLabStore, prepareForKubeadm } from './kubeadm-hosts.ts';
import {
  COREFILE_PATCH,
  initConfiguration,
  type Joining,
  joinConfiguration,
  PROXY_PATCH,
  podNetworkOf,
} from './kubeadm-objects.ts';
import { hostNamed, type Lab, type LabHost } from './layout.ts';

/** The host of the load balancer in front of several API servers. It is no part of the cluster. */
export const OUTSIDE_LOAD_BALANCER = 'lb1';

export interface KubeadmOptions {
  kubernetes: string;
  announce: (message: string) => void;
  /** Further ones of the ClusterConfiguration. */
  settings?: object;
  /** Runs once the hosts have their programs. */
  beforeInit?: () => Promise<unknown>;
}

/** Has real kubeadm make a cluster of the lab's control-plane hosts and workers, with a pod network and DNS. */
export async function installWithKubeadm(lab: Lab, options: KubeadmOptions): Promise<void> {
  const { kubernetes, announce, settings = {}, beforeInit } = options;
  const named = (pattern: RegExp): LabHost[] => lab.hosts.filter(({ name }) => pattern.test(name));
  const [first, controlPlanes, workers] = [hostNamed(lab, 'cp1'), named(/^cp/), named(/^w/)];
  const front = lab.hosts.find(({ name }) => name === OUTSIDE_LOAD_BALANCER);
  const store = openLabStore(lab, announce);
  announce('Putting containerd, the kubelet and kubeadm on the hosts');
  await Promise.all([
    ...[...controlPlanes, ...workers].map((host) =>
      prepareForKubeadm(lab, host, { store, kubernetes, isControlPlane: controlPlanes.includes(host) }),
    ),
    front && callOn(lab, front, ['run_load_balancer', ...named(/^(cp|spare)/).map(({ ip }) => ip)]),
  ]);
  await beforeInit?.();

  const hex = (bytes: number): string => randomBytes(bytes).toString('hex');
  const joining: Joining = {
    endpoint: `${(front ?? first).ip}:6443`,
    token: `${hex(3)}.${hex(8)}`,
    certificateKey: hex(32),
  };
  const kubeadm = (host: LabHost, configuration: string, ...words: string[]): Promise<string> =>
    onHost(
      lab,
      host,
      ['sh', '-c', 'cat > /root/kubeadm.yaml && exec kubeadm "$@" --config /root/kubeadm.yaml', 'sh', ...words],
      configuration,
    );
  const kubectl = (words: string[], input?: object): Promise<string> =>
    onHost(
      lab,
      first,
      ['kubectl', '--kubeconfig', '/etc/kubernetes/admin.conf', '-n', 'kube-system', ...words],
      input && JSON.stringify(input),
    );

  announce('Running kubeadm init');
  await kubeadm(first, initConfiguration(joining, kubernetes, settings), 'init', ...(front ? ['--upload-certs'] : []));
  await kubectl(['patch', 'daemonset', 'kube-proxy', '--patch-file', '/dev/stdin'], PROXY_PATCH);
  await kubectl(['patch', 'configmap', 'coredns', '--patch-file', '/dev/stdin'], COREFILE_PATCH);
  await kubectl(['create', '-f', '-'], podNetworkOf(lab));
  if (controlPlanes.length + workers.length > 1) announce('Running kubeadm join');
  for (const host of controlPlanes.slice(1)) await kubeadm(host, joinConfiguration(joining, true), 'join');
  await Promise.all(workers.map((host) => kubeadm(host, joinConfiguration(joining, false), 'join')));
  if (workers.length === 0) await kubectl(['taint', 'nodes', '--all', `${CONTROL_PLANE_TAINT.key}-`]);
  await kubectl(['wait', 'nodes', '--all', '--for', 'condition=Ready', '--timeout', '300s']);
  for (const workload of ['daemonset/kube-proxy', 'daemonset/lab-network', 'deployment/coredns'])
    await kubectl(['rollout', 'status', workload, '--timeout', '300s']);
}
