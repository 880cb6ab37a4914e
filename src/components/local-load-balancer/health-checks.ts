import type { Backend } from '../../render/desired.ts';
import { type ApiChecks, READY_PATHS } from '../../render/haproxy.ts';
import { hostPort } from '../../util/ip.ts';
import { FRESH_MS } from '../api-health/api-health.ts';

// HAProxy's own check has one target, and opens a connection each time. So a Node's checks go to its own health port,
// which passes each on over a kept connection: to `garboard-api-health` while that answers, and else to the API server.

export const HEALTH_PORT = 7446;
/** Within this a Node learns that a server is not ready. The API server's `shutdown-delay-duration` must be longer. */
const NOTICE_MS = 2000;
export const DIRECT_START_MS = 3000;

export const SHARED_CHECKS: ApiChecks = { rules: checkRules, options: `inter ${NOTICE_MS - FRESH_MS}ms` };

function checkRules(path: string): string {
  // During a reload the former process may still take a check, and that of every release answers /healthz.
  const request = ['GET /healthz HTTP/1.1', 'host: localhost', 'x-server: %[srv_name]', `x-path: ${path}`, '', ''];
  return `  option tcp-check
  tcp-check connect addr 127.0.0.1 port ${HEALTH_PORT}
  tcp-check send-lf "${request.join('\\r\\n')}"
  tcp-check expect min-recv 12 string "HTTP/1.1 200"
  timeout check 2s
`;
}

export function healthSections(backends: Backend[], port: number, sharedPort: number): string {
  const routes = backends.map(({ name }) => {
    const isAsked = `{ req.hdr(x-server) -m str ${name} }`;
    return `  use_backend shared_${name} if ${isAsked} !is_starting { srv_is_up(ports/${name}) } { srv_is_up(shared_${name}/shared) }
  use_backend direct_${name} if ${isAsked}
`;
  });
  const ports = backends.map(({ name, ip }) => `  server ${name} ${hostPort(ip, port)}\n`);
  return `frontend health
  mode http
  bind 127.0.0.1:${HEALTH_PORT}
  http-request return status 200 unless { req.hdr(x-server) -m found }
  http-request set-uri ${READY_PATHS.ready}
  http-request set-uri ${READY_PATHS.serving} if { req.hdr(x-path) -m str ${READY_PATHS.serving} }
  # A server that fails its first check is down at once, so that one must not depend on a further port.
  http-request set-var(proc.started_at) date(0,ms) unless { var(proc.started_at) -m found }
  acl is_starting date(0,ms),sub(proc.started_at) -m int 0:${DIRECT_START_MS}
${routes.join('')}
# A host's word counts only if this Node reaches the API's port. The connection is reset before the API server sees it.
backend ports
  default-server check inter 2s downinter 1s rise 1 fall 1
${ports.join('')}
${backends.map((backend) => waysTo(backend, port, sharedPort)).join('')}`;
}

function waysTo({ name, ip }: Backend, port: number, sharedPort: number): string {
  return `backend shared_${name}
  mode http
  http-reuse always
  retries 0
  # Shorter than a check's own time, so that a failure is counted.
  timeout connect 1s
  timeout server 1900ms
  option httpchk GET /healthz
  # After any failure, this Node asks the API server itself for a while.
  default-server observe layer7 error-limit 1 on-error mark-down
  server shared ${hostPort(ip, sharedPort)} check inter 1m fastinter 10s downinter 10s rise 1 fall 1

backend direct_${name}
  mode http
  http-reuse always
  retries 0
  timeout server 3s
  server direct ${hostPort(ip, port)} ssl verify none

`;
}
