import { PORTS } from './addresses.ts';

/** In the order in which a change rolls through them. */
export const UNIT_NAMES = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'garboard-haproxy',
  'containerd',
  'kubelet',
  'kube-proxy',
  'garboard-routes',
  'garboard-backup',
] as const;

export type UnitName = (typeof UNIT_NAMES)[number];

export const CONTROL_PLANE_UNITS: UnitName[] = ['kube-controller-manager', 'kube-scheduler', 'kube-apiserver'];

/** A URL that answers 200 while the unit is healthy, or a file that exists. None needs a file that could drift. */
export function probeOf(unit: UnitName, ip: string, apiPort: number): string {
  const probes: Record<UnitName, string> = {
    // An alarm would fail every member's probe, and so hide both the quorum and the alarm.
    etcd: `http://127.0.0.1:${PORTS.etcdHealth}/health?exclude=NOSPACE&exclude=CORRUPT`,
    'kube-apiserver': `https://${ip}:${apiPort}/readyz`,
    'kube-controller-manager': `https://127.0.0.1:${PORTS.controllerManager}/healthz`,
    'kube-scheduler': `https://127.0.0.1:${PORTS.scheduler}/healthz`,
    'garboard-haproxy': `http://127.0.0.1:${PORTS.balancerHealth}/healthz`,
    containerd: '/run/containerd/containerd.sock',
    kubelet: `http://127.0.0.1:${PORTS.kubeletHealth}/healthz`,
    'kube-proxy': `http://127.0.0.1:${PORTS.kubeProxyHealth}/livez`,
    'garboard-routes': '/run/garboard-routes/ready',
    'garboard-backup': '/run/garboard-backup',
  };
  return probes[unit];
}
