import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { Complaint, type Field, field, quoted } from './field.ts';

const LABEL = '[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?';
const ONE_LABEL = new RegExp(`^${LABEL}$`);
const LABELS = new RegExp(`^${LABEL}(?:\\.${LABEL})*$`);

const UNUSABLE = new Set(['unspecified', 'loopback', 'linkLocal', 'multicast', 'broadcast']);

function nameField(noun: string, pattern: RegExp, characters: string): Field<string> {
  return field({ maxLength: 63 }, (text) =>
    text.length <= 63 && pattern.test(text.toLowerCase())
      ? text.toLowerCase()
      : new Complaint(
          `${quoted(text)} is not a valid ${noun}`,
          `Use at most 63 ${characters}, with a letter or digit at each end.`,
        ),
  );
}

export const siteName = nameField('site name', ONE_LABEL, 'letters, digits and hyphens');
export const hostName = nameField('Node name', LABELS, 'letters, digits, hyphens and dots');

function readIp(text: string): string | Complaint {
  // ipaddr.js alone would take 10.1, and read 010.1.1.1 as octal.
  if (!z.regexes.ipv4.test(text)) {
    return ipaddr.IPv6.isValid(text)
      ? new Complaint(`${quoted(text)} is IPv6, and garboard supports only IPv4`, 'Use an IPv4 address.')
      : new Complaint(
          `${quoted(text)} is not an IPv4 address`,
          'Write four numbers from 0 to 255, with no leading zeros, port or prefix length, as in 192.0.2.11.',
        );
  }
  return UNUSABLE.has(ipaddr.IPv4.parse(text).range())
    ? new Complaint(`other machines cannot reach a host at ${text}`, 'Use an address that your network routes.')
    : text;
}

export const ipAddress = field({ title: 'IPv4 address' }, readIp);

export function ipOrDnsName({ wildcard }: { wildcard: boolean }): Field<string> {
  return field({ title: 'IPv4 address or DNS name' }, (text) => {
    if (/^[\d.]+$/.test(text) || ipaddr.IPv6.isValid(text)) return readIp(text);
    const name = text.toLowerCase().replace(/\.$/, '');
    if (name.length <= 253 && LABELS.test(wildcard ? name.replace(/^\*\./, '') : name)) return name;
    return new Complaint(
      `${quoted(text)} is neither an IPv4 address nor a DNS name`,
      'Write the address or name alone, with no scheme or port, as in k8s.example.com.',
    );
  });
}

interface PrefixLimit {
  prefix: number;
  because: string;
}

export function ipRange(widest: PrefixLimit, narrowest: PrefixLimit): Field<string> {
  return field({ title: 'IPv4 range' }, (text) => {
    if (!z.regexes.cidrv4.test(text)) {
      return ipaddr.IPv6.isValidCIDR(text)
        ? new Complaint(`${quoted(text)} is IPv6, and garboard supports only IPv4`, 'Use an IPv4 range.')
        : new Complaint(`${quoted(text)} is not an IPv4 range`, 'Write an address and a prefix, as in 10.32.0.0/16.');
    }
    const [address, prefix] = ipaddr.IPv4.parseCIDR(text);
    const range = `${ipaddr.IPv4.networkAddressFromCIDR(text).toString()}/${prefix}`;
    if (prefix < widest.prefix) {
      return new Complaint(`${text} is too wide: ${widest.because}`, `Use a /${widest.prefix} or a narrower range.`);
    }
    if (prefix > narrowest.prefix) {
      return new Complaint(
        `${text} is too small: ${narrowest.because}`,
        `Use a /${narrowest.prefix} or a wider range.`,
      );
    }
    if (range !== text) return new Complaint(`${text} has host bits set`, `Write ${range}.`);
    return UNUSABLE.has(address.range())
      ? new Complaint(`${text} cannot be routed between hosts`, 'Use a private range, such as a part of 10.0.0.0/8.')
      : text;
  });
}

export function port(takenBy: (port: number) => string | undefined = () => undefined): Field<number> {
  return field({ title: 'port', type: 'integer', minimum: 1, maximum: 65535 }, (text) => {
    const number = /^\d+$/.test(text) ? Number(text) : 0;
    if (number < 1 || number > 65535) {
      return new Complaint(`${quoted(text)} is not a port`, 'Use a whole number from 1 to 65535.');
    }
    const owner = takenBy(number);
    return owner ? new Complaint(`port ${number} is taken by ${owner}`, 'Use another port, such as 6443.') : number;
  });
}

// No message repeats the URL, which may hold a password.
export const baseUrl = field({ title: 'URL' }, (text) => {
  if (!/^https?:\/\/\S+$/i.test(text) || !URL.canParse(text)) {
    return new Complaint('this is not an http or https URL', 'Write it as in https://mirror.example.com/files.');
  }
  const url = new URL(text);
  if (url.username || url.password) {
    return new Complaint('the URL holds credentials', 'Remove them, and use a mirror that needs no login.');
  }
  if (/[?#]/.test(text)) {
    return new Complaint('a base URL cannot have a query or a fragment', 'Remove everything from the ? or # on.');
  }
  return url.origin + url.pathname.replace(/(?<!\/)\/+$/, '');
});
