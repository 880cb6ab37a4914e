import type { Component } from '../../render/component.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { textFile } from '../../render/files.ts';
import { environment, scriptPath, unitFile } from '../../render/unit-file.ts';
import { isCore } from '../../schema/roles.ts';
import healthScript from './health.sh?raw';

export const healthCheck: Component = {
  docs: { hosts: 'control-plane and etcd hosts', job: '[restarts a hung process](control-plane.md#the-health-check)' },
  runsOn: (host, site) => isCore(host) && site.healthCheck.enabled,
  files: renderHealthCheck,
  unit: {
    name: 'garboard-health',
    since: () => '0.2.0',
    rollout: 'serial',
    probe: () => ({ kind: 'file', path: '/run/garboard-health' }),
  },
};

function renderHealthCheck(
  { healthCheck, api, etcd }: ClusterSpec,
  { ip }: HostSpec,
  neighbours: readonly Component[],
): Part {
  const { interval, timeout, retries, startPeriod } = healthCheck;
  const script = textFile(scriptPath('garboard-health'), healthScript, 0o755);
  const checks = neighbours.flatMap(({ unit }) =>
    unit?.liveness ? `${unit.name}=${unit.liveness({ ip, api, etcd })}` : [],
  );
  const settings = { INTERVAL: interval, TIMEOUT: timeout, RETRIES: retries, START_PERIOD: Math.ceil(startPeriod) };
  const unit = unitFile('garboard-health', {
    description: 'Restarts a hung process of etcd or the control plane',
    command: ['/bin/bash', script.path, ...checks],
    service: ['RuntimeDirectory=garboard-health', ...environment(settings)],
  });
  return { inputs: [unit, script] };
}
