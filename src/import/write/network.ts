import { ipAddress } from '../../schema/fields/address-fields.ts';
import { network } from '../../schema/network-schema.ts';
import { isNode, type Role } from '../../schema/roles.ts';
import { isIp, nthAddress, overlap, rangesOf } from '../../util/ip.ts';
import { hasVariable } from '../core/placeholders.ts';
import { type Draft, type Entry, OWN_DEFAULT } from './draft.ts';
import { clusterFamilies } from './stand-ins.ts';

const RANGES = new Map<unknown, [variable: string, what: string]>([
  ['pods', ['POD_RANGE', 'pods']],
  ['services', ['SERVICE_RANGE', 'Services']],
]);

export function openRange(draft: Draft, entry: Entry, cause: string): void {
  const [name, what] = RANGES.get(entry.path[1]) ?? ['SUBNET_RANGE', 'the machines'];
  const families = clusterFamilies(draft).map((family) => `IPv${family}`);
  entry.value = draft.variable(name, `a free range for ${what}: ${families.join(', a comma, and ')}`, name);
  entry.why = `${cause}, so it is a variable`;
}

/** Makes the ranges explicit, and gives the hosts and `api` what the ranges and roles call for. */
export function completeNetwork(draft: Draft, hosts: { name: string; roles: Role[] }[]): void {
  const addresses = [...draft.entries.values()].flatMap(({ path, value }) =>
    /^(hosts,\d+,(ip|secondaryIp|externalIp)|api,address)$/.test(path.join())
      ? (ipAddress.safeParse(value).data ?? [])
      : [],
  );
  for (const key of ['pods', 'services'] as const) {
    draft.set(['network', key], network.in.shape[key].parse(undefined), OWN_DEFAULT);
    const entry = draft.entryAt(['network', key]);
    const ranges = network.in.shape[key].safeParse(entry?.value).data;
    const covered = ranges && addresses.find((ip) => rangesOf(ranges).some((range) => overlap(ip, range)));
    if (entry && covered) openRange(draft, entry, `${ranges} contains the site's own address ${covered}`);
  }
  forgetUsualDns(draft);
  const isHeld = hosts.some(({ roles }) => roles.includes('lb'));
  if (isHeld) requireVirtualAddress(draft);
  const api = draft.entryAt('api.address');
  if (api && !draft.keepsHosts)
    api.why ??= isHeld
      ? 'the lb hosts will use it as their virtual IP, so choose another address while the old cluster still uses it'
      : 'it goes into the kubeconfig, so it must point to the new control plane and not the old one';

  const [, second] = clusterFamilies(draft);
  for (const [index, host] of hosts.entries()) {
    const at = ['hosts', index, 'secondaryIp'];
    if (!second || !isNode(host) || draft.entryAt(at)) continue;
    const variable = draft.variable(`${host.name}_IPV${second}`, `the IPv${second} address of ${host.name}`);
    draft.set(at, variable, { path: 'dual stack' }, 'each Node needs a second address, so it is a variable');
  }
}

/** Left out, it follows the Service range when that is changed. */
function forgetUsualDns(draft: Draft): void {
  const entry = draft.entryAt('dns.address');
  const [range] = rangesOf(network.in.shape.services.safeParse(draft.textAt('network.services')).data ?? '');
  if (!entry || (range && entry.value !== nthAddress(range, 10))) return;
  draft.remove('dns.address');
  draft.report.add(range ? 'carried' : 'changed', entry.from, 'DNS takes the tenth address of network.services');
}

function requireVirtualAddress(draft: Draft): void {
  const entry = draft.entryAt('api.address');
  const address = draft.textAt('api.address') ?? '';
  const isOwned = [...draft.entries.values()].some(({ path, value }) => path[2] === 'ip' && value === address);
  if (entry && (isIp(address) || hasVariable(address)) && !isOwned) return;
  draft.remove('api.address');
  if (entry) draft.append('api.extraNames', address, entry.from, 'make this name resolve to api.address');
  const variable = draft.variable(
    'API_ADDRESS',
    'an unused address on the link of the lb hosts, which becomes their virtual IP',
  );
  draft.set('api.address', variable, { path: 'the lb role' }, 'it needs a virtual IP, so api.address is a variable');
}
