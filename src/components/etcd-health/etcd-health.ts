import type { Component } from '../../render/component.ts';
import type { Part } from '../../render/desired.ts';
import { HAPROXY_NEEDS, haproxyPart } from '../../render/haproxy.ts';
import { ownPortsOf } from '../../render/own-ports.ts';
import { isEtcd } from '../../schema/roles.ts';
import { hostPort } from '../../util/ip.ts';
import { HEALTH_PORT } from '../etcd/etcd.ts';

export const ETCD_HEALTH_UNIT = 'garboard-etcd-health';

/** etcd's client port answers only to a certificate, and any that it accepts can write all of its data. */
export const etcdHealth: Component = {
  docs: {
    hosts: 'etcd hosts, with `etcd.frontend`',
    job: "tells [the frontend](control-plane.md#the-frontend) whether this host's member is healthy",
  },
  runsOn: (host, { etcd }) => isEtcd(host) && etcd.frontend,
  files: (cluster, { ip }) => renderHealthProxy(ip, ownPortsOf(cluster).etcdHealth),
  unit: {
    name: ETCD_HEALTH_UNIT,
    rollout: 'serial',
    probe: (target) => ({ kind: 'http', url: `http://${hostPort(target.ip, ownPortsOf(target).etcdHealth)}/healthz` }),
    since: () => '0.3.0',
  },
  ports: (site, { ip: address }) => [
    {
      what: "the frontend's health checks",
      protocol: 'tcp',
      port: ownPortsOf(site).etcdHealth,
      address,
      clients: 'etcd-clients',
    },
  ],
  needs: HAPROXY_NEEDS,
};

function renderHealthProxy(ip: string, port: number): Part {
  const sections = `listen health
  mode http
  bind ${hostPort(ip, port)}
  timeout client 10s
  timeout server 10s
  timeout http-request 5s
  retries 0
  monitor-uri /healthz
  http-request deny unless { method GET } { path /health }
  # A member that is out of space still serves reads, and the deletions that make room.
  http-request set-uri /health?exclude=NOSPACE
  server own 127.0.0.1:${HEALTH_PORT}
`;
  const description = "Health of this host's etcd member";
  return haproxyPart(ETCD_HEALTH_UNIT, { description, name: 'etcd-health', maxconn: 100, sections, reads: [] });
}
