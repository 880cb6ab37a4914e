import { PORTS } from '../cluster/addresses.ts';
import { scriptPath } from '../cluster/units.ts';
import { isControlPlane, isEtcd, isNode } from '../schema/roles.ts';
import { hostPort } from '../util/ip.ts';
import type { ClusterSpec, HostSpec, Part } from './desired.ts';
import { keyPair, textFile } from './files.ts';
import { haproxyPart, pairForHaproxy } from './haproxy.ts';
import factsScript from './scripts/facts.sh?raw';
import { unitFile } from './unit-file.ts';

/** Passes on `/NAME/metrics` and nothing else, to components that listen on loopback only. */
export function renderMetricsProxy(cluster: ClusterSpec, host: HostSpec): Part | undefined {
  if (!cluster.monitoring || !(isNode(host) || isEtcd(host))) return undefined;
  // These two make their own certificates, and check the caller's token themselves.
  const tls = ' ssl verify none';
  const sources = [
    ...(isEtcd(host) ? [['etcd', PORTS.etcdHealth]] : []),
    ...(isControlPlane(host)
      ? [
          ['kube-controller-manager', PORTS.controllerManager, tls],
          ['kube-scheduler', PORTS.scheduler, tls],
        ]
      : []),
    ...(isNode(host)
      ? [
          ['kube-proxy', PORTS.kubeProxyMetrics],
          ['node', PORTS.nodeExporter],
        ]
      : []),
  ];
  const [cert, key] = pairForHaproxy(
    keyPair(cluster, 'metrics', {
      authority: 'cluster',
      commonName: 'garboard-metrics',
      usages: ['server'],
      names: [host.ip],
    }),
  );
  const backends = sources.map(
    ([name, port, options = '']) => `
backend ${name}
  mode http
  retries 0
  http-request set-uri /metrics
  server own 127.0.0.1:${port}${options}
`,
  );
  const sections = `frontend metrics
  mode http
  bind ${hostPort(host.ip, PORTS.metrics)} ssl crt ${cert.path}
  timeout client 1m
  timeout http-request 10s
  monitor-uri /healthz
${sources.map(([name]) => `  use_backend ${name} if METH_GET { path /${name}/metrics }\n`).join('')}${backends.join('')}`;

  return haproxyPart('garboard-metrics', {
    description: 'Metrics over TLS',
    name: 'metrics',
    maxconn: 100,
    sections,
    reads: [cert, key],
  });
}

export function renderFacts({ monitoring }: ClusterSpec): Part | undefined {
  if (!monitoring) return undefined;
  const script = textFile(scriptPath('garboard-facts'), factsScript, 0o755);
  const unit = unitFile('garboard-facts', {
    description: 'The ages of certificates and backups, for node-exporter',
    command: ['/bin/bash', script.path],
    service: ['RuntimeDirectory=garboard-facts'],
  });
  return { unit: 'garboard-facts', inputs: [unit, script] };
}
