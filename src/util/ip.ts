import ipaddr from 'ipaddr.js';

export type Family = 4 | 6;

/** Of an address or a range. */
export const familyOf = (text: string): Family => (text.includes(':') ? 6 : 4);

export const hostPort = (host: string, port: number): string =>
  familyOf(host) === 6 ? `[${host}]:${port}` : `${host}:${port}`;

/** A dual-stack setting is two ranges with a comma between, as Kubernetes writes it. */
export const rangesOf = (ranges: string): string[] => ranges.split(',');

export const prefixOf = (range: string): number =>
  range.includes('/') ? Number(range.split('/')[1]) : familyOf(range) === 4 ? 32 : 128;

const baseOf = (range: string): ipaddr.IPv4 | ipaddr.IPv6 => ipaddr.parse(range.replace(/\/.*/, ''));

/** Either may be a single address. */
export function overlap(a: string, b: string): boolean {
  return familyOf(a) === familyOf(b) && baseOf(a).match(baseOf(b), Math.min(prefixOf(a), prefixOf(b)));
}

/** For an offset that fits in the range's last byte. */
export function nthAddress(range: string, offset: number): string {
  const bytes = baseOf(range).toByteArray();
  return ipaddr.fromByteArray(bytes.with(-1, (bytes.at(-1) ?? 0) + offset)).toString();
}

export const isIp = (text: string): boolean => familyOf(text) === 6 || /^[\d.]+$/.test(text);

/** The last address but one, which in IPv4 is the last that a host may have. */
export function lastUsableAddress(range: string): string {
  const bytes = (familyOf(range) === 4 ? ipaddr.IPv4 : ipaddr.IPv6).broadcastAddressFromCIDR(range).toByteArray();
  return ipaddr.fromByteArray(bytes.with(-1, (bytes.at(-1) ?? 0) - 1)).toString();
}

export const FAMILIES: readonly Family[] = [4, 6];

export const ofFamily = (texts: readonly string[], family: Family): string[] =>
  texts.filter((text) => familyOf(text) === family);

/** However each is spelled. */
export const isSameAddress = (a: string, b: string): boolean =>
  ipaddr.process(a).toString() === ipaddr.process(b).toString();

/** The IP protocol number of keepalived's advertisements. */
export const VRRP = 112;
