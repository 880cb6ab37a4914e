import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { RouteSettings } from '../../cluster/daemon/network-daemon.ts';
import { CNI_CONFIG } from '../../cluster/paths.ts';
import { readIfPresent, writeAtomically } from '../../system/files.ts';
import { familyOf } from '../../util/ip.ts';
import { ask, tool } from '../core/tool.ts';
import {
  BRIDGE,
  baseOf,
  cniConfig,
  LEASES,
  PROTOCOL,
  podMtuOf,
  type Routes,
  routeCommands,
  TUNNEL,
  tunnelMacOf,
} from './routes.ts';

const CNI_FILE = `${CNI_CONFIG}/10-garboard.conflist`;

export const hasLink = (name: string): boolean => existsSync(`/sys/class/net/${name}`);
const linkSetting = (name: string, key: string): string => readFileSync(`/sys/class/net/${name}/${key}`, 'utf8').trim();
const addressesOn = (name: string, within: string): Promise<string> =>
  tool('ip', ['address', 'show', 'dev', name, 'to', within]);

export function deviceWith(ip: string): string | undefined {
  const found = Object.entries(networkInterfaces()).find(([, all]) => all?.some(({ address }) => address === ip));
  // An address may have a label, as in eth0:1.
  return found?.[0].replace(/:.*/, '');
}

/** Sets up this Node's tunnel, and its CNI configuration. Returns the pods' MTU. */
export async function setUpOwnEnd(settings: RouteSettings, subnets: string[], isGated: boolean): Promise<number> {
  const device = deviceWith(settings.ip);
  if (!device) throw new Error(`no interface that is up has the address ${settings.ip}`);
  const mtu = podMtuOf(settings, Number(linkSetting(device, 'mtu')));
  if (settings.backend === 'vxlan') await setUpTunnel(settings, device, mtu, subnets);
  else if (hasLink(TUNNEL)) await tool('ip', ['link', 'delete', TUNNEL]);
  await writeCniConfig(cniConfig(subnets, mtu, isGated), subnets[0] ?? '');
  return mtu;
}

async function setUpTunnel({ ip, port }: RouteSettings, device: string, mtu: number, subnets: string[]): Promise<void> {
  const mac = tunnelMacOf(ip);
  if (hasLink(TUNNEL) && linkSetting(TUNNEL, 'address') !== mac) await tool('ip', ['link', 'delete', TUNNEL]);
  const isNew = !hasLink(TUNNEL);
  // The address from a former subnet would stay the source of this host's requests to pods.
  const isStale = !isNew && !(await addressesOn(TUNNEL, baseOf(subnets[0] ?? '')));
  await batch('ip', [
    ...(isNew
      ? [`link add ${TUNNEL} address ${mac} type vxlan id 1 local ${ip} dev ${device} dstport ${port} nolearning`]
      : []),
    ...(isStale ? [`address flush dev ${TUNNEL} scope global`] : []),
    `link set ${TUNNEL} mtu ${mtu} up`,
    ...subnets.map((subnet) => `address replace ${hostAddress(baseOf(subnet), TUNNEL)}`),
  ]);
}

/** The arguments of `ip address` for an address that brings no route with it. */
export const hostAddress = (address: string, device: string): string =>
  familyOf(address) === 4 ? `${address}/32 dev ${device}` : `${address}/128 dev ${device} nodad`;

async function writeCniConfig(config: string, subnet: string): Promise<void> {
  if ((await readIfPresent(CNI_FILE)) === config) return;
  // A bridge that has a former subnet would make every new pod fail.
  const isStale = hasLink(BRIDGE) && !(await addressesOn(BRIDGE, subnet));
  const leases = isStale && existsSync(LEASES) ? readdirSync(LEASES).filter((name) => isIP(name)) : [];
  if (isStale) await tool('ip', ['link', 'delete', BRIDGE]);
  await writeAtomically(CNI_FILE, config);
  // Its pods are cut off. Once its sandbox has ended, the kubelet starts each with a new address, and with its volumes.
  for (const lease of leases) {
    const [sandbox] = (await readIfPresent(`${LEASES}/${lease}`))?.split(/\s/) ?? [];
    if (sandbox) await ask('ctr', ['-n', 'k8s.io', 'tasks', 'kill', '--signal', 'KILL', sandbox]);
  }
}

export async function setUpRoutes(
  settings: RouteSettings,
  podRanges: string[],
  wanted: Routes,
  written: Routes,
): Promise<void> {
  const listings = await Promise.all(
    podRanges.map((range) => tool('ip', [`-${familyOf(range)}`, 'route', 'show', 'proto', PROTOCOL])),
  );
  const commands = routeCommands(settings, wanted, new Set(listings.join('').match(/^\S+/gm)), written);
  await batch('bridge', commands.bridge);
  await batch('ip', commands.ip);
}

/** One line that fails does not hold up the others. */
export async function batch(program: 'ip' | 'bridge', lines: string[]): Promise<void> {
  if (lines.length > 0) await tool(program, ['-force', '-batch', '-'], { input: `${lines.join('\n')}\n` });
}
