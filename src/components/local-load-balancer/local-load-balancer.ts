import { httpsUrl } from '../../cluster/addresses.ts';
import { type Component, loopbackPort, loopbackProbe } from '../../render/component.ts';
import type { Backend, ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { apiSections, HAPROXY_NEEDS, haproxyPart } from '../../render/haproxy.ts';
import { ownPortsOf } from '../../render/own-ports.ts';
import { isNode } from '../../schema/roles.ts';
import { HEALTH_PORT, healthSections, SHARED_CHECKS } from './health-checks.ts';

export const LOCAL_API_PORT = 7445;
const MAX_CLIENTS = 4000;

export const LOCAL_LOAD_BALANCER_UNIT = 'garboard-haproxy';
export const LOCAL_API_URL = httpsUrl('127.0.0.1', LOCAL_API_PORT);

/** Each Node's own way to the API servers, so that no outside load balancer is needed. */
export const localLoadBalancer: Component = {
  docs: {
    hosts: 'Nodes',
    job: 'a load balancer on loopback for every API server whose `/readyz` passes. One that is shutting down gets no new connection',
  },
  runsOn: isNode,
  files: renderHaproxy,
  unit: {
    name: LOCAL_LOAD_BALANCER_UNIT,
    rollout: 'node',
    after: ['api-servers'],
    probe: () => loopbackProbe(HEALTH_PORT, '/healthz'),
  },
  ports: () => [
    loopbackPort("each Node's API load balancer", LOCAL_API_PORT),
    loopbackPort("the health checks of each Node's API load balancer", HEALTH_PORT),
  ],
  needs: HAPROXY_NEEDS,
};

function renderHaproxy(cluster: ClusterSpec, { joinAddresses = [] }: HostSpec): Part {
  const { apiServers, api } = cluster;
  const chosen = joinAddresses.map((ip, index) => ({ name: `join${index + 1}`, ip }));
  return renderLocalLoadBalancer(chosen.length > 0 ? chosen : apiServers, api.port, ownPortsOf(cluster).apiHealth);
}

export function renderLocalLoadBalancer(backends: Backend[], port: number, sharedPort: number): Part {
  const listening = [`bind 127.0.0.1:${LOCAL_API_PORT}`, `maxconn ${MAX_CLIENTS}`];
  return haproxyPart(LOCAL_LOAD_BALANCER_UNIT, {
    description: 'Node-local balancer for the Kubernetes API',
    name: 'haproxy',
    // The health checks are connections too. If clients could take all, every server would seem to be down.
    maxconn: MAX_CLIENTS + 100,
    sections: healthSections(backends, port, sharedPort) + apiSections(listening, backends, port, SHARED_CHECKS),
    reads: [],
  });
}
