import ipaddr from 'ipaddr.js';
import type { Family } from '../../util/ip.ts';

// Pieces of nftables' language. Whatever comes from the API passes through `addressOf` or `rangeOf` first.

export const IP = { 4: 'ip', 6: 'ip6' } as const satisfies Record<Family, string>;

export const addressType = (family: Family): string => `ipv${family}_addr`;

export const anyOf = (items: readonly (string | number)[]): string => `{ ${items.join(', ')} }`;

export const block = (head: string, lines: string[]): string[] => [
  `${head} {`,
  ...lines.map((line) => `  ${line}`),
  '}',
];

export const set = (name: string, type: string, elements: readonly string[]): string[] =>
  block(`set ${name}`, [`type ${type}`, ...(elements.length > 0 ? [`elements = ${anyOf(elements)}`] : [])]);

/** In its usual spelling, or undefined for what is none. Kubernetes reads leading zeros as decimal. */
export function addressOf(text: string): string | undefined {
  const plain = text.includes(':') ? text : text.replace(/\b0+(?=\d)/g, '');
  if (ipaddr.IPv4.isValidFourPartDecimal(plain)) return plain;
  return /^[\da-f:.]+$/i.test(plain) && ipaddr.IPv6.isValid(plain) ? ipaddr.process(plain).toString() : undefined;
}

/** The same for a CIDR, without the bits of a host. */
export function rangeOf(text: string): string | undefined {
  const [, base = '', length] = /^(.*)\/(\d+)$/.exec(text) ?? [];
  const address = addressOf(base);
  if (!address) return undefined;
  const isSix = address.includes(':');
  const prefix = Number(length) - (base.includes(':') && !isSix ? 96 : 0);
  if (prefix < 0 || prefix > (isSix ? 128 : 32)) return undefined;
  return `${(isSix ? ipaddr.IPv6 : ipaddr.IPv4).networkAddressFromCIDR(`${address}/${prefix}`).toString()}/${prefix}`;
}

/** One transaction, so that packets meet the old rules or the new. A table with no lines is deleted. */
export const replacing = (tables: Record<string, string[]>): string =>
  Object.entries(tables)
    .flatMap(([table, lines]) => [
      `table ${table}`,
      `delete table ${table}`,
      ...(lines.length > 0 ? block(`table ${table}`, lines) : []),
    ])
    .map((line) => `${line}\n`)
    .join('');
