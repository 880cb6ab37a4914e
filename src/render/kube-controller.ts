import { httpsUrl } from '../cluster/addresses.ts';
import { isControlPlane } from '../schema/roles.ts';
import { type Component, loopbackPort } from './component.ts';
import { controlPlaneDropIn, removeManifest } from './control-plane-unit.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from './desired.ts';
import { keyPair, kubeconfigFiles, program } from './files.ts';
import { type Flags, unitFile } from './unit-file.ts';

type Name = 'controller-manager' | 'scheduler';

/** What the controller manager and the scheduler have in common. */
export function kubeController(name: Name, port: number): Pick<Component, 'runsOn' | 'unit' | 'ports'> {
  const url = `${httpsUrl('127.0.0.1', port)}/healthz`;
  return {
    runsOn: isControlPlane,
    unit: {
      name: `kube-${name}`,
      rollout: 'controller',
      probe: () => ({ kind: 'http', url }),
      liveness: () => url,
      metrics: () => ({ job: `kube-${name}`, port, tls: true }),
      takesUp: ({ api }) => [{ certificate: `${name}-client`, by: 'reconnecting', port: api.port }],
      teardown: { afterStop: removeManifest(`kube-${name}`) },
    },
    ports: () => [loopbackPort(`kube-${name}`, port)],
  };
}

export function kubeControllerPart(
  cluster: ClusterSpec,
  host: HostSpec,
  role: Name,
  inputs: DesiredFile[],
  flags: Flags,
): Part {
  const name = `kube-${role}` as const;
  // Its own host's API server, not the load balancer: the skew rules forbid it to reach an older one.
  const [kubeconfig, ...credentials] = kubeconfigFiles(cluster, host, role, httpsUrl(host.ip, cluster.api.port));
  const [cert, key] = keyPair(cluster, host, role);
  const unit = unitFile(name, {
    description: `Kubernetes ${role.replace('-', ' ')}`,
    isPrivate: true,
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
    inputs: [unit, ...program(cluster, host, 'kubernetes', name), kubeconfig, ...credentials, cert, key, ...inputs],
    extras: [controlPlaneDropIn(name, cluster, host)],
  };
}
