import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { type Family, familyOf, prefixOf } from '../../util/ip.ts';
import { quoted } from '../../util/words.ts';
import { type Field, field } from './field.ts';

const LABEL = '[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?';
const ONE_LABEL = new RegExp(`^${LABEL}$`);
export const LABELS = new RegExp(`^${LABEL}(?:\\.${LABEL})*$`);

const UNUSABLE = new Set(['unspecified', 'loopback', 'linkLocal', 'multicast', 'broadcast', 'ipv4Mapped']);

function nameField(noun: string, pattern: RegExp, characters: string): Field<string> {
  return field({ maxLength: 63 }, (text) =>
    text.length <= 63 && pattern.test(text.toLowerCase())
      ? text.toLowerCase()
      : new Diagnostic(
          `${quoted(text)} is not a valid ${noun}`,
          `Use at most 63 ${characters}, with a letter or digit at each end.`,
        ),
  );
}

export const siteName = nameField('site name', ONE_LABEL, 'letters, digits and hyphens');
export const groupName = nameField('group name', ONE_LABEL, 'letters, digits and hyphens');
export const namespaceName = nameField('namespace', ONE_LABEL, 'letters, digits and hyphens');
export const volumeName = nameField('volume name', ONE_LABEL, 'letters, digits and hyphens');
export const hostName = nameField('Node name', LABELS, 'letters, digits, hyphens and dots');

/** In the one spelling that etcd, the kernel and certificates all give back. */
export function readAnyIp(text: string): string | Diagnostic {
  // ipaddr.js alone would take 10.1, and read 010.1.1.1 as octal.
  if (z.regexes.ipv4.test(text)) return text;
  if (/^[\da-f:]+$/i.test(text) && ipaddr.IPv6.isValid(text)) return ipaddr.IPv6.parse(text).toString();
  return /:.*:/.test(text)
    ? new Diagnostic(
        `${quoted(text)} is not an IPv6 address`,
        'Write it with no brackets, zone, port or prefix length, as in 2001:db8::11.',
      )
    : new Diagnostic(
        `${quoted(text)} is not an IPv4 address`,
        'Write four numbers from 0 to 255, with no leading zeros, port or prefix length, as in 192.0.2.11.',
      );
}

function readIp(text: string): string | Diagnostic {
  const ip = readAnyIp(text);
  return typeof ip === 'string' && UNUSABLE.has(ipaddr.parse(ip).range())
    ? new Diagnostic(`other machines cannot reach a host at ${text}`, 'Use an address that your network routes.')
    : ip;
}

export const ipAddress = field({ title: 'IP address' }, readIp);
/** Loopback and link-local ones too. */
export const anyIpAddress = field({ title: 'IP address' }, readAnyIp);

const looksLikeIp = (text: string): boolean => /^[\d.]+$|:.*:/.test(text);

function readDnsName(text: string, wildcard = false): string | undefined {
  const name = text.toLowerCase().replace(/\.$/, '');
  return name.length <= 253 && LABELS.test(wildcard ? name.replace(/^\*\./, '') : name) ? name : undefined;
}

export const dnsName = field(
  { title: 'DNS name' },
  (text) =>
    readDnsName(text) ??
    new Diagnostic(`${quoted(text)} is not a DNS name`, 'Use letters, digits, hyphens and dots, as in example.com.'),
);

export function ipOrDnsName({ wildcard }: { wildcard: boolean }): Field<string> {
  return field({ title: 'IP address or DNS name' }, (text) => {
    if (looksLikeIp(text) && !text.includes('//')) return readIp(text);
    return (
      readDnsName(text, wildcard) ??
      new Diagnostic(
        `${quoted(text)} is neither an IP address nor a DNS name`,
        'Write the address or name alone, with no scheme or port, as in k8s.example.com.',
      )
    );
  });
}

function readRange(text: string): string | Diagnostic {
  const [, address = '', prefix = ''] = /^([^/]*)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const ip = readAnyIp(address);
  if (typeof ip !== 'string' || Number(prefix) > prefixOf(ip))
    return new Diagnostic(`${quoted(text)} is not an IP range`, 'Write an address and a prefix, as in 10.32.0.0/16.');
  return `${ip}/${prefix}`;
}

function withoutHostBits(range: string): string | Diagnostic {
  const network = `${ipaddr[`IPv${familyOf(range)}`].networkAddressFromCIDR(range).toString()}/${prefixOf(range)}`;
  return network === range ? range : new Diagnostic(`${range} has host bits set`, `Write ${network}.`);
}

export function readAddressOrRange(text: string): string | Diagnostic {
  if (!text.includes('/')) return readAnyIp(text);
  const range = readRange(text);
  return typeof range === 'string' ? withoutHostBits(range) : range;
}

export const addressOrRange = field({ title: 'IP address or range' }, readAddressOrRange);

type PrefixLimit = [prefix: number, because: string];
type RangeLimits = Record<Family, { widest: PrefixLimit; narrowest: PrefixLimit }>;

function readClusterRange(text: string, limits: RangeLimits): string | Diagnostic {
  const range = readRange(text);
  if (typeof range !== 'string') return range;
  const { widest, narrowest } = limits[familyOf(range)];
  if (prefixOf(range) < widest[0])
    return new Diagnostic(`${text} is too wide: ${widest[1]}`, `Use a /${widest[0]} or a narrower range.`);
  if (prefixOf(range) > narrowest[0])
    return new Diagnostic(`${text} is too small: ${narrowest[1]}`, `Use a /${narrowest[0]} or a wider range.`);
  const network = withoutHostBits(range);
  return typeof network === 'string' && UNUSABLE.has(ipaddr.parseCIDR(range)[0].range())
    ? new Diagnostic(`${text} cannot be routed between hosts`, 'Use a private range, such as a part of 10.0.0.0/8.')
    : network;
}

/** One range, or one of each family with a comma between. */
export function clusterRanges(limits: RangeLimits): Field<string> {
  return field({ title: 'one or two IP ranges' }, (text) => {
    const read = text.split(',').map((each) => readClusterRange(each.trim(), limits));
    const ranges = read.filter((range) => typeof range === 'string');
    if (ranges.length < read.length) return read.find((range) => range instanceof Diagnostic) ?? '';
    return new Set(ranges.map(familyOf)).size === ranges.length
      ? ranges.join(',')
      : new Diagnostic(
          'there are two ranges of the same IP family',
          'Give one range, or one for IPv4 and one for IPv6.',
        );
  });
}

export function readPort(text: string): number | Diagnostic {
  const number = /^\d+$/.test(text) ? Number(text) : 0;
  return number >= 1 && number <= 65535
    ? number
    : new Diagnostic(`${quoted(text)} is not a port`, 'Use a whole number from 1 to 65535.');
}

export function port(): Field<number> {
  return field({ title: 'port', type: 'integer', minimum: 1, maximum: 65535 }, readPort);
}

/** `host`, `host:port` or `[address]:port`, as it begins the name of an image. */
export function readAuthority(text: string): string | undefined {
  const [, bracketed, plain = '', number] = /^(?:\[([^\]]*)\]|([^:]*))(?::(.*))?$/.exec(text) ?? [];
  const ip = readAnyIp(bracketed ?? plain);
  const host = typeof ip === 'string' ? (familyOf(ip) === 6 ? `[${ip}]` : ip) : readDnsName(plain);
  if (host === undefined || number === undefined) return host;
  return typeof readPort(number) === 'number' ? `${host}:${Number(number)}` : undefined;
}

// No message repeats the URL, which may hold a password.
export const baseUrl = field({ title: 'URL' }, (text) => {
  if (!/^https?:\/\/\S+$/i.test(text) || !URL.canParse(text)) {
    return new Diagnostic('this is not an http or https URL', 'Write it as in https://mirror.example.com/files.');
  }
  const url = new URL(text);
  if (url.username || url.password) {
    return new Diagnostic('the URL contains credentials', "Remove them. A registry's login goes under registries.");
  }
  if (/[?#]/.test(text)) {
    return new Diagnostic('a base URL cannot have a query or a fragment', 'Remove everything from the ? or # on.');
  }
  return url.origin + url.pathname.replace(/(?<!\/)\/+$/, '');
});
