import type { Site } from '../schema/site.ts';
import { hostPort } from '../util/ip.ts';
import { httpsUrl, PORTS } from './addresses.ts';
import { ARTIFACTS, CONTAINERD_SOCKET, FACTS } from './paths.ts';

/** Each runs one script, which can `apply`, `check` and `undo` a part of the host's own configuration. */
export const SETUP_UNITS = ['garboard-trust', 'garboard-names', 'garboard-firewall'] as const;
export type SetupUnit = (typeof SETUP_UNITS)[number];

/** In the order in which a change rolls through them. */
export const UNIT_NAMES = [
  ...SETUP_UNITS,
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'garboard-health',
  'garboard-nfs',
  'garboard-glusterfs',
  'garboard-haproxy',
  'containerd',
  'kubelet',
  'kube-proxy',
  'garboard-routes',
  'garboard-mounts',
  'garboard-volumes',
  'garboard-backup',
  'garboard-lb',
  'garboard-vip',
  'garboard-metrics',
  'garboard-facts',
  'garboard-serve',
  'garboard-agent',
] as const;

export type UnitName = (typeof UNIT_NAMES)[number];

export const CONTROL_PLANE_UNITS: UnitName[] = ['kube-controller-manager', 'kube-scheduler', 'kube-apiserver'];

export const scriptPath = (unit: UnitName): string => `${ARTIFACTS}/${unit.replace('garboard-', '')}.sh`;

/** A URL that answers 200 while the unit is healthy, a runtime's socket, an open port, a file that exists, or a setup unit's script. */
export function probeOf(unit: UnitName, ip: string, api: Pick<Site['api'], 'port' | 'address'>): string {
  const probes: Record<UnitName, string> = {
    'garboard-trust': scriptPath(unit),
    'garboard-names': scriptPath(unit),
    'garboard-firewall': scriptPath(unit),
    // An alarm would fail every member's probe, and so hide both the quorum and the alarm.
    etcd: `http://127.0.0.1:${PORTS.etcdHealth}/health?exclude=NOSPACE&exclude=CORRUPT`,
    'kube-apiserver': `${httpsUrl(ip, api.port)}/readyz`,
    'kube-controller-manager': `https://127.0.0.1:${PORTS.controllerManager}/healthz`,
    'kube-scheduler': `https://127.0.0.1:${PORTS.scheduler}/healthz`,
    'garboard-health': '/run/garboard-health',
    'garboard-haproxy': `http://127.0.0.1:${PORTS.balancerHealth}/healthz`,
    containerd: `cri://${CONTAINERD_SOCKET}`,
    kubelet: `http://127.0.0.1:${PORTS.kubeletHealth}/healthz`,
    'kube-proxy': `http://127.0.0.1:${PORTS.kubeProxyHealth}/livez`,
    'garboard-routes': '/run/garboard-routes/ready',
    'garboard-nfs': `tcp://${hostPort(ip, PORTS.nfs)}`,
    'garboard-glusterfs': `tcp://${hostPort(ip, PORTS.glusterd)}`,
    'garboard-mounts': '/run/garboard-mounts',
    'garboard-volumes': '/run/garboard-volumes',
    'garboard-backup': '/run/garboard-backup',
    'garboard-lb': `http://127.0.0.1:${PORTS.lbHealth}/healthz`,
    // Whichever host holds the address, the API must answer there.
    'garboard-vip': `${httpsUrl(api.address ?? ip, api.port)}/readyz`,
    'garboard-metrics': `${httpsUrl(ip, PORTS.metrics)}/healthz`,
    'garboard-facts': `${FACTS}/garboard.prom`,
    'garboard-serve': `${httpsUrl(ip, PORTS.serve)}/api/v1.0/health`,
    'garboard-agent': '/run/garboard-agent',
  };
  return probes[unit];
}
