import * as z from 'zod';
import { Diagnostic } from '../errors/diagnostic.ts';
import { familyOf } from '../util/ip.ts';
import { intersects, ipRangeOf, numberOf } from '../util/ip-range.ts';
import { groupName, readAddressOrRange, readAnyIp } from './fields/address-fields.ts';
import { field } from './fields/field.ts';

const UNUSABLE = {
  unspecified: ['0.0.0.0/8', '::'],
  loopback: ['127.0.0.0/8', '::1'],
  'link-local': ['169.254.0.0/16', 'fe80::/10'],
  multicast: ['224.0.0.0/4', 'ff00::/8'],
  broadcast: ['255.255.255.255'],
  'IPv4-mapped': ['::ffff:0:0/96'],
};

function readFirstToLast(firstText: string, lastText: string): string | Diagnostic {
  const [first, last] = [readAnyIp(firstText), readAnyIp(lastText)];
  if (typeof first !== 'string') return first;
  if (typeof last !== 'string') return last;
  if (familyOf(first) !== familyOf(last))
    return new Diagnostic(`${first} and ${last} are of different IP families`, 'Write one entry for each family.');
  return numberOf(first) > numberOf(last)
    ? new Diagnostic(`this range ends before it begins`, `Write ${last}-${first}.`)
    : `${first}-${last}`;
}

const poolEntry = field({ title: 'address, CIDR or `first-last`' }, (text) => {
  const [, first, last] = /^([^\s-]+) ?- ?([^\s-]+)$/.exec(text) ?? [];
  const entry = first && last ? readFirstToLast(first, last) : readAddressOrRange(text);
  if (typeof entry !== 'string') return entry;
  const [kind] =
    Object.entries(UNUSABLE).find(([, ranges]) =>
      ranges.some((range) => intersects(ipRangeOf(range), ipRangeOf(entry))),
    ) ?? [];
  return kind
    ? new Diagnostic(
        `${entry} includes ${kind} addresses, at which other machines cannot reach a Service`,
        "Use free addresses of the Nodes' own subnet.",
      )
    : entry;
});

export const loadBalancer = z.strictObject({
  addresses: z
    .array(poolEntry)
    .min(1)
    .describe("Free addresses of the Nodes' subnet, IPv4 or IPv6. Every address of a range is used."),
  group: groupName.optional().describe('Only the Nodes of this group hold them. By default, any Node does.'),
});
