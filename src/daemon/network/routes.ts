import { createHash } from 'node:crypto';
import { CNI_GATE, type RouteSettings } from '../../cluster/daemon/network-daemon.ts';
import { overheadOf } from '../../cluster/network.ts';
import { familyOf, ofFamily } from '../../util/ip.ts';
import { anyOf, block, IP, replacing } from '../nftables/nft-text.ts';
import type { Node } from './nodes.ts';

// What the built-in network should be, as commands for iproute2 and as files.

export const TUNNEL = 'garboard.vx';
export const BRIDGE = 'cni0';
/** Marks the routes that are ours to remove. */
export const PROTOCOL = '171';
const IPAM_FOLDER = '/run/garboard-cni';
export const LEASES = `${IPAM_FOLDER}/garboard`;

export const baseOf = (subnet: string): string => subnet.replace(/\/.*/, '');

/** It follows from the Node's address, so nothing has to be published. */
export function tunnelMacOf(address: string): string {
  const bytes =
    familyOf(address) === 4
      ? Buffer.from([0x02, 0x67, ...address.split('.').map(Number)])
      : Buffer.from([0x06, ...createHash('sha256').update(address).digest().subarray(0, 5)]);
  return bytes.toString('hex').replace(/..\B/g, '$&:');
}

export const podMtuOf = ({ ip, backend, mtu }: RouteSettings, linkMtu: number): number =>
  mtu ?? linkMtu - overheadOf(backend, familyOf(ip));

/** By subnet, the address of its Node. */
export type Routes = ReadonlyMap<string, string>;

export const routesTo = ({ ip, backend }: RouteSettings, others: Node[]): Routes =>
  new Map(
    others.flatMap(({ subnets, addresses }) =>
      subnets.flatMap((subnet): [string, string][] => {
        const [address] = ofFamily(addresses, familyOf(backend === 'vxlan' ? ip : subnet));
        return address ? [[subnet, address]] : [];
      }),
    ),
  );

/**
 * Lines for `bridge -batch` and `ip -batch`. `present` are the destinations of the routes that we have. One that is
 * there, and was `written` as it is wanted, is left alone.
 */
export function routeCommands(
  { backend, mtu }: RouteSettings,
  wanted: Routes,
  present: ReadonlySet<string>,
  written: Routes,
): { bridge: string[]; ip: string[] } {
  const commands = { bridge: [] as string[], ip: [] as string[] };
  for (const [subnet, address] of wanted) {
    if (present.has(subnet) && written.get(subnet) === address) continue;
    if (backend === 'host-gw') {
      // A pod that started with a larger MTU learns of this one from its own Node.
      commands.ip.push(`route replace ${subnet} via ${address} proto ${PROTOCOL}${mtu ? ` mtu ${mtu}` : ''}`);
      continue;
    }
    const [mac, gateway] = [tunnelMacOf(address), baseOf(subnet)];
    commands.bridge.push(`fdb replace ${mac} dev ${TUNNEL} dst ${address} self permanent`);
    commands.ip.push(
      `neighbour replace ${gateway} lladdr ${mac} dev ${TUNNEL} nud permanent`,
      `route replace ${subnet} via ${gateway} dev ${TUNNEL} onlink proto ${PROTOCOL}`,
    );
  }
  for (const subnet of present) if (!wanted.has(subnet)) commands.ip.push(`route delete ${subnet} proto ${PROTOCOL}`);
  return commands;
}

const NODES_PER_PASS = 100;

/** Every so many passes, all routes are written again. So that takes a Node the same time in a cluster of any size. */
export const passesPerRewrite = (nodes: number): number => Math.max(1, Math.ceil(nodes / NODES_PER_PASS));

const MULTICAST = { 4: '224.0.0.0/4', 6: 'ff00::/8' };

export const masqueradeRules = (podRanges: string[]): string =>
  replacing(
    Object.fromEntries(
      podRanges.map((range) => {
        const [ip, multicast] = [IP[familyOf(range)], MULTICAST[familyOf(range)]];
        const rule = `${ip} saddr ${range} ${ip} daddr != ${anyOf([range, multicast])} masquerade fully-random`;
        return [`${ip} garboard`, block('chain postrouting', ['type nat hook postrouting priority srcnat', rule])];
      }),
    ),
  );

export function cniConfig(subnets: string[], mtu: number, isGated: boolean): string {
  const ipam = { type: 'host-local', dataDir: IPAM_FOLDER, ranges: subnets.map((subnet) => [{ subnet }]) };
  const plugins = [
    { type: 'bridge', bridge: BRIDGE, isDefaultGateway: true, hairpinMode: true, mtu, ipam },
    { type: 'portmap', capabilities: { portMappings: true } },
    ...(isGated ? [{ type: CNI_GATE }] : []),
  ];
  return `${JSON.stringify({ cniVersion: '1.0.0', name: 'garboard', plugins }, null, 2)}\n`;
}
