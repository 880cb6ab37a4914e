import { httpsUrl } from '../../cluster/addresses.ts';
import { SERVED_SITE } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import { nodeFile, ownFile } from '../../render/daemon.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from '../../render/desired.ts';
import { keyPair, secretFile } from '../../render/files.ts';
import { environment, noProxy, unitFile } from '../../render/unit-file.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { OWN_FILES, osPackagesFile } from '../../versions/software.ts';

export const JOIN_SERVICE_UNIT = 'garboard-serve';
export const JOIN_SERVICE_PORT = 9000;
export const RELAY_SOCKET = '/run/garboard-serve/relay.sock';

export const joinService: Component = {
  docs: {
    hosts: 'control-plane hosts, with [the join service](serve.md)',
    job: 'joins, and [the way to hosts with no SSH](joining.md#afterwards). No other unit needs it',
  },
  runsOn: (host, site) => isControlPlane(host) && site.serve !== undefined,
  files: renderServe,
  unit: {
    name: JOIN_SERVICE_UNIT,
    rollout: 'relay',
    probe: ({ ip }) => ({ kind: 'http', url: `${httpsUrl(ip, JOIN_SERVICE_PORT)}/api/v1.0/health` }),
  },
  ports: (_site, { ip }) => [
    { what: 'the join service', protocol: 'tcp', port: JOIN_SERVICE_PORT, address: ip, clients: 'anyone' },
  ],
};

function renderServe(cluster: ClusterSpec, host: HostSpec): Part | undefined {
  if (!host.service) return undefined;
  const { site, systems } = host.service;
  const own = (file: string): DesiredFile => ownFile(cluster, host, file);
  const [node, program] = [nodeFile(cluster, host), own(OWN_FILES.serve)];
  const [cert, key] = keyPair(cluster, host, 'serve');
  const unit = unitFile(JOIN_SERVICE_UNIT, {
    description: 'Join service, and the way to hosts that have no SSH',
    command: [node.path, program.path, host.name, host.ip, cert.path, key.path],
    service: [
      'RuntimeDirectory=garboard-serve',
      'RuntimeDirectoryMode=0700',
      'NoNewPrivileges=yes',
      // Whatever callers do to it, etcd and the API beside it keep their memory.
      'MemoryMax=1G',
      // It gives a joining host the same Node.js, so that the next apply changes nothing there.
      ...environment({ NODEJS_VERSION: cluster.nodejs }),
    ],
  });
  const forJoiners = [OWN_FILES.daemon, ...systems.map(osPackagesFile)].map(own);
  return {
    inputs: [unit, node, program, cert, key],
    // It reads the site for each request, so a new host restarts nothing.
    extras: [secretFile(SERVED_SITE, site), noProxy(JOIN_SERVICE_UNIT), ...forJoiners],
  };
}
