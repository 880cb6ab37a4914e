import ipaddr from 'ipaddr.js';
import { type Family, familyOf, prefixOf } from './ip.ts';

/** Consecutive addresses, with both ends. As numbers, the size of a range costs nothing. */
export interface IpRange {
  family: Family;
  first: bigint;
  last: bigint;
}

const BITS = { 4: 32, 6: 128 };

export const numberOf = (ip: string): bigint =>
  ipaddr
    .parse(ip)
    .toByteArray()
    .reduce((sum, byte) => (sum << 8n) | BigInt(byte), 0n);

export function addressOf(family: Family, number: bigint): string {
  const byteAt = (_: unknown, index: number): number => Number((number >> BigInt(8 * index)) & 255n);
  return ipaddr.fromByteArray(Array.from({ length: BITS[family] / 8 }, byteAt).reverse()).toString();
}

/** Of a valid address, CIDR with no host bits, or `first-last`. */
export function ipRangeOf(text: string): IpRange {
  const family = familyOf(text);
  const [first = '', last = first] = text.replace(/\/.*/, '').split('-');
  const hostBits = (1n << BigInt(BITS[family] - prefixOf(text))) - 1n;
  return { family, first: numberOf(first), last: numberOf(last) | hostBits };
}

export const rangeText = ({ family, first, last }: IpRange): string =>
  first === last ? addressOf(family, first) : `${addressOf(family, first)}-${addressOf(family, last)}`;

export const intersects = (a: IpRange, b: IpRange): boolean =>
  a.family === b.family && a.first <= b.last && b.first <= a.last;

/** The same addresses in order, with no two ranges that overlap or touch. */
export function mergeRanges(ranges: IpRange[]): IpRange[] {
  const merged: IpRange[] = [];
  for (const range of ranges.toSorted((a, b) => a.family - b.family || Number(a.first - b.first))) {
    const previous = merged.at(-1);
    if (previous?.family !== range.family || range.first > previous.last + 1n) merged.push({ ...range });
    else if (range.last > previous.last) previous.last = range.last;
  }
  return merged;
}

/** What is left of `ranges` without `others`. */
export const subtractRanges = (ranges: IpRange[], others: IpRange[]): IpRange[] =>
  others.reduce((left, other) => left.flatMap((range) => without(range, other)), ranges);

function without(range: IpRange, other: IpRange): IpRange[] {
  if (!intersects(range, other)) return [range];
  const [below, above] = [
    { ...range, last: other.first - 1n },
    { ...range, first: other.last + 1n },
  ];
  return [below, above].filter(({ first, last }) => first <= last);
}
