import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import ipaddr from 'ipaddr.js';
import { GarboardError } from '../errors/error.ts';
import { exec, tryExec } from '../system/exec.ts';
import { gatewayOf, type Lab, type LabHost, machineName, namePrefix } from './layout.ts';

const NAMESPACES = '/run/netns';
const SUBNET_BLOCKS = ['10.213', '172.29', '192.168'];

export const switchName = (id: string): string => `${namePrefix(id)}-switch`;
const uplinkName = (id: string): string => `gblab${id}`;
const hasNamespace = (name: string): boolean => existsSync(`${NAMESPACES}/${name}`);

async function routedRanges(): Promise<[ipaddr.IPv4, number][]> {
  const routes: { dst: string }[] = JSON.parse(await exec('ip', ['-4', '-json', 'route', 'show', 'table', 'all']));
  return routes
    .filter(({ dst }) => dst !== 'default')
    .map(({ dst }) => ipaddr.IPv4.parseCIDR(dst.includes('/') ? dst : `${dst}/32`));
}

const isOutside = (subnet: string, ranges: [ipaddr.IPv4, number][]): boolean =>
  ranges.every(([network, bits]) => !ipaddr.IPv4.parse(`${subnet}.0`).match(network, Math.min(bits, 24)));

export const isSubnetFree = async (subnet: string): Promise<boolean> => isOutside(subnet, await routedRanges());

/** A /24 that this machine does not already route. */
export async function freeSubnet(id: string): Promise<string> {
  const taken = await routedRanges();
  const start = Number.parseInt(id.slice(0, 2), 16);
  const subnet = SUBNET_BLOCKS.flatMap((block) =>
    Array.from({ length: 256 }, (_, step) => `${block}.${(start + step) % 256}`),
  ).find((candidate) => isOutside(candidate, taken));
  if (subnet) return subnet;
  throw new GarboardError('no-free-subnet', `this machine routes every /24 in ${SUBNET_BLOCKS.join(', ')}`, {
    fix: 'Disconnect the network that claims them, such as a VPN, and try again.',
  });
}

/** A bridge in a namespace that routes nowhere, and one link from this machine into it. */
export async function ensureSwitch(lab: Lab): Promise<void> {
  const [name, uplink] = [switchName(lab.id), uplinkName(lab.id)];
  if ((await tryExec('ip', ['-4', '-brief', 'address', 'show', uplink, 'up'])).stdout.includes(lab.subnet)) return;
  await removeSwitch(lab.id);
  await addNamespace(name);
  await ip(name, [
    'link add bridge0 type bridge',
    `address add ${gatewayOf(lab)}/24 dev bridge0`,
    'link set bridge0 up',
  ]);
  await exec('ip', ['link', 'add', uplink, 'type', 'veth', 'peer', 'name', 'uplink', 'netns', name]);
  await ip(name, ['link set uplink master bridge0 up']);
  await exec('ip', ['link', 'set', uplink, 'up']);
  await exec('ip', ['address', 'add', `${lab.subnet}.2/24`, 'dev', uplink]);
}

export async function plugIn(lab: Lab, host: LabHost): Promise<void> {
  const name = machineName(lab, host);
  const mac = `02:00:${Buffer.from(ipaddr.IPv4.parse(host.ip).toByteArray()).toString('hex').replace(/..\B/g, '$&:')}`;
  await addNamespace(name);
  await ip(switchName(lab.id), [
    `link add ${host.name} type veth peer name eth0 address ${mac} netns ${name}`,
    `link set ${host.name} master bridge0 up`,
  ]);
  await ip(name, [`address add ${host.ip}/24 dev eth0`, 'link set eth0 up', `route add default via ${gatewayOf(lab)}`]);
  // This machine may still remember the host as unreachable.
  await exec('ip', ['neighbour', 'flush', 'to', host.ip, 'dev', uplinkName(lab.id)]);
}

/** Takes the link, and with the namespace every address, route and rule that the host made. */
export async function unplug(lab: Lab, host: LabHost): Promise<void> {
  await tryExec('ip', ['-n', switchName(lab.id), 'link', 'delete', host.name]);
  await removeNamespace(machineName(lab, host));
  await reconnect(lab, host);
}

/** Drops the host's frames in the switch. With `peersOnly`, this machine still reaches it. */
export async function cut(lab: Lab, host: LabHost, peersOnly: boolean): Promise<void> {
  const [toUplink, fromUplink] = peersOnly ? ['oifname != "uplink"', 'iifname != "uplink"'] : ['', ''];
  await nft(
    lab,
    `${forget(host)}
table bridge cut_${host.name} {
  chain forward {
    type filter hook forward priority 0
    iifname "${host.name}" ${toUplink} drop
    oifname "${host.name}" ${fromUplink} drop
  }
}`,
  );
}

export async function reconnect(lab: Lab, host: LabHost): Promise<void> {
  if (hasNamespace(switchName(lab.id))) await nft(lab, forget(host));
}

export async function isCut(lab: Lab, host: LabHost): Promise<boolean> {
  return (await nft(lab, 'list tables')).split('\n').includes(`table bridge cut_${host.name}`);
}

export async function removeNetwork(id: string): Promise<void> {
  await removeSwitch(id);
  if (!existsSync(NAMESPACES)) return;
  for (const name of await readdir(NAMESPACES)) {
    if (name.startsWith(namePrefix(id))) await removeNamespace(name);
  }
  // iproute2 mounts this folder on itself at its first use.
  if ((await readdir(NAMESPACES)).length === 0) await tryExec('umount', [NAMESPACES]);
}

async function removeSwitch(id: string): Promise<void> {
  await tryExec('ip', ['link', 'delete', uplinkName(id)]);
  await removeNamespace(switchName(id));
}

async function addNamespace(name: string): Promise<void> {
  await exec('ip', ['netns', 'add', name]);
  // A new namespace inherits this machine's setting.
  await exec('ip', ['netns', 'exec', name, 'sh', '-c', 'echo 0 > /proc/sys/net/ipv4/ip_forward && ip link set lo up']);
}

async function removeNamespace(name: string): Promise<void> {
  if (hasNamespace(name)) await exec('ip', ['netns', 'delete', name]);
}

const forget = (host: LabHost): string => `table bridge cut_${host.name}\ndelete table bridge cut_${host.name}`;

function ip(namespace: string, commands: string[]): Promise<string> {
  return exec('ip', ['-n', namespace, '-batch', '-'], { input: `${commands.join('\n')}\n` });
}

function nft(lab: Lab, commands: string): Promise<string> {
  return exec('ip', ['netns', 'exec', switchName(lab.id), 'nft', commands]);
}
