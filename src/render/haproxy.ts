import { PORTS } from '../cluster/addresses.ts';
import { CONFIG } from '../cluster/paths.ts';
import type { ClusterSpec, Part } from './desired.ts';
import { authorityCert, NOTICE, textFile } from './files.ts';
import { unitFile } from './unit-file.ts';

const HAPROXY = '/usr/sbin/haproxy';

/** Each node's own way to the API servers, so that no outside balancer is needed. */
export function renderHaproxy(cluster: ClusterSpec): Part {
  const ca = authorityCert(cluster, 'cluster');
  const servers = cluster.apiServers.map(({ name, ip }) => `  server ${name} ${ip}:${cluster.api.port}\n`);
  const config = textFile(
    `${CONFIG}/haproxy.cfg`,
    `${NOTICE}global
  user haproxy
  group haproxy
  maxconn 4000
  nbthread 1
  # After a reload the old process checks no server, so it must not keep connections for long.
  hard-stop-after 30s

defaults
  mode tcp
  timeout connect 2s
  timeout check 3s
  timeout client 4h
  timeout server 4h
  retries 5
  option redispatch 1

frontend health
  mode http
  bind 127.0.0.1:${PORTS.balancerHealth}
  monitor-uri /healthz

listen api
  bind 127.0.0.1:${PORTS.balancer}
  balance roundrobin
  option httpchk GET /readyz
  # Clients keep one connection for good. Closing it is what moves them off a server that failed.
  default-server check check-ssl verify required ca-file ${ca.path} inter 2s fastinter 1s downinter 1s fall 4 rise 1 on-marked-down shutdown-sessions
${servers.join('')}`,
  );
  const unit = unitFile('garboard-haproxy', {
    description: 'Node-local balancer for the Kubernetes API',
    command: [HAPROXY, '-Ws', '-f', config.path],
    notifies: true,
    service: [
      `ExecReload=${HAPROXY} -c -q -f ${config.path}`,
      'ExecReload=/bin/sh -c "kill -USR2 $MAINPID"',
      'KillMode=mixed',
      'SuccessExitStatus=143',
      'OOMScoreAdjust=-999',
    ],
  });
  return { unit: 'garboard-haproxy', inputs: [unit, config, ca], reloads: [config.path] };
}
