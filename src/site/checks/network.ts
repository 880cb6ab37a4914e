import { apiServiceIp } from '../../cluster/addresses.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { api, network } from '../../schema/network-schema.ts';
import { isNode } from '../../schema/roles.ts';
import { type Family, familyOf, isIp, nthAddress, overlap, prefixOf, rangesOf } from '../../util/ip.ts';
import { isSet, type PartialHost, validAt } from '../tree/partial.ts';
import { diagnosticIf, type ReadableSite } from '../tree/readable.ts';
import type { Path, Tree } from '../tree/tree.ts';

interface Range {
  key: 'pods' | 'services';
  path: Path;
  text: string;
  /** For messages. */
  label: string;
}

interface Address {
  ip: string;
  path: Path;
  owner: string;
}

/** The controller manager divides a range into no more than this many bits' worth of shares. */
const MAX_SHARE_BITS = 16;

export function rangeDiagnostics(root: Tree, hosts: PartialHost[]): DiagnosticAt<Path>[] {
  const [pods, services] = [rangesAt(root, 'pods'), rangesAt(root, 'services')];
  const addresses = addressesOf(root, hosts);
  return [
    ...pods.flatMap((range) => services.flatMap((other) => overlapDiagnostics(root, range, other))),
    ...pods.flatMap((range) => capacityDiagnostics(root, range, hosts)),
    ...[...pods, ...services].flatMap((range) => coveredDiagnostics(root, range, addresses)),
  ];
}

function rangesAt(root: Tree, key: Range['key']): Range[] {
  const path = ['network', key];
  const ranges = validAt(root, path, network.in.shape[key]);
  const kind = `${isSet(root, path) ? '' : 'default '}${key === 'pods' ? 'pod' : 'Service'}`;
  return (ranges ? rangesOf(ranges) : []).map((text) => ({ key, path, text, label: `the ${kind} range ${text}` }));
}

function addressesOf(root: Tree, hosts: PartialHost[]): Address[] {
  const addresses = hosts.flatMap((host) =>
    (['ip', 'secondaryIp', 'externalIp'] as const).flatMap((key) => {
      const ip = host[key];
      return ip ? [{ ip, path: [...host.path, key], owner: host.label }] : [];
    }),
  );
  const path = ['api', 'address'];
  const ip = validAt(root, path, api.shape.address);
  return ip && isIp(ip) ? [...addresses, { ip, path, owner: 'api.address' }] : addresses;
}

function overlapDiagnostics(root: Tree, pods: Range, services: Range): DiagnosticAt<Path>[] {
  const [blamed, other] = isSet(root, services.path) ? [services, pods] : [pods, services];
  const fix = 'Choose network.pods and network.services that share no address.';
  return diagnosticIf(overlap(pods.text, services.text), blamed.path, `${blamed.label} overlaps ${other.label}`, fix);
}

function capacityDiagnostics(root: Tree, pods: Range, hosts: PartialHost[]): DiagnosticAt<Path>[] {
  const key = familyOf(pods.text) === 4 ? 'nodePrefix' : 'nodePrefix6';
  const share = validAt(root, ['network', key], network.in.shape[key]);
  if (share === undefined) return [];
  const nodes = hosts.filter(({ roles = [] }) => isNode({ roles })).length;
  const bits = share - prefixOf(pods.text);
  const room = Math.floor(2 ** bits);
  const path = [pods.path, ['network', key]].find((each) => isSet(root, each)) ?? ['hosts'];
  return [
    ...diagnosticIf(
      nodes > room,
      path,
      `${pods.label} has enough /${share} subnets for only ${room} of the site's ${nodes} Nodes`,
      `Set network.pods to a /${share - Math.ceil(Math.log2(nodes))} or a wider range, or raise network.${key}.`,
    ),
    ...diagnosticIf(
      bits > MAX_SHARE_BITS,
      path,
      `the controller manager cannot divide ${pods.label} into that many /${share} subnets`,
      `Set network.pods to a /${share - MAX_SHARE_BITS} or a narrower range, or lower network.${key}.`,
    ),
  ];
}

/** One address inside a range may be a slip in the address. Several are one mistake, in the range. */
function coveredDiagnostics(root: Tree, range: Range, addresses: Address[]): DiagnosticAt<Path>[] {
  const [first, ...others] = addresses.filter(({ ip }) => overlap(ip, range.text));
  if (!first) return [];
  const more = others.length > 0 ? ` and ${others.length} more of the site's addresses` : '';
  const message = `${range.label} contains ${first.ip} (${first.owner})${more}`;
  const fix = `Set network.${range.key} to a range that your own network does not use.`;
  return diagnosticIf(true, others.length > 0 && isSet(root, range.path) ? range.path : first.path, message, fix);
}

const familiesOf = (ranges: string): string =>
  rangesOf(ranges)
    .map((range) => `IPv${familyOf(range)}`)
    .join(' and ');

export function familyDiagnostics({ network: ranges, hosts }: ReadableSite): DiagnosticAt<Path>[] {
  const sixes = hosts.filter(({ ip }) => familyOf(ip) === 6).length;
  const family: Family = sixes * 2 > hosts.length ? 6 : 4;
  const strays = hosts.flatMap(({ ip, path }) =>
    diagnosticIf(
      familyOf(ip) !== family,
      [...path, 'ip'],
      `this address is IPv${familyOf(ip)}, but other hosts use IPv${family}`,
      'Use the same IP family for every ip. With dual stack, the address of the other family goes in secondaryIp.',
    ),
  );
  if (!ranges || hosts.length === 0 || strays.length > 0) return strays;
  const { pods, services, mtu = Infinity } = ranges;
  const isDual = rangesOf(pods).length > 1;
  const example = family === 6 ? 'as in fd00:10:244::/48 and fd00:10:96::/112' : 'as in 10.244.0.0/16 and 10.96.0.0/12';
  const misfit = diagnosticIf(
    familyOf(rangesOf(pods)[0] ?? '') !== family,
    ['network', 'pods'],
    `the hosts use IPv${family}, but the first pod range does not`,
    `Begin network.pods and network.services with an IPv${family} range, ${example}.`,
  );
  if (misfit.length > 0) return misfit;
  return [
    ...diagnosticIf(
      familiesOf(pods) !== familiesOf(services),
      ['network', 'services'],
      `the pod ranges are ${familiesOf(pods)}, but the Service ranges are ${familiesOf(services)}`,
      'Give both the same families, in the same order.',
    ),
    ...diagnosticIf(
      pods.includes(':') && mtu < 1280,
      ['network', 'mtu'],
      'IPv6 needs an MTU of 1280 or more',
      'Raise it.',
    ),
    ...hosts.flatMap((host) => {
      const { secondaryIp, path } = host;
      const other = `IPv${family === 4 ? 6 : 4}`;
      return isDual
        ? diagnosticIf(
            secondaryIp ? familyOf(secondaryIp) === family : isNode(host),
            [...path, 'secondaryIp'],
            `with dual stack a Node needs an ${other} address too`,
            `Set secondaryIp to its ${other} address.`,
          )
        : diagnosticIf(
            secondaryIp,
            [...path, 'secondaryIp'],
            'secondaryIp is only for dual stack, and the cluster has one IP family',
            'Remove it, or give two pod ranges.',
          );
    }),
  ];
}

export function dnsAddressDiagnostics({ network: ranges, dns }: ReadableSite): DiagnosticAt<Path>[] {
  if (!ranges || !dns?.address) return [];
  const [range = ''] = rangesOf(ranges.services);
  return diagnosticIf(
    !overlap(dns.address, range) || [nthAddress(range, 0), apiServiceIp(range)].includes(dns.address),
    ['dns', 'address'],
    `${dns.address} is not a free address of the Service range ${range}`,
    `Use one such as ${nthAddress(range, 10)}. The API takes the first.`,
  );
}
