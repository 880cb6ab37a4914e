import { LOCAL_API_URL } from '../cluster/addresses.ts';
import { KERNEL_MODULES, SYSCTLS } from '../cluster/node-needs.ts';
import { ARTIFACTS } from '../cluster/paths.ts';
import { ROUTES_USER } from './access.ts';
import type { ClusterSpec, HostSpec, Part } from './desired.ts';
import { authorityCert, keyPair, NOTICE, textFile } from './files.ts';
import routesScript from './routes.sh?raw';
import { unitFile } from './unit-file.ts';

export function renderRoutes(cluster: ClusterSpec, host: HostSpec): Part {
  const script = textFile(`${ARTIFACTS}/routes.sh`, routesScript, 0o755);
  const ca = authorityCert(cluster, 'cluster');
  const [cert, key] = keyPair(cluster, 'routes', { authority: 'cluster', commonName: ROUTES_USER, usages: ['client'] });
  const settings = {
    NODE_NAME: host.name,
    NODE_IP: host.ip,
    POD_RANGE: cluster.network.pods,
    BACKEND: cluster.network.backend,
    API_URL: LOCAL_API_URL,
    CA_FILE: ca.path,
    CERT_FILE: cert.path,
    KEY_FILE: key.path,
  };
  const unit = unitFile('garboard-routes', {
    description: 'Routes to the pods of other nodes',
    command: ['/bin/bash', script.path],
    after: ['garboard-haproxy'],
    service: [
      'RuntimeDirectory=garboard-routes',
      ...Object.entries(settings).map(([name, value]) => `Environment=${name}=${value}`),
    ],
  });
  return { unit: 'garboard-routes', inputs: [unit, script, ca, cert, key] };
}

/** Brings the kernel's settings back at boot. */
export function renderKernelSettings(): Part {
  const file = (path: string, lines: string[]): Part['inputs'][number] =>
    textFile(path, `${NOTICE}${lines.join('\n')}\n`, 0o644);
  const sysctls = Object.entries(SYSCTLS).map(([name, value]) => `${name} = ${value}`);
  // Named to sort after 99-sysctl.conf, where hardened images turn forwarding off.
  const extras = [
    file('/etc/modules-load.d/garboard.conf', Object.keys(KERNEL_MODULES)),
    file('/etc/sysctl.d/99-zz-garboard.conf', sysctls),
  ];
  return { inputs: [], extras };
}
