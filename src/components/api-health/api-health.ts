import type { Component } from '../../render/component.ts';
import type { Part } from '../../render/desired.ts';
import { HAPROXY_NEEDS, haproxyPart, READY_PATHS } from '../../render/haproxy.ts';
import { ownPortsOf } from '../../render/own-ports.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { hostPort } from '../../util/ip.ts';

const API_HEALTH_UNIT = 'garboard-api-health';
/** How long one answer of the API server stands for all Nodes. */
export const FRESH_MS = 500;

/** Without it each Node asks the API server itself, so nothing waits for it. */
export const apiHealth: Component = {
  docs: {
    hosts: 'control-plane hosts',
    job: "answers [the Nodes' health checks](nodes.md#health-checks) for this host's API server",
  },
  runsOn: isControlPlane,
  files: (cluster, { ip }) => renderApiHealth(ip, cluster.api.port, ownPortsOf(cluster).apiHealth),
  unit: {
    name: API_HEALTH_UNIT,
    rollout: 'serial',
    probe: (target) => ({ kind: 'http', url: `http://${hostPort(target.ip, ownPortsOf(target).apiHealth)}/healthz` }),
    since: () => '0.3.0',
  },
  ports: (site, { ip: address }) => [
    {
      what: 'health checks of the API',
      protocol: 'tcp',
      port: ownPortsOf(site).apiHealth,
      address,
      clients: 'cluster',
      ifClosed: 'each Node asks the API server itself, which costs it more',
    },
  ],
  needs: HAPROXY_NEEDS,
};

export function renderApiHealth(ip: string, apiPort: number, port: number): Part {
  const sections = `listen health
  mode http
  bind ${hostPort(ip, port)}
  timeout client 10s
  timeout server 5s
  timeout http-request 5s
  retries 0
  monitor-uri /healthz
  http-request deny unless { method GET } { url ${READY_PATHS.ready} ${READY_PATHS.serving} }
  # Only a success is shared. The range leaves out a clock that has been set back.
  acl is_fresh date(0,ms),sub(proc.ready_at) -m int 0:${FRESH_MS}
  acl is_recent date(0,ms),sub(proc.ready_at) -m int 0:${FRESH_MS / 2}
  acl is_serving date(0,ms),sub(proc.serving_at) -m int 0:${FRESH_MS}
  acl is_whole url ${READY_PATHS.ready}
  http-request return status 200 if is_serving !is_whole
  # One check renews it in good time, or all would get through while a busy server answers.
  http-request return status 200 if is_recent || is_fresh { srv_conn(health/own) gt 0 }
  http-request set-var(txn.is_whole) always_true if is_whole
  http-response set-var(proc.ready_at) date(0,ms) if { status 200 } { var(txn.is_whole) -m found }
  http-response set-var(proc.serving_at) date(0,ms) if { status 200 }
  http-reuse always
  server own ${hostPort(ip, apiPort)} ssl verify none
`;
  const description = "Health of this host's API server";
  return haproxyPart(API_HEALTH_UNIT, { description, name: 'api-health', maxconn: 9000, sections, reads: [] });
}
