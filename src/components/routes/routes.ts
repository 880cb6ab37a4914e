import type { Component } from '../../render/component.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { authorityCert, keyPair, textFile } from '../../render/files.ts';
import { clusterRole, clusterRoleBinding } from '../../render/rbac.ts';
import { environment, scriptPath, unitFile } from '../../render/unit-file.ts';
import { isNode } from '../../schema/roles.ts';
import { LOCAL_API_URL, LOCAL_LOAD_BALANCER_UNIT } from '../local-load-balancer/local-load-balancer.ts';
import { tunnelPort, VXLAN_PORT } from '../network-addon/network-addon.ts';
import routesScript from './routes.sh?raw';

export const ROUTES_UNIT = 'garboard-routes';
const ROUTES_USER = 'garboard:routes';

export const routes: Component = {
  docs: { hosts: 'Nodes, with the `builtin` network', job: '[the pod network](network.md#the-pod-network)' },
  runsOn: (host, site) => isNode(host) && site.network.driver === 'builtin',
  files: renderRoutes,
  unit: {
    name: ROUTES_UNIT,
    rollout: 'node',
    after: ['api', LOCAL_LOAD_BALANCER_UNIT, 'kubelet'],
    probe: () => ({ kind: 'file', path: '/run/garboard-routes/ready' }),
    affectsReadiness: true,
  },
  ports: ({ network }) => (network.backend === 'vxlan' ? [tunnelPort(VXLAN_PORT)] : []),
  objects: [
    clusterRole('garboard:routes', [{ apiGroups: [''], resources: ['nodes'], verbs: ['list', 'watch'] }]),
    clusterRoleBinding('garboard:routes', 'garboard:routes', { kind: 'User', name: ROUTES_USER }),
  ],
};

function renderRoutes(cluster: ClusterSpec, host: HostSpec): Part {
  const script = textFile(scriptPath(ROUTES_UNIT), routesScript, 0o755);
  const ca = authorityCert(cluster, 'cluster');
  const [cert, key] = keyPair(cluster, 'routes', { authority: 'cluster', commonName: ROUTES_USER, usages: ['client'] });
  const settings = {
    NODE_NAME: host.name,
    NODE_IP: host.ip,
    POD_RANGE: cluster.network.pods,
    BACKEND: cluster.network.backend,
    MTU: cluster.network.mtu,
    API_URL: LOCAL_API_URL,
    CA_FILE: ca.path,
    CERT_FILE: cert.path,
    KEY_FILE: key.path,
  };
  const unit = unitFile(ROUTES_UNIT, {
    description: 'Routes to the pods of other nodes',
    command: ['/bin/bash', script.path],
    after: [LOCAL_LOAD_BALANCER_UNIT],
    service: ['RuntimeDirectory=garboard-routes', ...environment(settings)],
  });
  return { inputs: [unit, script, ca, cert, key] };
}
