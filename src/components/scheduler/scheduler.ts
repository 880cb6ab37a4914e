import { KUBERNETES } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import { siteFlags } from '../../render/component-flags.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { yamlFile } from '../../render/files.ts';
import { kubeController, kubeControllerPart } from '../../render/kube-controller.ts';
import { merged } from '../../util/json.ts';

const PORT = 10259;

export const scheduler: Component = {
  docs: { hosts: 'control-plane hosts', job: "Kubernetes' scheduler. It uses its own host's API server" },
  ...kubeController('scheduler', PORT),
  files: renderScheduler,
};

function renderScheduler(cluster: ClusterSpec, host: HostSpec): Part {
  // With a file, the scheduler takes these two from there and not from its flags.
  const own = {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    clientConnection: { kubeconfig: `${KUBERNETES}/scheduler.conf` },
    enableProfiling: false,
  };
  const config =
    cluster.scheduler && yamlFile(`${KUBERNETES}/scheduler.yaml`, merged(own, cluster.scheduler.config) as object);
  const flags = { 'secure-port': PORT, config: config?.path, ...siteFlags(cluster, 'scheduler') };
  return kubeControllerPart(cluster, host, 'scheduler', config ? [config] : [], flags);
}
