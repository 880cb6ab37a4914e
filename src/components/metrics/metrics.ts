import { httpsUrl } from '../../cluster/addresses.ts';
import type { Component } from '../../render/component.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { keyPair } from '../../render/files.ts';
import { HAPROXY_NEEDS, haproxyPart } from '../../render/haproxy.ts';
import { isEtcd, isNode } from '../../schema/roles.ts';
import { hostPort } from '../../util/ip.ts';

export const METRICS_PORT = 7448;

export const metrics: Component = {
  docs: { hosts: 'Nodes and etcd hosts, with `monitoring`', job: '[metrics over TLS](presets.md#monitoring)' },
  runsOn: (host, site) => (isNode(host) || isEtcd(host)) && site.monitoring !== undefined,
  files: renderMetricsProxy,
  unit: {
    name: 'garboard-metrics',
    rollout: 'serial',
    probe: ({ ip }) => ({ kind: 'http', url: `${httpsUrl(ip, METRICS_PORT)}/healthz` }),
    takesUp: () => [{ certificate: 'metrics', by: 'reload' }],
  },
  ports: (_site, { ip }) => [
    {
      what: 'metrics',
      protocol: 'tcp',
      port: METRICS_PORT,
      address: ip,
      clients: 'cluster',
      unauthenticated: 'metrics',
    },
  ],
  needs: HAPROXY_NEEDS,
};

/** Passes on `/NAME/metrics` and nothing else, to components that listen on loopback only. */
function renderMetricsProxy(cluster: ClusterSpec, host: HostSpec, neighbours: readonly Component[]): Part {
  const sources = neighbours.flatMap(({ unit }) => unit?.metrics?.(cluster) ?? []);
  const [cert, key] = keyPair(cluster, host, 'metrics');
  // Those with TLS make their own certificates, and check the caller's token themselves.
  const backends = sources.map(
    ({ job, port, tls }) => `
backend ${job}
  mode http
  retries 0
  http-request set-uri /metrics
  server own 127.0.0.1:${port}${tls ? ' ssl verify none' : ''}
`,
  );
  const sections = `frontend metrics
  mode http
  bind ${hostPort(host.ip, METRICS_PORT)} ssl crt ${cert.path}
  timeout client 1m
  timeout http-request 10s
  monitor-uri /healthz
${sources.map(({ job }) => `  use_backend ${job} if METH_GET { path /${job}/metrics }\n`).join('')}${backends.join('')}`;

  return haproxyPart('garboard-metrics', {
    description: 'Metrics over TLS',
    name: 'metrics',
    maxconn: 100,
    sections,
    reads: [cert, key],
  });
}
