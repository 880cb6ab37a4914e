import { httpsUrl, PORTS } from '../cluster/addresses.ts';
import { scriptPath } from '../cluster/units.ts';
import { isControlPlane, isEtcd } from '../schema/roles.ts';
import type { ClusterSpec, HostSpec, Part } from './desired.ts';
import { textFile } from './files.ts';
import healthScript from './scripts/health.sh?raw';
import { environment, unitFile } from './unit-file.ts';

export function renderHealthCheck({ healthCheck, api }: ClusterSpec, host: HostSpec): Part | undefined {
  const { enabled, interval, timeout, retries, startPeriod } = healthCheck;
  if (!enabled) return undefined;
  const script = textFile(scriptPath('garboard-health'), healthScript, 0o755);
  // None of these waits for another host.
  const controlPlane = [
    `kube-apiserver=${httpsUrl(host.ip, api.port)}/livez?exclude=etcd`,
    `kube-controller-manager=${httpsUrl('127.0.0.1', PORTS.controllerManager)}/healthz`,
    `kube-scheduler=${httpsUrl('127.0.0.1', PORTS.scheduler)}/healthz`,
  ];
  const checks = [
    ...(isEtcd(host) ? [`etcd=http://127.0.0.1:${PORTS.etcdHealth}/livez`] : []),
    ...(isControlPlane(host) ? controlPlane : []),
  ];
  const settings = { INTERVAL: interval, TIMEOUT: timeout, RETRIES: retries, START_PERIOD: Math.ceil(startPeriod) };
  const unit = unitFile('garboard-health', {
    description: 'Restarts a hung process of etcd or the control plane',
    command: ['/bin/bash', script.path, ...checks],
    service: ['RuntimeDirectory=garboard-health', ...environment(settings)],
  });
  return { unit: 'garboard-health', inputs: [unit, script] };
}
