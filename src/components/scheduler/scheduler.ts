import type { Component } from '../../render/component.ts';
import { kubeController, kubeControllerPart } from '../../render/kube-controller.ts';

const PORT = 10259;

export const scheduler: Component = {
  docs: { hosts: 'control-plane hosts', job: "Kubernetes' scheduler. It uses its own host's API server" },
  ...kubeController('scheduler', PORT),
  files: (cluster, host) =>
    kubeControllerPart(cluster, host, 'scheduler', [], { 'secure-port': PORT, ...cluster.components.scheduler.args }),
};
