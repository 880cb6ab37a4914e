import { type Component, loopbackPort, loopbackProbe, type Port } from '../../render/component.ts';
import type { ClusterSpec, Part } from '../../render/desired.ts';
import { apiSections, HAPROXY_NEEDS, haproxyPart } from '../../render/haproxy.ts';
import { ownPortsOf } from '../../render/own-ports.ts';
import { isLoadBalancer } from '../../schema/roles.ts';
import { hostPort } from '../../util/ip.ts';
import { ETCD_HEALTH_UNIT } from '../etcd-health/etcd-health.ts';

export const LOAD_BALANCER_UNIT = 'garboard-lb';
export const LOAD_BALANCER_HEALTH_PORT = 7447;

export const loadBalancer: Component = {
  docs: { hosts: '`lb` hosts', job: 'HAProxy, the load balancer at [the virtual address](network.md#lb-hosts)' },
  runsOn: isLoadBalancer,
  files: renderLoadBalancer,
  unit: {
    name: LOAD_BALANCER_UNIT,
    rollout: 'serial',
    // Even its first start: the API servers may be getting certificates with the virtual address.
    after: [{ onEveryHost: 'kube-apiserver' }, { onEveryHost: ETCD_HEALTH_UNIT }],
    probe: () => loopbackProbe(LOAD_BALANCER_HEALTH_PORT, '/healthz'),
  },
  ports({ api, etcd }) {
    const shared = { protocol: 'tcp', address: api.address } as const;
    const frontend: Port = {
      what: 'etcd',
      ...shared,
      port: etcd.clientPort,
      setting: 'etcd.clientPort',
      clients: 'etcd-clients',
    };
    return [
      { what: 'the API', ...shared, port: api.port, setting: 'api.port', clients: 'anyone' },
      loopbackPort("the lb hosts' health checks", LOAD_BALANCER_HEALTH_PORT),
      ...(etcd.frontend ? [frontend] : []),
    ];
  },
  needs: HAPROXY_NEEDS,
};

/** `transparent` lets it listen on the address while another host holds that. */
const bindOf = ({ api }: ClusterSpec, port: number): string => `${hostPort(api.address ?? '', port)} transparent`;

function renderLoadBalancer(cluster: ClusterSpec): Part {
  const etcd = cluster.etcd.frontend ? etcdFrontend(cluster) : '';
  const sections = `frontend health
  mode http
  bind 127.0.0.1:${LOAD_BALANCER_HEALTH_PORT}
  monitor-uri /healthz
  http-request return status 200 if { nbsrv(api) gt 0 }

${apiSections([`bind ${bindOf(cluster, cluster.api.port)}`], cluster.apiServers, cluster.api.port)}${etcd}`;
  const description = 'Balancer at the virtual address';
  return haproxyPart(LOAD_BALANCER_UNIT, { description, name: 'lb', maxconn: 9000, sections, reads: [] });
}

/** TLS passes through, so a client still needs a certificate of its own. */
function etcdFrontend(cluster: ClusterSpec): string {
  const { clientPort } = cluster.etcd;
  const servers = (line: (name: string, address: string) => string): string =>
    cluster.etcdVoters.map(({ name, ip }) => `  server ${line(name, hostPort(ip, clientPort))}\n`).join('');
  return `
listen etcd
  bind ${bindOf(cluster, clientPort)}
  option httpchk GET /health
  http-check expect status 200
  default-server inter 2s rise 2 fall 3 on-marked-down shutdown-sessions
${servers((name, address) => `${name} ${address} check port ${ownPortsOf(cluster).etcdHealth}`)}  # While no health check passes, as when a firewall blocks their port, every member that takes connections is used.
  option allbackups
${servers((name, address) => `${name}_backup ${address} backup track etcd_ports/${name}`)}
backend etcd_ports
  default-server check inter 2s rise 2 fall 3
${servers((name, address) => `${name} ${address}`)}`;
}
