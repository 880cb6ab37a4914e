import { PROBE_PORT, type ProbeTarget } from '../../../components/index.ts';
import type { Site } from '../../../schema/site.ts';
import { familyOf, hostPort } from '../../../util/ip.ts';
import { type Check, type Path, skipped } from './check.ts';
import { nodeAddresses, nodePortClosed, type TestNode } from './provided.ts';

// Every pair on a small site; on a large one, each node's next few.
const MAX_PEERS = 8;

/** What was set up for the clients to ask. A path that could not be set up is absent. */
export interface Endpoints {
  /** The Nodes whose server pod runs, with that pod's addresses. */
  servers: { node: TestNode; ips: string[] }[];
  serviceIps: string[];
  dnsName: string;
  nodePort?: number;
  /** By Node. */
  hostPorts: Record<string, number>;
  loadBalancerIps: string[];
  hasPolicy: boolean;
}

export interface Target extends ProbeTarget {
  path: Path;
  /** The only Node whose pod may answer. Through a Service, any may. */
  server?: string;
}

/** What the client pod on one Node asks, and what it leaves out. */
export function planClient(site: Site, endpoints: Endpoints, node: TestNode): { targets: Target[]; skips: Check[] } {
  const { servers, serviceIps, dnsName, nodePort, hostPorts, loadBalancerIps, hasPolicy } = endpoints;
  const from = node.name;
  const index = servers.findIndex((server) => server.node.name === from);
  const peers =
    servers.length === 1 ? servers : [...servers.slice(index + 1), ...servers.slice(0, index)].slice(0, MAX_PEERS);
  const onNode = (kind: Check['kind'], to: string, address: string, port: number): Target => ({
    path: { from, kind, to, address: hostPort(address, port) },
    address,
    port,
  });
  const ofService = (kind: Check['kind'], to: string): Target => ({
    path: { from, kind, to },
    address: to,
    port: PROBE_PORT,
  });

  const targets: Target[] = [
    ...peers.flatMap(({ node: { name }, ips }, rank) =>
      ips.map((ip) => ({
        ...onNode('pod', name, ip, PROBE_PORT),
        server: name,
        triesLarge: true,
        // The server's Node enforces it, and every Node is some Node's next.
        triesDenied: hasPolicy && rank === 0,
      })),
    ),
    ...serviceIps.map((ip) => ofService('service', ip)),
    ofService('dns', dnsName),
  ];
  const skips: Check[] = [];
  const next = peers[0]?.node;
  if (next && nodePort) {
    for (const address of nodeAddresses(site, next)) {
      if (!serviceIps.some((ip) => familyOf(ip) === familyOf(address))) continue;
      const target = onNode('node-port', next.name, address, nodePort);
      const reason = nodePortClosed(site, node, next, target);
      if (reason) skips.push({ ...target.path, ...skipped(reason) });
      else targets.push(target);
    }
  }
  const ownPort = hostPorts[from];
  // At its own Node, whose firewall lets its pods in.
  if (ownPort)
    targets.push(
      ...nodeAddresses(site, node).map((ip) => ({ ...onNode('host-port', from, ip, ownPort), server: from })),
    );
  targets.push(...loadBalancerIps.map((ip) => ofService('load-balancer', ip)));
  return { targets, skips };
}
